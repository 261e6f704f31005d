// Package bitgrid runs Conway Cubes: Life in three or four dimensions, from a
// 2D start.
//
// [ActiveCubes] answers the puzzle for a file. [Count] and [Series] take a
// parsed start and [Options], and reach large n because they never store the whole
// grid. With a work directory they can exceed memory and be resumed, and with
// ranks they run on several hosts. [NewPlan] estimates the resources of such a run.
// [CountFiles] and [SeriesFiles] process many starts. A [Box] stores the whole grid,
// and supports single steps and random access.
//
// All calls in a process share one memory budget. Package hyper supports the other
// numbers of dimensions.
//
// docs/design.md explains how the engine works.
package bitgrid

import (
	"context"

	"conwaycubes/bitgrid/pattern"
)

// ActiveCubes returns the number of active cells in 4D after n cycles of the
// start in the file at path.
func ActiveCubes(path string, n int) (int64, error) {
	start, err := pattern.ReadFile(path)
	if err != nil {
		return 0, err
	}
	return Count(context.Background(), start, n, Options{})
}

// Count returns the number of active cells after n cycles. A run that does not fit
// is refused before it begins, with a [*MemoryError] or a [*DiskError].
func Count(ctx context.Context, start *pattern.Pattern, n int, o Options) (int64, error) {
	var count int64
	err := countCycleRange(ctx, start, n, n, &o, func(_ int, active int64) error {
		count = active
		return nil
	})
	if err != nil {
		return 0, err
	}
	return count, nil
}

// Series is like [Count], but in the same single pass it calls onCount with the
// count of every cycle from 0 to n, in order, as soon as it is final. If onCount
// fails, the run ends with its error.
func Series(ctx context.Context, start *pattern.Pattern, n int, o Options, onCount func(cycle int, active int64) error) error {
	return countCycleRange(ctx, start, 0, n, &o, onCount)
}

// countCycleRange runs n cycles, and calls onCount for the cycles firstCycle..n.
func countCycleRange(ctx context.Context, start *pattern.Pattern, firstCycle, n int, o *Options, onCount func(int, int64) error) error {
	j, err := o.newJob(start, n)
	if err != nil {
		return err
	}
	return convertAdmissionError(j.Run(ctx, new(o.newCallbacks(&j, firstCycle, onCount))), n)
}
