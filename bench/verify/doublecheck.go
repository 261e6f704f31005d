package verify

import (
	"context"
	"errors"
	"fmt"
	"image"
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
	runs := d.newRuns()
	runs[1].options.WorkDir += chooseDirectorySuffix(ctx, runs, d.Cycles)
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

	extraCellCount int64 // the cells of start that the checked start lacks, which all die in cycle 1
}

// newTurnedRun returns a run without options that has the counts of start, but every cell at another x and y.
func newTurnedRun(start *pattern.Pattern) checkedRun {
	turned := start.Turn()
	if start.Population() == 0 || !hasSameShape(start, turned) {
		return checkedRun{start: turned}
	}
	// The turn has no effect, so one more cell moves the bounds, from which the engine divides the grid.
	// That cell dies in cycle 1, and is too far from the others to share a neighbor with one.
	const distance = 3
	extraCell := turned.Bounds().Min.Sub(image.Pt(distance, distance))
	extended, err := pattern.FromPoints(func(yield func(image.Point) bool) {
		if yield(extraCell) {
			turned.Cells()(yield)
		}
	})
	if err != nil {
		return checkedRun{start: turned} // the start already has the maximum size
	}
	return checkedRun{start: extended, extraCellCount: 1}
}

// hasSameShape reports whether a and b, which have equal populations, differ only by a translation.
func hasSameShape(a, b *pattern.Pattern) bool {
	offset := b.Bounds().Min.Sub(a.Bounds().Min)
	for point, word := range a.Words() {
		moved := point.Add(offset)
		if word&^b.Word(moved.X, moved.Y) != 0 {
			return false
		}
	}
	return true
}

// newRuns returns both runs. The budget of each includes the start of the other.
func (d DoubleCheck) newRuns() [2]checkedRun {
	first := checkedRun{start: d.Start, options: d.Options}
	second := newTurnedRun(d.Start)
	second.options = d.Options
	first.options.Observers = append(slices.Clip(d.Options.Observers), memoryReservation(second.start.Bytes()))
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
	return [2]checkedRun{first, second}
}

// chooseDirectorySuffix returns what to append to the work directory of the second of runs. If the first
// directory has a larger n than cycles, the plain subdirectory is for that n, and can be used only once it is finished.
func chooseDirectorySuffix(ctx context.Context, runs [2]checkedRun, cycles int) string {
	if runs[0].isFinished(ctx, cycles+1) && !runs[1].isFinished(ctx, cycles) {
		return fmt.Sprint("-", cycles)
	}
	return ""
}

// isFinished reports whether the work directory of r has the counts of the given cycles.
func (r checkedRun) isFinished(ctx context.Context, cycles int) bool {
	if r.options.WorkDir == "" {
		return false
	}
	options := selectEngineOptions(r.options)
	options.WorkDir = r.options.WorkDir
	plan, err := bitgrid.NewPlan(ctx, r.start, cycles, options) // a run reports the same error
	return err == nil && plan.Fits() && plan.Strips == 0
}

// joinProgress returns the progress of two runs of equal work together.
func joinProgress(a, b bitgrid.Progress) bitgrid.Progress {
	return bitgrid.Progress{
		Fraction:    (a.Fraction + b.Fraction) / 2,
		CellUpdates: a.CellUpdates + b.CellUpdates,
		Resumed:     (a.Resumed + b.Resumed) / 2,
	}
}

// A kernelRecorder is an observer that records the kernel of its run.
type kernelRecorder struct {
	kernel string
}

func (*kernelRecorder) Bytes(int) uint64 { return 0 }

func (r *kernelRecorder) Taps(sweep bitgrid.Sweep) ([]bitgrid.Tap, error) {
	r.kernel = sweep.Kernel
	return nil, nil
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
	runs := d.newRuns()
	recorder := new(kernelRecorder)
	runs[0].options.Observers = append(runs[0].options.Observers, recorder)
	firstCounts, err := runs[0].collectCounts(ctx, cycles)
	if err != nil {
		return nil, err
	}
	var suffix string
	if ranks.IsFirst(d.Options.Ranks) {
		suffix = chooseDirectorySuffix(ctx, runs, cycles)
	}
	suffix, err = ranks.Broadcast(ctx, d.Options.Ranks, suffix)
	if err != nil {
		return nil, err
	}
	runs[1].options.WorkDir += suffix
	secondCounts, err := runs[1].collectCounts(ctx, cycles)
	if err != nil {
		return nil, fmt.Errorf("in the second run of the double check: %w", err)
	}
	mismatch := compareCounts(firstCounts, secondCounts)
	var recordErr error
	if mismatch != nil {
		mismatch.Kernel = recorder.kernel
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
	err = bitgrid.Series(ctx, r.start, cycles, r.options, func(cycle int, active int64) error {
		if cycle == 0 {
			active -= r.extraCellCount
		}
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
