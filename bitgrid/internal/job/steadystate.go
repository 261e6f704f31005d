package job

import (
	"context"

	"conwaycubes/bitgrid/internal/engine"
)

// A steadyState is the last computed cycle of a job, which all later ones up to lastCycle equal.
type steadyState struct{ cycle, lastCycle int }

// forEachEqualCycle calls visit for each cycle in first..last that computedCycle represents. last may be math.MaxInt.
func (s steadyState) forEachEqualCycle(
	ctx context.Context, computedCycle, first, last int, visit func(cycle int) error,
) error {
	last = min(last, s.lastCycle)
	if computedCycle < s.cycle {
		last = min(last, computedCycle)
	}
	for cycle := max(first, computedCycle); cycle <= last; cycle++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(cycle); err != nil || cycle == last {
			return err
		}
	}
	return nil
}

// extendOnCount returns a function that takes the computed cycles, and calls onCount for those from firstCycle on.
func (s steadyState) extendOnCount(
	ctx context.Context, firstCycle int, onCount func(int, int64) error,
) func(int, int64) error {
	return func(computedCycle int, active int64) error {
		reportCycle := func(cycle int) error { return onCount(cycle, active) }
		return s.forEachEqualCycle(ctx, computedCycle, firstCycle, s.lastCycle, reportCycle)
	}
}

// extendTaps modifies taps so that they also receive the steady state as each later cycle.
func (s steadyState) extendTaps(ctx context.Context, taps []engine.Tap) {
	for i, tap := range taps {
		taps[i].First = min(tap.First, s.cycle)
		taps[i].Receive = func(patch engine.Patch) error {
			if patch.Empty() {
				return nil
			}
			return s.forEachEqualCycle(ctx, patch.Cycle, tap.First, tap.Last, func(cycle int) error {
				patch.Cycle = cycle
				return tap.Receive(patch)
			})
		}
	}
}
