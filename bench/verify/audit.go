package verify

import (
	"context"
	"fmt"
	"math"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// An Audit checks a run of any length while it is computed. It collects sample layers, and their
// neighbors in the previous cycle, and applies the reference's rule to them. It also counts the
// last cycle a second time. A round that fails these checks is not committed to the work directory.
//
// It detects systematic faults, but not a single bit flip, because it samples a small fraction of the cells.
type Audit struct {
	Start   *pattern.Pattern
	Cycles  int
	Seed    uint64          // selects the samples
	Options bitgrid.Options // the audit replaces Options.Observer
}

// An AuditReport is the result of an audit that passed.
// With a work directory, it covers all calls that computed a part of the run.
type AuditReport struct {
	Active int64 // the count of the last cycle

	Layers      int   // the number of sample layers; the maximum over the calls
	Cells       int64 // the number of cells of the light cone that were compared
	ActiveCells int64 // the number of those cells that were active

	// Resumed reports that earlier calls computed and audited a part of the run, and
	// Finished that they did so for all of it.
	Resumed, Finished bool
}

// An IncompleteAuditError reports that a run is finished, but that a part of it was computed without an audit.
// [bitgrid.Count] returns the count from the work directory.
type IncompleteAuditError struct {
	Fraction float64 // of the run's work that was not audited
}

func (e *IncompleteAuditError) Error() string {
	return fmt.Sprintf("the run is finished, but %.0f%% of its work was computed without an audit", math.Ceil(100*e.Fraction))
}

// Count is [bitgrid.Count] with the audit. A difference is a [*Mismatch], and a run that
// earlier calls computed partly without an audit ends with an [*IncompleteAuditError].
// With ranks, every rank makes the call with the same Seed, and rank 0 gets the result.
func (a Audit) Count(ctx context.Context) (AuditReport, error) {
	observer := newAuditObserver(a)
	active, err := bitgrid.Count(ctx, a.Start, a.Cycles, observer.runOptions())
	return observer.buildReport(active, err)
}

// Series is like Count, for [bitgrid.Series].
// It may call onCount with a count before the round that computed it is checked.
func (a Audit) Series(ctx context.Context, onCount func(cycle int, active int64) error) (AuditReport, error) {
	return newAuditObserver(a).runSeries(ctx, onCount)
}

// PlanOptions returns options for [bitgrid.NewPlan] that include the audit's memory.
func (a Audit) PlanOptions() bitgrid.Options { return newAuditObserver(a).runOptions() }

// runOptions returns the audit's options with o as their observer.
func (o *auditObserver) runOptions() bitgrid.Options {
	options := o.audit.Options
	options.Observer = o
	return options
}

func (o *auditObserver) runSeries(ctx context.Context, onCount func(cycle int, active int64) error) (AuditReport, error) {
	var lastCount int64
	err := bitgrid.Series(ctx, o.audit.Start, o.audit.Cycles, o.runOptions(), func(cycle int, active int64) error {
		lastCount = active
		return onCount(cycle, active)
	})
	return o.buildReport(lastCount, err)
}

// buildReport returns the result of the audit, given the last count and the error of the run.
func (o *auditObserver) buildReport(active int64, runErr error) (AuditReport, error) {
	if runErr != nil || !ranks.IsFirst(o.audit.Options.Ranks) {
		return AuditReport{}, runErr
	}
	if o.sweep.Unchecked > 0 {
		return AuditReport{}, &IncompleteAuditError{o.sweep.Unchecked}
	}
	return AuditReport{Active: active, Layers: o.totals.LayerCount, Cells: o.totals.CellCount, ActiveCells: o.totals.ActiveCellCount,
		Resumed: o.sweep.Resumed, Finished: o.sweep.Finished}, nil
}
