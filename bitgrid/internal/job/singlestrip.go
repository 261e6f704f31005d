package job

import (
	"context"
	"errors"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/probe"
)

// Run runs the job. If it does not fit, Run returns an *AdmissionError before any cell is counted.
func (j *Job) Run(ctx context.Context, callbacks *Callbacks) error {
	if err := j.Engine.Retain(); err != nil {
		return err
	}
	defer j.Engine.Release()
	if j.WorkDir != "" || j.Ranks != nil || callbacks.CheckRound != nil {
		// The copies escape to other goroutines, so that the originals can stay on the caller's stack.
		return new(*j).runInRounds(ctx, new(*callbacks))
	}
	reservation := memory.Reservation{Limit: j.MaxMemory}
	defer reservation.Release()
	var strip singleStrip
	if err := j.admit(ctx, &strip, &reservation, j.Engine.EstimateFootprint, planner.newAdmissionError); err != nil {
		return err
	}
	var taps []engine.Tap
	if callbacks.Taps != nil {
		budget, err := reservation.Budget()
		if err != nil {
			return err
		}
		spareBytes := budget - min(budget, j.peakBytes(strip.footprint.HostBytes, strip.spec.Domain.Cycles))
		taps, err = callbacks.Taps(SweepInfo{Domain: strip.spec.Domain, TileZ: strip.footprint.TileZ, TileW: strip.footprint.TileW, SpareBytes: spareBytes})
		if err != nil {
			return err
		}
	}
	return j.sweepSingleStrip(ctx, &strip.spec, strip.limits, taps, callbacks)
}

// A singleStrip is the plan of a sweep or a box on one process, without boundaries.
type singleStrip struct {
	spec      engine.StripSpec // it ends at the steady state, if the probe found one
	limits    engine.Limits
	footprint engine.Footprint
}

func (p *Plan) firstStrip() singleStrip {
	return singleStrip{p.Rounds[0][0], p.Ranks[0].Limits, p.Ranks[0].Footprint}
}

// planUnlimited sets strip to the fastest configuration of all cycles. It reports
// whether that is small: too short for a probe, and entirely on the Go heap.
func (j *Job) planUnlimited(strip *singleStrip, estimate footprintFunc) (isSmall bool) {
	threadCount := j.ThreadCount()
	strip.spec = j.newSingleStripSpec(j.Domain.Cycles)
	strip.limits = engine.Limits{ThreadCount: threadCount, HostThreadCount: threadCount}.WithBytes(engine.Unlimited)
	strip.footprint = estimate(strip.spec, strip.limits)
	return strip.footprint.Fits(engine.Limits{HostBytes: memory.HeapLimit}) && j.Domain.CellUpdates() < minProbedCellUpdates
}

// admit sets strip, and reserves its memory. If no plan fits, it returns the result of newError.
func (j *Job) admit(ctx context.Context, strip *singleStrip, reservation *memory.Reservation, estimate footprintFunc, newError func(planner, Plan) error) error {
	// Reading the budget would take longer than most small runs do.
	if j.planUnlimited(strip, estimate) {
		if reserved, _ := reservation.Reserve(j.reservedBytes(strip.footprint.HostBytes, j.Domain.Cycles)); reserved {
			return nil
		}
	}
	for {
		budget, err := reservation.Budget()
		if err != nil {
			return err
		}
		p := new(*j).newLocalPlanner(estimate, budget) // only the copy escapes
		plan, err := p.buildPlan(ctx, probe.MaxBytes)
		if err != nil {
			return err
		}
		if !plan.Fits() {
			return newError(p, plan)
		}
		// Reserve fails only if another run has reserved memory since the budget was read.
		if reserved, err := reservation.Reserve(plan.Memory - memory.ProcessOverheadBytes); reserved || err != nil {
			*strip = plan.firstStrip()
			return err
		}
	}
}

// SmallBytes is the maximum memory of RunIfSmall.
const SmallBytes = 2 * memory.HeapLimit

// ErrNotSmall is returned by RunIfSmall for a job that it has not run.
var ErrNotSmall = errors.New("the job is not small")

// RunIfSmall is Run without taps, for a caller that has reserved SmallBytes of budget. It returns ErrNotSmall
// unless the job is small, reaches a steady state within SmallBytes, or does not fit budget at all.
func (j *Job) RunIfSmall(ctx context.Context, budget uint64, callbacks *Callbacks) error {
	var strip singleStrip
	if !j.planUnlimited(&strip, j.Engine.EstimateFootprint) {
		p := j.newLocalPlanner(j.Engine.EstimateFootprint, budget)
		plan, err := p.buildPlan(ctx, SmallBytes)
		switch {
		case err != nil:
			return err
		case !plan.Fits() && !plan.Fate.OutOfMemory:
			return p.newAdmissionError(plan)
		case !plan.Fits() || !plan.endsBefore(j.Domain.Cycles) || plan.Ranks[0].Footprint.HostBytes > memory.HeapLimit:
			return ErrNotSmall
		}
		strip = plan.firstStrip()
	}
	return j.sweepSingleStrip(ctx, &strip.spec, strip.limits, nil, callbacks)
}

// NewBox returns the start in a box with capacity for the job's cycles, or for those before its steady state.
func (j *Job) NewBox(ctx context.Context, reservation *memory.Reservation) (*cpu.Box, error) {
	// A box cannot be partitioned, so its error has no alternatives.
	newError := func(p planner, plan Plan) error { return &AdmissionError{Plan: plan, MaxCycles: p.findMaxCycles()} }
	var strip singleStrip
	if err := j.admit(ctx, &strip, reservation, j.CPU.EstimateBoxFootprint, newError); err != nil {
		return nil, err
	}
	return j.CPU.NewBox(ctx, j.Start, strip.spec, strip.limits)
}

// EstimateBoxBytes returns the peak memory of a process that holds the box of a start without a steady state.
func (j *Job) EstimateBoxBytes() uint64 {
	var strip singleStrip
	j.planUnlimited(&strip, j.CPU.EstimateBoxFootprint)
	return j.peakBytes(strip.footprint.HostBytes, j.Domain.Cycles)
}

// EstimateUnlimitedFootprint returns the footprint of the whole run as a single strip, without memory limits.
func (j *Job) EstimateUnlimitedFootprint() engine.Footprint {
	var strip singleStrip
	j.planUnlimited(&strip, j.Engine.EstimateFootprint)
	return strip.footprint
}

// sweepSingleStrip sweeps spec. If spec has fewer cycles than the job, its last
// cycle is a steady state, and is repeated.
func (j *Job) sweepSingleStrip(ctx context.Context, spec *engine.StripSpec, limits engine.Limits, taps []engine.Tap, callbacks *Callbacks) error {
	request := engine.SweepRequest{Start: j.Start, Spec: *spec, Limits: limits, Taps: taps, FirstCountedCycle: callbacks.FirstCountedCycle, OnCount: callbacks.OnCount}
	if callbacks.Progress != nil {
		request.OnProgress = newProgressTracker(spec, callbacks.Progress, Progress{CellUpdates: spec.Domain.CellUpdates()}, 1).addWords
	}
	if spec.Domain.Cycles < j.Domain.Cycles {
		request = extendSteadyState(ctx, request, j.Domain.Cycles)
	}
	return j.Engine.SweepStrip(ctx, request)
}
