package job

import (
	"context"

	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/memory"
)

// NewBox returns the start in a box with capacity for the job's cycles, or for those before its steady state.
func (j *Job) NewBox(ctx context.Context, reservation *memory.Reservation) (*cpu.Box, error) {
	var strip singleStrip
	if !j.admitIfSmall(&strip, reservation, j.CPU.EstimateBoxFootprint) {
		p, err := j.newLocalPlanner(j.CPU.EstimateBoxFootprint)
		if err != nil {
			return nil, err
		}
		// A box cannot be partitioned, so its error has no alternatives.
		refuse := func(plan Plan) error { return &AdmissionError{Plan: plan, MaxCycles: p.findMaxCycles()} }
		plan, err := p.admit(ctx, reservation, refuse)
		if err != nil {
			return nil, err
		}
		strip = plan.firstStrip()
	}
	return j.CPU.NewBox(ctx, j.Start, strip.spec, strip.limits)
}

// EstimateBoxBytes returns the peak memory of a process that holds the box of a start without a steady state.
func (j *Job) EstimateBoxBytes() uint64 {
	var strip singleStrip
	j.planUnlimited(&strip, j.CPU.EstimateBoxFootprint)
	return j.peakBytes(strip.footprint.HostBytes, j.Domain.Cycles)
}
