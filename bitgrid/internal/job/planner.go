package job

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/partition"
	"conwaycubes/bitgrid/internal/probe"
	"conwaycubes/bitgrid/internal/workdir"
)

// minProbedCellUpdates is the size of run, about a tenth of a second on the CPU, from which a probe is worth its time.
const minProbedCellUpdates = 2e10

// A footprintFunc is engine.Engine.EstimateFootprint, or its equivalent for a box.
type footprintFunc func(engine.StripSpec, engine.Limits) engine.Footprint

// A planner fits a job to a set of resources.
type planner struct {
	job               *Job
	estimateFootprint footprintFunc
	ranks             []rankInfo
	workDir           *workDirState // nil without a work directory
}

// A workDirState is what planning needs to know about a work directory.
type workDirState struct {
	usage      workdir.DiskUsage
	checkpoint workdir.Checkpoint // zero for a new run
}

// newLocalPlanner returns a planner for this process alone, without a work directory.
func (j *Job) newLocalPlanner(estimateFootprint footprintFunc, budget uint64) planner {
	return planner{j, estimateFootprint, []rankInfo{j.newRankInfo(budget, j.ThreadCount(), 1)}, nil}
}

// withWorkDir returns p with the current state of dir.
func (p planner) withWorkDir(dir *workdir.Dir) (_ planner, err error) {
	p.workDir = new(workDirState)
	if dir.Checkpoint != nil {
		p.workDir.checkpoint = *dir.Checkpoint
	}
	p.workDir.usage, err = dir.QueryUsage()
	if p.workDir.usage.InMemory {
		// A plan includes all files in memory, so the existing ones are added back to the budgets.
		p.ranks = slices.Clone(p.ranks)
		for i := range p.ranks {
			budget := p.ranks[i].Budget + p.workDir.usage.Used/uint64(len(p.ranks))
			p.ranks[i].Budget = min(budget, cmp.Or(p.job.MaxMemory, budget))
		}
	}
	return p, err
}

// newLimits returns the limits of a sweep of the given cycles on rank, whose budget also holds fileBytes.
func (p *planner) newLimits(rank, cycles int, fileBytes uint64) engine.Limits {
	r := &p.ranks[rank]
	return engine.Limits{HostBytes: p.job.availableBytes(r.Budget-min(r.Budget, fileBytes), cycles), DeviceBytes: r.DeviceBudget,
		ThreadCount: r.ThreadCount, HostThreadCount: r.HostThreadCount, HasTaps: p.job.ObserverBytes != nil}
}

// buildPlan plans the job. If the run is long or does not fit, it probes the
// start in at most maxProbeBytes, and omits the cycles after a steady state.
func (p *planner) buildPlan(ctx context.Context, maxProbeBytes uint64) (Plan, error) {
	j, budget := p.job, p.ranks[0].Budget
	plan := p.planCycles(j.Domain.Cycles)
	if plan.Fits() && j.Domain.CellUpdates() < minProbedCellUpdates || p.workDir != nil && p.workDir.checkpoint.NextColumn > 0 {
		return plan, nil
	}
	// The probe uses no more memory than the run would.
	fate, err := p.runProbe(ctx, min(maxProbeBytes, j.availableBytes(min(engine.AddBytes(plan.Memory, plan.DeviceMemory), budget), 0)))
	plan.Fate = fate
	if plan.endsBefore(j.Domain.Cycles) {
		plan = p.planSingleStrip(fate.Cycle)
		plan.Fate = fate
	}
	if plan.Fits() && len(plan.Ranks) > 0 && fate.PeakBytes > 0 {
		plan.Ranks[0].Memory = max(plan.Ranks[0].Memory, j.peakBytes(fate.PeakBytes, 0))
		p.summarizeRanks(&plan)
	}
	return plan, err
}

func (p *planner) runProbe(ctx context.Context, maxBytes uint64) (probe.Result, error) {
	var reservation memory.Reservation
	defer reservation.Release()
	limits := p.newLimits(0, 0, 0)
	limits.HostBytes = min(maxBytes, probe.MaxBytes)
	if limits.HostBytes > SmallBytes {
		if reserved, _ := reservation.Reserve(limits.HostBytes); !reserved {
			limits.HostBytes = SmallBytes // another run has reserved the memory since the budget was read
		}
	}
	return probe.DetectSteadyState(ctx, p.job.Start, p.job.Domain, p.job.CPU, limits)
}

// planCycles plans the given cycles of a start that reaches no steady state.
func (p *planner) planCycles(cycles int) (plan Plan) {
	switch {
	case p.workDir == nil && len(p.ranks) == 1:
		return p.planSingleStrip(cycles)
	case p.workDir == nil:
		return p.planRounds(cycles)
	case p.workDir.checkpoint.Finished:
		plan = Plan{Memory: p.job.peakBytes(0, 0), Budget: p.ranks[0].Budget, DeviceBudget: p.ranks[0].DeviceBudget}
	default:
		plan = p.planRounds(cycles)
		plan.ReadOnly = p.workDir.usage.WriteError != nil
	}
	plan.FreeDisk = p.workDir.usage.Free
	if len(p.ranks) > 1 || p.workDir.checkpoint.NextColumn > 0 || plan.ReadOnly {
		return plan
	}
	// A single strip has no boundary, so the engine is free to choose the fastest sizes.
	single := p.planSingleStrip(cycles)
	isShort := costmodel.EstimateSeconds(&single.Rounds[0][0].Domain, p.ranks[0].Throughput) <= partition.CheckpointIntervalSeconds
	single.FreeDisk = plan.FreeDisk
	if single.Fits() && (isShort || len(plan.Rounds) <= 1 || !plan.Fits()) {
		return single
	}
	return plan
}

// planSingleStrip plans the given cycles on rank 0 alone.
func (p *planner) planSingleStrip(cycles int) Plan {
	return p.newPlan([]engine.Round{{p.job.newSingleStripSpec(cycles)}}, 0)
}

// newPlan returns the plan of rounds, if each rank's budget also holds fileBytes.
func (p *planner) newPlan(rounds []engine.Round, fileBytes uint64) Plan {
	plan := Plan{Rounds: rounds, Ranks: make([]RankPlan, len(rounds[0]))}
	cycles := rounds[0][0].Domain.Cycles
	for rank := range plan.Ranks {
		limits := p.newLimits(rank, cycles, fileBytes)
		footprint := estimatePeakFootprint(p.estimateFootprint, rounds, rank, limits)
		plan.Ranks[rank] = RankPlan{limits, footprint, engine.AddBytes(p.job.peakBytes(footprint.HostBytes, cycles), fileBytes)}
	}
	p.summarizeRanks(&plan)
	return plan
}

// estimatePeakFootprint returns RankPlan.Footprint. rank must have a strip in the first round.
func estimatePeakFootprint(estimate footprintFunc, rounds []engine.Round, rank int, limits engine.Limits) engine.Footprint {
	peak := estimate(rounds[0][rank], limits)
	for _, round := range rounds[1:] {
		if rank < len(round) {
			peak = peak.Max(estimate(round[rank], limits))
		}
	}
	return peak
}

// summarizeRanks sets the memory and budget fields of plan from plan.Ranks.
func (p *planner) summarizeRanks(plan *Plan) {
	spareBytes := func(used, budget uint64) float64 { return float64(budget) - float64(used) }
	for rank := range plan.Ranks {
		r, info := &plan.Ranks[rank], &p.ranks[rank]
		if rank == 0 || spareBytes(r.Memory, info.Budget) < spareBytes(plan.Memory, plan.Budget) {
			plan.Memory, plan.Budget = r.Memory, info.Budget
		}
		if rank == 0 || spareBytes(r.Footprint.DeviceBytes, info.DeviceBudget) < spareBytes(plan.DeviceMemory, plan.DeviceBudget) {
			plan.DeviceMemory = r.Footprint.DeviceBytes
			plan.DeviceBudget = info.DeviceBudget
		}
	}
}

func (p *planner) newPartitioner(cycles int, fileBytes uint64) partition.Partitioner {
	j := p.job
	result := partition.Partitioner{Engine: j.Engine, Domain: j.newSingleStripSpec(cycles).Domain, HasWorkDir: p.workDir != nil}
	for rank := range p.ranks {
		result.Ranks = append(result.Ranks, partition.Rank{Limits: p.newLimits(rank, cycles, fileBytes), Throughput: p.ranks[rank].Throughput})
	}
	if p.workDir != nil && p.workDir.checkpoint.HasBoundary() {
		c := &p.workDir.checkpoint
		result.FirstColumn = c.NextColumn
		result.Sizes = c.Sizes()
		result.Domain.SetTransposed(c.Transposed)
	} else if cycles < engine.MaxPlannableCycles {
		result.Sizes = j.Engine.ChooseSizes(result.Domain, j.SizeOverrides, result.Ranks[0].Limits)
	}
	return result
}

// planRounds partitions the given cycles into strips.
func (p *planner) planRounds(cycles int) Plan {
	// Files in memory narrow the strips, and narrower strips may have larger files, so this iterates to a fixed point.
	var fileBytes uint64 // for each rank
	for {
		partitioner := p.newPartitioner(cycles, fileBytes)
		rounds := partitioner.Partition()
		if rounds == nil {
			return p.newInfeasiblePlan(&partitioner, fileBytes)
		}
		diskBytes := costmodel.EstimatePeakDiskBytes(rounds)
		if perRank := diskBytes / uint64(len(p.ranks)); p.workDir != nil && p.workDir.usage.InMemory && perRank > fileBytes {
			fileBytes = perRank
			continue
		}
		plan := p.newPlan(rounds, fileBytes)
		plan.Disk = diskBytes
		return plan
	}
}

// newInfeasiblePlan estimates the memory of a run for which partitioner found no rounds.
// At least one figure exceeds its budget.
func (p *planner) newInfeasiblePlan(partitioner *partition.Partitioner, fileBytes uint64) Plan {
	needed := partitioner.MinFootprint()
	limits := partitioner.Ranks[0].Limits
	cycles := partitioner.Domain.Cycles
	if p.workDir == nil && needed.Fits(limits) {
		spec := p.job.newSingleStripSpec(cycles)
		rankCount := uint64(len(p.ranks))
		spec.Sizes = partitioner.Sizes
		total := p.estimateFootprint(spec, limits.WithBytes(0))
		needed.HostBytes = max(needed.HostBytes, total.HostBytes/rankCount)
		needed.DeviceBytes = max(needed.DeviceBytes, total.DeviceBytes/rankCount)
	}
	plan := Plan{Memory: engine.AddBytes(p.job.peakBytes(needed.HostBytes, cycles), fileBytes), Budget: p.ranks[0].Budget,
		DeviceMemory: needed.DeviceBytes, DeviceBudget: limits.DeviceBytes, Disk: fileBytes}
	switch {
	case plan.Memory > plan.Budget || plan.DeviceMemory > plan.DeviceBudget:
	case float64(needed.DeviceBytes)*float64(limits.HostBytes) > float64(needed.HostBytes)*float64(limits.DeviceBytes):
		plan.DeviceMemory = plan.DeviceBudget + 1 // the device's bound is the closer to its limit
	default:
		plan.Memory = plan.Budget + 1
	}
	return plan
}

// findMaxCycles returns the largest n that fits for a new run without a steady
// state, or that a finished run answers, or -1.
func (p planner) findMaxCycles() int {
	finishedCycles := -1
	if p.workDir != nil {
		if p.workDir.checkpoint.Finished {
			finishedCycles = p.workDir.checkpoint.Cycles
		}
		p.workDir = &workDirState{usage: p.workDir.usage}
	}
	fits := func(n int) bool { return new(p.planCycles(n)).Fits() }
	// The search is exponential from 1, because a small n is faster to plan.
	end := 1
	for end < engine.MaxPlannableCycles && fits(end) {
		end *= 2
	}
	return max(finishedCycles, end/2+sort.Search(end-end/2, func(i int) bool { return !fits(end/2 + i) })-1)
}

// newAdmissionError returns the error for a sweep whose plan does not fit, with the alternatives that would.
func (p planner) newAdmissionError(plan Plan) error {
	e := &AdmissionError{Plan: plan, MaxCycles: p.findMaxCycles()}
	n := p.job.Domain.Cycles
	switch {
	case p.workDir != nil && p.workDir.usage.InMemory:
		e.WorkDirBytes = plan.Disk
	case p.workDir != nil || n >= engine.MaxPlannableCycles:
	case len(p.ranks) > 1:
		e.RankCount = p.newPartitioner(n, 0).FindMinRankCount()
	default:
		p.workDir = new(workDirState)
		if alternative := p.planRounds(n); alternative.Rounds != nil {
			e.WorkDirStrips, e.WorkDirBytes = len(alternative.Rounds), alternative.Disk
		}
	}
	return e
}
