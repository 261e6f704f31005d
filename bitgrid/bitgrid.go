// Package bitgrid runs Conway Cubes: Life in three or four dimensions, from a 2D start.
//
// Most programs need only these five calls:
//
//   - [ActiveCubes] answers the puzzle for a file.
//   - [Count] returns the number of active cells after n cycles of a parsed start.
//   - [Series] gives that number for every cycle.
//   - [CountLayers] gives it for every layer of the last cycle.
//   - [NewPlan] estimates the memory and the time of a run.
//
// They reach large n because they never store the whole grid. With [Options] they run on a GPU,
// exceed memory and resume through a work directory, or run on several hosts.
// All calls in a process share one memory budget.
//
// # Other calls
//
// [CountFiles] and [SeriesFiles] process many starts. A [Box] stores the whole grid, and supports
// single steps and random access. A [Watch] visits selected cells during a run. Package render
// writes pictures and data files, and package hyper supports the other numbers of dimensions.
//
// # Advanced: observers
//
// [Observer], [Sweep], [Tap] and [Patch] give access to the engine's packed rows. [StatefulObserver],
// [RoundChecker], [Round], [CheckTotals] and [RecordMismatch] connect an observer to checkpoints and ranks.
// They are for programs that implement their own output or check, as packages render and verify do.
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
func Series(
	ctx context.Context, start *pattern.Pattern, n int, o Options, onCount func(cycle int, active int64) error,
) error {
	return countCycleRange(ctx, start, 0, n, &o, onCount)
}

// countCycleRange runs n cycles, and calls onCount for the cycles firstCycle..n.
func countCycleRange(
	ctx context.Context, start *pattern.Pattern, firstCycle, n int, o *Options, onCount func(int, int64) error,
) error {
	j, err := o.newJob(start, n)
	if err != nil {
		return err
	}
	callbacks := o.newCallbacks(&j, firstCycle, onCount)
	return convertAdmissionError(j.Run(ctx, &callbacks), n)
}
