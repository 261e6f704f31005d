package verify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// DoubleCheckDir is the subdirectory of a work directory that the second run of a [DoubleCheck] uses.
const DoubleCheckDir = "double-check"

// A DoubleCheck computes a run twice, the second time from the start turned by 180°, and compares every cycle's count.
//
// It detects transient faults, such as a flipped bit, and faults that depend on x or y. Both runs have the
// same kernel, tiles along z and w, and multiplicities, so it does not replace an [Audit]. To use both,
// call it from [Audit.Observe]. After a mismatch, the work directory refuses all later calls.
type DoubleCheck struct {
	Start   *pattern.Pattern
	Cycles  int
	Options bitgrid.Options // only the first run has its watch and its observers
}

// Count is [bitgrid.Count] with the check. A difference is a [*Mismatch].
// With ranks, every rank makes the call and gets that verdict, and rank 0 gets the count.
func (d DoubleCheck) Count(ctx context.Context) (int64, error) {
	counts, err := d.compareRuns(ctx)
	if len(counts) == 0 {
		return 0, err
	}
	return counts[len(counts)-1], nil
}

// Series is like Count, for [bitgrid.Series]. It calls onCount only after both runs have agreed.
func (d DoubleCheck) Series(ctx context.Context, onCount func(cycle int, active int64) error) error {
	counts, err := d.compareRuns(ctx)
	if len(counts) == 0 {
		return err
	}
	for cycle := 0; ; cycle++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := onCount(cycle, counts[min(cycle, len(counts)-1)]); err != nil || cycle == d.Cycles {
			return err
		}
	}
}

// NewPlans is [bitgrid.NewPlanForRanks] for each of the two runs, which are consecutive.
func (d DoubleCheck) NewPlans(
	ctx context.Context, rankCount int,
) (plans [2]bitgrid.Plan, rankMemory [2][]uint64, err error) {
	if d.Start == nil {
		return plans, rankMemory, errNilStart
	}
	runs, _ := d.newRuns()
	for i, r := range runs {
		plans[i], rankMemory[i], err = bitgrid.NewPlanForRanks(ctx, r.start, d.Cycles, rankCount, r.options)
		if err != nil {
			break
		}
	}
	return plans, rankMemory, err
}

var errNilStart = errors.New("the start is nil")

// A checkedRun is one of the two runs of a DoubleCheck.
type checkedRun struct {
	start   *pattern.Pattern
	options bitgrid.Options
}

// A sweepRecorder reserves memory, and records the sweep of its run.
type sweepRecorder struct {
	memoryReservation
	sweep bitgrid.Sweep
}

func (r *sweepRecorder) Taps(sweep bitgrid.Sweep) ([]bitgrid.Tap, error) {
	r.sweep = sweep
	return nil, nil
}

// newRuns returns both runs, and an observer of the first. The budget of each includes the start of the other.
func (d DoubleCheck) newRuns() (runs [2]checkedRun, recorder *sweepRecorder) {
	first := checkedRun{d.Start, d.Options}
	second := checkedRun{d.Start.Turn(), d.Options}
	recorder = &sweepRecorder{memoryReservation: memoryReservation(second.start.Bytes())}
	first.options.Observers = append(slices.Clip(d.Options.Observers), recorder)
	second.options.Observers = []bitgrid.Observer{memoryReservation(first.start.Bytes())}
	second.options.Observer = nil
	second.options.Watch = nil
	if d.Options.WorkDir != "" {
		// filepath.Join would resolve ".." lexically, which is wrong after a symbolic link.
		second.options.WorkDir += string(filepath.Separator) + DoubleCheckDir
	}
	if onProgress := d.Options.Progress; onProgress != nil {
		var firstResumed float64
		first.options.Progress = func(p bitgrid.Progress) {
			firstResumed = p.Resumed
			onProgress(joinProgress(p, bitgrid.Progress{CellUpdates: p.CellUpdates}))
		}
		second.options.Progress = func(p bitgrid.Progress) {
			firstProgress := bitgrid.Progress{Fraction: 1, CellUpdates: p.CellUpdates, Resumed: firstResumed}
			onProgress(joinProgress(p, firstProgress))
		}
	}
	return [2]checkedRun{first, second}, recorder
}

// joinProgress returns the progress of two runs of equal work together.
func joinProgress(a, b bitgrid.Progress) bitgrid.Progress {
	return bitgrid.Progress{
		Fraction:    (a.Fraction + b.Fraction) / 2,
		CellUpdates: a.CellUpdates + b.CellUpdates,
		Resumed:     (a.Resumed + b.Resumed) / 2,
	}
}

// compareRuns returns, on rank 0, the counts on which both runs agree. They end early if the last one is steady.
func (d DoubleCheck) compareRuns(ctx context.Context) ([]int64, error) {
	if d.Start == nil {
		return nil, errNilStart
	}
	cycles, err := d.findComparedCycles(ctx)
	if err != nil {
		return nil, err
	}
	if cycles < d.Cycles {
		d.Options.WorkDir = "" // a long run of a start that reaches a steady state gets none
	}
	runs, recorder := d.newRuns()
	firstCounts, err := runs[0].collectCounts(ctx, cycles)
	if err != nil {
		return nil, err
	}
	if recorder.sweep.RunCycles > cycles {
		// The subdirectory is for the n of the finished run, and a smaller run would make it refuse that.
		if _, err := os.Stat(runs[1].options.WorkDir); err != nil {
			runs[1].options.WorkDir += fmt.Sprint("-", cycles)
		}
	}
	secondCounts, err := runs[1].collectCounts(ctx, cycles)
	if err != nil {
		return nil, fmt.Errorf("in the second run of the double check: %w", err)
	}
	mismatch := compareCounts(firstCounts, secondCounts)
	var recordErr error
	if mismatch != nil {
		mismatch.Kernel = recorder.sweep.Kernel
		recordErr = recordMismatch(runs, mismatch)
	}
	verdict, err := ranks.Broadcast(ctx, d.Options.Ranks, mismatch)
	switch {
	case recordErr != nil:
		return nil, errors.Join(mismatch, recordErr)
	case verdict != nil:
		return nil, verdict
	case err != nil:
		return nil, err
	}
	return firstCounts, nil
}

// findComparedCycles returns d.Cycles, or if a series of that length is
// too long to store and the start reaches a steady state, the cycle after that.
func (d DoubleCheck) findComparedCycles(ctx context.Context) (int, error) {
	const maxStoredCycleCount = 1 << 16
	cycles := d.Cycles
	if cycles > maxStoredCycleCount && ranks.IsFirst(d.Options.Ranks) {
		plan, err := bitgrid.NewPlan(ctx, d.Start, cycles, selectEngineOptions(d.Options))
		if err != nil {
			return 0, err
		}
		if plan.Fate.Settles {
			cycles = plan.Fate.Cycle + 1
		}
	}
	return ranks.Broadcast(ctx, d.Options.Ranks, cycles)
}

func (r checkedRun) collectCounts(ctx context.Context, cycles int) (counts []int64, err error) {
	err = bitgrid.Series(ctx, r.start, cycles, r.options, func(_ int, active int64) error {
		counts = append(counts, active)
		return nil
	})
	return counts, err
}

// compareCounts returns the first difference between two series of equal length, or nil.
func compareCounts(firstCounts, secondCounts []int64) *Mismatch {
	for cycle, first := range firstCounts {
		if second := secondCounts[cycle]; first != second {
			mismatch := newMismatch(cycle, "the first run counts %d, and the turned run %d", first, second)
			mismatch.Check = "the double check"
			return mismatch
		}
	}
	return nil
}

// recordMismatch marks the work directories of both runs, since either may be the wrong one.
func recordMismatch(runs [2]checkedRun, mismatch *Mismatch) (err error) {
	for _, r := range runs {
		if r.options.WorkDir != "" {
			err = errors.Join(err, bitgrid.RecordMismatch(r.options.WorkDir, mismatch))
		}
	}
	return err
}
