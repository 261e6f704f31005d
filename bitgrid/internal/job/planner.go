package job

import (
	"cmp"
	"context"
	"slices"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/partition"
	"conwaycubes/bitgrid/internal/probe"
	"conwaycubes/bitgrid/internal/workdir"
)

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
func (j *Job) newLocalPlanner(estimateFootprint footprintFunc) (planner, error) {
	hostBudget, err := j.readHostBudget()
	return planner{
		job:               new(*j), // only the copy escapes
		estimateFootprint: estimateFootprint,
		ranks:             []rankInfo{j.newRankInfo(hostBudget, noSharing)},
	}, err
}

// withWorkDir returns p with the current state of dir, or unchanged if dir is nil.
func (p planner) withWorkDir(dir *workdir.Dir) (planner, error) {
	if dir == nil {
		return p, nil
	}
	usage, err := dir.QueryUsage()
	p.workDir = &workDirState{usage: usage}
	if dir.Checkpoint != nil {
		p.workDir.checkpoint = *dir.Checkpoint
	}
	if usage.InMemory {
		// A plan includes all files in memory, so the existing ones are added back to the budgets.
		p.ranks = slices.Clone(p.ranks)
		for i := range p.ranks {
			budget := p.ranks[i].Budget + usage.Used/uint64(len(p.ranks))
			p.ranks[i].Budget = min(budget, cmp.Or(p.job.MaxMemory, budget))
		}
	}
	return p, err
}

func (p *planner) isResuming() bool { return p.workDir != nil && p.workDir.checkpoint.NextColumn > 0 }

// newLimits returns the limits of a sweep of the given cycles on rank, whose budget also holds fileBytes.
func (p *planner) newLimits(rank, cycles int, fileBytes uint64) engine.Limits {
	r := &p.ranks[rank]
	return engine.Limits{
		HostBytes:       p.job.availableBytes(r.Budget-min(r.Budget, fileBytes), cycles),
		DeviceBytes:     r.DeviceBudget,
		ThreadCount:     r.ThreadCount,
		HostThreadCount: r.HostThreadCount,
		HasTaps:         p.job.ObserverBytes != nil,
	}
}

// isWorthProbing reports whether the run takes more than about a tenth of a second on the CPU.
func (j *Job) isWorthProbing() bool {
	const minCellUpdates = 2e10
	return j.Domain.CellUpdates() >= minCellUpdates
}

// buildPlan plans the job. If the run is long or does not fit, it probes
// the start, and omits the cycles after a steady state.
func (p *planner) buildPlan(ctx context.Context) (Plan, error) {
	j := p.job
	plan := p.planCycles(j.Domain.Cycles)
	var fate probe.Result
	if !p.isResuming() && (!plan.Fits() || j.isWorthProbing()) {
		// The probe uses no more memory than the run would.
		maxBytes := uint64(engine.Unlimited)
		if len(plan.Rounds) > 0 {
			maxBytes = engine.AddBytes(plan.Memory, plan.DeviceMemory)
		}
		var err error
		fate, err = p.runProbe(ctx, maxBytes)
		if err != nil {
			return Plan{}, err
		}
	}
	plan.Fate = fate
	if plan.endsBefore(j.Domain.Cycles) {
		freeDisk := plan.FreeDisk
		plan = p.planSingleStrip(fate.Cycle)
		plan.Fate = fate
		plan.FreeDisk = freeDisk
	}
	if !plan.Fits() && len(plan.Rounds) == 0 && plan.Memory == 0 {
		p.setNeeds(&plan)
	}
	if plan.Fits() && len(plan.Ranks) > 0 && fate.PeakBytes > 0 {
		plan.Ranks[0].Memory = max(plan.Ranks[0].Memory, j.peakBytes(fate.PeakBytes, 0))
		p.summarizeRanks(&plan)
	}
	return plan, nil
}

// runProbe probes the start on rank 0, within its budget and a peak of maxPeakBytes for the process.
func (p *planner) runProbe(ctx context.Context, maxPeakBytes uint64) (probe.Result, error) {
	j := p.job
	limits := p.newLimits(0, 0, 0)
	limits.HostBytes = min(limits.HostBytes, j.availableBytes(maxPeakBytes, 0), probe.MaxBytes)
	if j.BatchBudget > 0 {
		limits.HostBytes = min(limits.HostBytes, SmallBytes)
	}
	var reservation memory.Reservation
	defer reservation.Release()
	if limits.HostBytes > SmallBytes {
		if isReserved, _ := reservation.Reserve(limits.HostBytes); !isReserved {
			limits.HostBytes = SmallBytes // another run has reserved the memory since the budget was read
		}
	}
	return probe.DetectSteadyState(ctx, j.Start, j.Domain, j.CPU, limits)
}

// planCycles plans the given cycles of a start that reaches no steady state.
// If no partition fits, the plan's needs are 0.
func (p *planner) planCycles(cycles int) Plan {
	switch {
	case p.workDir == nil && len(p.ranks) == 1:
		return p.planSingleStrip(cycles)
	case p.workDir == nil:
		return p.planRounds(cycles)
	case p.workDir.checkpoint.Finished:
		return p.planFinishedRun()
	}
	plan := p.checkDisk(p.planRounds(cycles))
	if len(p.ranks) > 1 || p.isResuming() {
		return plan
	}
	// A single strip has no boundary, so the engine is free to choose the fastest sizes.
	single := p.checkDisk(p.planSingleStripWithStates(cycles))
	seconds := costmodel.EstimateSeconds(&single.Rounds[0][0].Domain, p.ranks[0].Throughput)
	needsCheckpoints := seconds > partition.CheckpointIntervalSeconds && len(plan.Rounds) > 1 && plan.Fits()
	if single.Fits() && !needsCheckpoints {
		return single
	}
	return plan
}

// checkDisk returns plan with the free space of the work directory, and with its shortfall if it has one.
func (p *planner) checkDisk(plan Plan) Plan {
	plan.FreeDisk = p.workDir.usage.Free
	if p.workDir.usage.WriteError != nil {
		plan.Shortfall = WriteAccessShortfall
	} else if plan.Fits() && plan.Disk > plan.FreeDisk {
		plan.Shortfall = DiskShortfall
	}
	return plan
}

func (p *planner) planFinishedRun() Plan {
	plan := Plan{
		Memory:       p.job.peakBytes(0, 0),
		Budget:       p.ranks[0].Budget,
		DeviceBudget: p.ranks[0].DeviceBudget,
		FreeDisk:     p.workDir.usage.Free,
	}
	plan.checkMemory()
	return plan
}

// planSingleStrip plans the given cycles on rank 0 alone.
func (p *planner) planSingleStrip(cycles int) Plan {
	return p.newPlan([]engine.Round{{p.job.newSingleStripSpec(cycles)}}, 0)
}

// planSingleStripWithStates is planSingleStrip for a run that saves its states in the work directory.
func (p *planner) planSingleStripWithStates(cycles int) Plan {
	rounds := []engine.Round{{p.job.newSingleStripSpec(cycles)}}
	stateBytes := p.estimateStateBytes(rounds)
	plan := p.newPlan(rounds, p.computeRankFileBytes(stateBytes))
	plan.Disk = stateBytes
	return plan
}

// estimateStateBytes returns the peak size of the state files during rounds.
func (p *planner) estimateStateBytes(rounds []engine.Round) uint64 {
	if p.workDir == nil || p.job.StateBytes == nil {
		return 0
	}
	stateBytes := p.job.StateBytes(rounds[0][0].Domain.Cycles)
	if len(rounds) > 1 || p.isResuming() {
		return engine.AddBytes(stateBytes, stateBytes) // a commit deletes the old states after it has saved the new
	}
	return stateBytes
}

// computeRankFileBytes returns the part of files of diskBytes that each rank's budget must hold.
func (p *planner) computeRankFileBytes(diskBytes uint64) uint64 {
	if p.workDir == nil || !p.workDir.usage.InMemory {
		return 0
	}
	return diskBytes / uint64(len(p.ranks))
}

// newPlan returns the plan of rounds, if each rank's budget also holds fileBytes.
func (p *planner) newPlan(rounds []engine.Round, fileBytes uint64) Plan {
	plan := Plan{Rounds: rounds, Ranks: make([]RankPlan, len(rounds[0]))}
	cycles := rounds[0][0].Domain.Cycles
	for rank := range plan.Ranks {
		limits := p.newLimits(rank, cycles, fileBytes)
		footprint := estimatePeakFootprint(p.estimateFootprint, rounds, rank, limits)
		plan.Ranks[rank] = RankPlan{
			Limits:    limits,
			Footprint: footprint,
			Memory:    engine.AddBytes(p.job.peakBytes(footprint.HostBytes, cycles), fileBytes),
		}
	}
	p.summarizeRanks(&plan)
	plan.checkMemory()
	return plan
}

// estimatePeakFootprint returns RankPlan.Footprint. rank must have a strip in the first round.
func estimatePeakFootprint(
	estimate footprintFunc, rounds []engine.Round, rank int, limits engine.Limits,
) engine.Footprint {
	peak := estimate(rounds[0][rank], limits)
	for _, round := range rounds[1:] {
		if rank < len(round) {
			peak = peak.Max(estimate(round[rank], limits))
		}
	}
	return peak
}

// summarizeRanks sets the needs and the budgets of plan from plan.Ranks.
func (p *planner) summarizeRanks(plan *Plan) {
	computeSpare := func(used, budget uint64) float64 { return float64(budget) - float64(used) }
	for rank, r := range plan.Ranks {
		info := &p.ranks[rank]
		if rank == 0 || computeSpare(r.Memory, info.Budget) < computeSpare(plan.Memory, plan.Budget) {
			plan.Memory = r.Memory
			plan.Budget = info.Budget
		}
		deviceSpare := computeSpare(r.Footprint.DeviceBytes, info.DeviceBudget)
		if rank == 0 || deviceSpare < computeSpare(plan.DeviceMemory, plan.DeviceBudget) {
			plan.DeviceMemory = r.Footprint.DeviceBytes
			plan.DeviceBudget = info.DeviceBudget
		}
	}
}

func (p *planner) newPartitioner(cycles int, fileBytes uint64) partition.Partitioner {
	j := p.job
	result := partition.Partitioner{
		Engine:     j.Engine,
		Domain:     j.newSingleStripSpec(cycles).Domain,
		HasWorkDir: p.workDir != nil,
	}
	for rank, info := range p.ranks {
		limits := p.newLimits(rank, cycles, fileBytes)
		result.Ranks = append(result.Ranks, partition.Rank{Limits: limits, Throughput: info.Throughput})
	}
	if p.workDir != nil && p.workDir.checkpoint.HasBoundary() {
		checkpoint := &p.workDir.checkpoint
		result.FirstColumn = checkpoint.NextColumn
		result.Sizes = checkpoint.Sizes()
		result.Domain.SetTransposed(checkpoint.Transposed)
	} else if cycles < engine.MaxPlannableCycles {
		result.Sizes = j.Engine.ChooseSizes(result.Domain, j.SizeOverrides, result.Ranks[0].Limits)
	}
	return result
}

// planRounds partitions the given cycles into strips. If no partition fits, the plan has only a shortfall.
func (p *planner) planRounds(cycles int) Plan {
	// Files in memory narrow the strips, and narrower strips may have larger files, so this iterates to a fixed point.
	var rankFileBytes uint64
	for {
		partitioner := p.newPartitioner(cycles, rankFileBytes)
		rounds := partitioner.Partition()
		if rounds == nil {
			return Plan{Shortfall: MemoryShortfall}
		}
		diskBytes := engine.AddBytes(costmodel.EstimatePeakDiskBytes(rounds), p.estimateStateBytes(rounds))
		neededFileBytes := p.computeRankFileBytes(diskBytes)
		if neededFileBytes > rankFileBytes {
			rankFileBytes = neededFileBytes
			continue
		}
		plan := p.newPlan(rounds, rankFileBytes)
		plan.Disk = diskBytes
		return plan
	}
}
