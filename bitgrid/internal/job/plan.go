package job

import (
	"context"
	"math"
	"slices"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/probe"
)

// A Shortfall is the resource for lack of which a plan does not fit, or "" if it fits.
type Shortfall string

// If several resources are lacking, a plan has the first of these.
const (
	WriteAccessShortfall  Shortfall = "write access" // the job has to write to its work directory, and cannot
	DeviceMemoryShortfall Shortfall = "device memory"
	MemoryShortfall       Shortfall = "memory"
	DiskShortfall         Shortfall = "disk"
)

// A Plan is the strips of a job and the resources that they need.
type Plan struct {
	Rounds    []engine.Round // empty if the run is finished, or if no partition fits
	Ranks     []RankPlan     // the resources of each rank that has a strip
	Fate      probe.Result
	Shortfall Shortfall

	// Each pair is that of the rank with the least spare memory of its kind.
	// If no partition fits, the needs are the smallest budgets with which one would.
	Memory, Budget             uint64
	DeviceMemory, DeviceBudget uint64
	SpareBytes                 uint64 // the part of Budget that is free once the probe has ended

	Disk, FreeDisk uint64
}

// A RankPlan is the resources of one rank, over all rounds.
type RankPlan struct {
	Limits    engine.Limits
	Footprint engine.Footprint // the footprint of its first strip, with the bytes and threads of the largest
	Memory    uint64           // the peak of the whole process
}

// Fits reports whether the job may start.
func (p *Plan) Fits() bool { return p.Shortfall == "" }

// endsBefore reports whether the start reaches a steady state, so that fewer than n cycles are computed.
func (p *Plan) endsBefore(n int) bool { return p.Fate.Steady && p.Fate.Cycle < n }

func (p *Plan) firstStrip() singleStrip {
	return singleStrip{spec: p.Rounds[0][0], limits: p.Ranks[0].Limits, footprint: p.Ranks[0].Footprint}
}

// checkMemory sets Shortfall and SpareBytes from the needs and the budgets.
func (p *Plan) checkMemory() {
	p.SpareBytes = p.Budget - min(p.Budget, p.Memory)
	switch {
	case p.DeviceMemory > p.DeviceBudget:
		p.Shortfall = DeviceMemoryShortfall
	case p.Memory > p.Budget:
		p.Shortfall = MemoryShortfall
	default:
		p.Shortfall = ""
	}
}

// A Forecast is a Plan, and the figures that only a user asks for.
type Forecast struct {
	Plan
	// MaxCycles is the largest n that fits: -1 if none does, and math.MaxInt if the start reaches a steady state.
	MaxCycles int

	StripCount   int
	ThreadCount  int     // the maximum over the ranks
	CellUpdates  float64 // the work of the cycles that are computed
	TrafficBytes uint64  // the total size of the messages between ranks
	Makespan     costmodel.Makespan
}

// ForecastForRanks plans the job for rankCount ranks, each on a host like this one. It writes nothing.
func (j *Job) ForecastForRanks(ctx context.Context, rankCount int) (Forecast, error) {
	p, err := j.newLocalPlanner(j.Engine.EstimateFootprint)
	if err != nil {
		return Forecast{}, err
	}
	p.ranks = slices.Repeat(p.ranks, rankCount)
	if j.WorkDir != "" {
		dir, err := j.inspectWorkDir()
		if err != nil {
			return Forecast{}, err
		}
		p, err = p.withWorkDir(dir)
		if err != nil {
			return Forecast{}, err
		}
	}
	plan, err := p.buildPlan(ctx)
	if err == nil && !plan.Fate.Steady {
		// MaxCycles depends on the probe, even if this n is too small to need one.
		plan.Fate, err = p.runProbe(ctx, engine.Unlimited)
	}
	if err != nil {
		return Forecast{}, err
	}
	forecast := j.newForecast(plan, rankCount)
	if !plan.Fate.Steady {
		forecast.MaxCycles = p.findMaxCycles()
	}
	return forecast, nil
}

// newForecast returns the forecast of plan, with the MaxCycles of a start that reaches a steady state.
func (j *Job) newForecast(plan Plan, rankCount int) Forecast {
	f := Forecast{Plan: plan, MaxCycles: math.MaxInt, ThreadCount: 1}
	domain := j.Domain
	for _, spec := range slices.Concat(plan.Rounds...) {
		f.StripCount++
		domain = spec.Domain
		if spec.Out == engine.MessageBoundary {
			f.TrafficBytes += uint64(costmodel.EstimateRawBytes(spec.Format(spec.Strip.End)))
		}
	}
	f.CellUpdates = domain.CellUpdates()
	for _, rank := range plan.Ranks {
		f.ThreadCount = max(f.ThreadCount, rank.Footprint.ThreadCount)
	}
	if !plan.Fits() {
		// The threads and the time are those on hosts with enough memory.
		var strip singleStrip
		j.planUnlimited(&strip, j.Engine.EstimateFootprint)
		f.ThreadCount = max(1, strip.footprint.ThreadCount)
		f.Makespan.CellWrites = costmodel.EstimateCellWrites(&domain) / float64(rankCount)
	} else if len(plan.Rounds) > 0 {
		f.Makespan = costmodel.EstimateMakespan(plan.Rounds, plan.Ranks[0].Footprint)
	}
	return f
}
