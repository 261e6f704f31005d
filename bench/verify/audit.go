package verify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// An Audit checks a run of any length while it is computed. It collects sample layers, and their
// neighbors in the previous cycle, and applies the reference's rule to them. It also counts the
// last cycle a second time. After a mismatch, the work directory refuses all later calls.
//
// It detects systematic faults, but not a single bit flip, because it samples a small fraction of the cells.
// A [DoubleCheck] does.
type Audit struct {
	Start  *pattern.Pattern
	Cycles int
	// Seed selects the samples. A seed that an earlier call has saved in the work directory takes precedence.
	Seed    uint64
	Options bitgrid.Options // the audit replaces Options.Observer

	// RequireSeed makes a saved seed that differs from Seed a [*SeedError].
	RequireSeed bool
}

// An AuditReport is the result of an audit that passed.
// With a work directory, it covers all calls that computed a part of the run.
type AuditReport struct {
	Active int64  // the count of the last cycle, which is the only one that is counted twice
	Seed   uint64 // the seed of the samples; Audit.Seed if a finished work directory has not saved one

	Layers      int   // the number of sample layers
	Cells       int64 // the number of cells of the light cone that were compared
	ActiveCells int64 // the number of those cells that were active

	// Resumed reports that earlier calls computed and audited a part of the run, and Finished that they did all of it.
	Resumed, Finished bool

	// UncomparedCuts is 1 if the run resumed from a work directory of format version 2, and otherwise 0.
	// That format lacks the sampled cells at the cut, so the two cells after the cut were not compared.
	UncomparedCuts int
}

// An IncompleteAuditError reports that a run is finished, but that its audit does not confirm the requested count.
// [bitgrid.Count] returns that count from the work directory.
type IncompleteAuditError struct {
	// Fraction is the part of the run's work that was computed without an audit.
	// If it is 0, the run was audited for the larger n AuditedCycles.
	Fraction      float64
	AuditedCycles int
}

func (e *IncompleteAuditError) Error() string {
	if e.Fraction == 0 {
		return fmt.Sprintf("the run in the work directory was audited for n=%d, and an audit confirms only that count",
			e.AuditedCycles)
	}
	return fmt.Sprintf("the run is finished, but %.0f%% of its work was computed without an audit",
		math.Ceil(100*e.Fraction))
}

// A SeedError reports that a work directory's audit has another seed than the required one.
type SeedError struct{ Seed, SavedSeed uint64 }

func (e *SeedError) Error() string {
	return fmt.Sprintf("the audit in the work directory has seed %d, not %d", e.SavedSeed, e.Seed)
}

// Count is [bitgrid.Count] with the audit. A difference is a [*Mismatch], and a count
// that the audits of earlier calls do not cover is an [*IncompleteAuditError].
// With ranks, every rank makes the call with the same Seed, and rank 0 gets the result.
func (a Audit) Count(ctx context.Context) (AuditReport, error) {
	return a.Observe(func(options bitgrid.Options) error {
		_, err := bitgrid.Count(ctx, a.Start, a.Cycles, options)
		return err
	})
}

// Series is like Count, for [bitgrid.Series].
// It may call onCount with a count before the round that computed it is checked.
func (a Audit) Series(ctx context.Context, onCount func(cycle int, active int64) error) (AuditReport, error) {
	return a.Observe(func(options bitgrid.Options) error {
		return bitgrid.Series(ctx, a.Start, a.Cycles, options, onCount)
	})
}

// Observe is like Count, for any function that runs a.Start, such as [bitgrid.CountLayers].
// run must make one such call with options, which are a.Options with the audit among their Observers.
func (a Audit) Observe(run func(options bitgrid.Options) error) (AuditReport, error) {
	o := newAuditObserver(a)
	if err := run(a.addObserver(o)); err != nil || !ranks.IsFirst(a.Options.Ranks) {
		return AuditReport{}, err
	}
	if o.sweep.Kernel == "" {
		return AuditReport{}, errors.New("the function given to Observe did not run with its options")
	}
	if err := o.checkCoverage(); err != nil {
		return AuditReport{}, err
	}
	return AuditReport{
		Active:         o.lastCount,
		Seed:           o.settings.Seed,
		Layers:         o.totals.LayerCount,
		Cells:          o.totals.CellCount,
		ActiveCells:    o.totals.ActiveCellCount,
		Resumed:        o.sweep.Resumed,
		Finished:       o.sweep.Finished,
		UncomparedCuts: o.settings.UncomparedCutCount,
	}, nil
}

// PlanOptions returns options for [bitgrid.NewPlan] that include the audit's memory.
func (a Audit) PlanOptions() bitgrid.Options {
	options := a.Options
	options.Observer = newAuditObserver(a)
	return options
}

func (a Audit) addObserver(o *auditObserver) bitgrid.Options {
	options := a.Options
	options.Observer = nil
	options.Observers = append(slices.Clip(options.Observers), o)
	return options
}
