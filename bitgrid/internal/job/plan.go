package job

import (
	"context"
	"math"
	"slices"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/probe"
)

// A Plan is the strips of a job and the resources that they need.
type Plan struct {
	Rounds []engine.Round // empty if the run is finished, or if no partition fits
	Ranks  []RankPlan     // of each rank that has a strip
	Fate   probe.Result

	// Each pair is that of the rank with the least spare memory of its kind.
	Memory, Budget             uint64
	DeviceMemory, DeviceBudget uint64

	Disk, FreeDisk uint64
	ReadOnly       bool // the job has to write to its work directory, and cannot
}

// A RankPlan is the resources of one rank, over all rounds.
type RankPlan struct {
	Limits    engine.Limits
	Footprint engine.Footprint // that of its first strip, with the bytes and threads of the largest
	Memory    uint64           // the peak of the whole process
}

// Fits reports whether the job may start.
func (p *Plan) Fits() bool {
	return p.Memory <= p.Budget && p.DeviceMemory <= p.DeviceBudget && p.Disk <= p.FreeDisk && !p.ReadOnly
}

// endsBefore reports whether the start reaches a steady state, so that fewer than n cycles are computed.
func (p *Plan) endsBefore(n int) bool { return p.Fate.Steady && p.Fate.Cycle < n }

// An AdmissionError is the error of a job that does not fit.
type AdmissionError struct {
	Plan
	MaxCycles int // the largest n that fits, or -1

	// The job would fit RankCount ranks, or a work directory with WorkDirStrips strips
	// and WorkDirBytes of files. They are 0 where that alternative does not apply.
	RankCount     int
	WorkDirStrips int
	WorkDirBytes  uint64
}

func (*AdmissionError) Error() string { return "the job exceeds its memory or disk budget" }

// PlanForRanks returns the plan for rankCount ranks, each on a host like this one, and the largest
// n that fits them: -1 if none does, and math.MaxInt if the start reaches a steady state.
func (j *Job) PlanForRanks(ctx context.Context, rankCount int) (plan Plan, maxCycles int, err error) {
	budget, err := (&memory.Reservation{Limit: j.MaxMemory}).Budget()
	if err != nil {
		return Plan{}, 0, err
	}
	p := j.newLocalPlanner(j.Engine.EstimateFootprint, budget)
	p.ranks = slices.Repeat(p.ranks, rankCount)
	if j.WorkDir != "" {
		dir, err := j.inspectWorkDir(j.newIdentity())
		if err != nil {
			return Plan{}, 0, err
		}
		p, err = p.withWorkDir(dir)
		if err != nil {
			return Plan{}, 0, err
		}
	}
	plan, err = p.buildPlan(ctx, probe.MaxBytes)
	if err == nil && !plan.Fate.Steady {
		// maxCycles depends on the probe, even if this n is too small to need one.
		plan.Fate, err = p.runProbe(ctx, j.availableBytes(budget, 0))
	}
	if err != nil || plan.Fate.Steady {
		return plan, math.MaxInt, err
	}
	return plan, p.findMaxCycles(), nil
}
