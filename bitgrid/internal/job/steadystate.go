package job

import (
	"context"

	"conwaycubes/bitgrid/internal/engine"
)

// extendSteadyState returns request, whose last cycle is a steady state, with
// an OnCount and taps that also receive that cycle as each later one up to n.
func extendSteadyState(ctx context.Context, request engine.SweepRequest, n int) engine.SweepRequest {
	steadyCycle := request.Spec.Domain.Cycles
	firstCountedCycle := request.FirstCountedCycle
	onCount := request.OnCount
	// forEachEqualCycle calls visit for each cycle in first..last that computedCycle represents.
	// last may be math.MaxInt.
	forEachEqualCycle := func(computedCycle, first, last int, visit func(cycle int) error) error {
		if computedCycle < steadyCycle {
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
	request.FirstCountedCycle = min(firstCountedCycle, steadyCycle)
	request.OnCount = func(computedCycle int, active int64) error {
		return forEachEqualCycle(computedCycle, firstCountedCycle, n, func(cycle int) error { return onCount(cycle, active) })
	}
	for i, tap := range request.Taps {
		request.Taps[i].First = min(tap.First, steadyCycle)
		request.Taps[i].Receive = func(patch engine.Patch) error {
			if patch.Empty() {
				return nil
			}
			return forEachEqualCycle(patch.Cycle, tap.First, min(tap.Last, n), func(cycle int) error {
				patch.Cycle = cycle
				return tap.Receive(patch)
			})
		}
	}
	return request
}
