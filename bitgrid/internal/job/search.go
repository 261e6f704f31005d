package job

import (
	"math"
	"slices"
	"sort"

	"conwaycubes/bitgrid/internal/engine"
)

// The functions in this file answer what would fit, for a job that does not.

// findMaxCycles returns the largest n that fits for a new run without a steady state,
// or that a finished run answers, or -1.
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
	first := end / 2
	firstTooLarge := first + sort.Search(end-first, func(i int) bool { return !fits(first + i) })
	return max(finishedCycles, firstTooLarge-1)
}

// setNeeds completes plan, for which no partition fits, with the smallest budgets of a rank that allow one.
func (p *planner) setNeeds(plan *Plan) {
	cycles := p.job.Domain.Cycles
	// A work directory allows single columns, so those are the need, unless its files take memory too.
	partitioner := p.newPartitioner(cycles, 0)
	column := partitioner.MinFootprint()
	needs := Plan{Memory: p.job.peakBytes(column.HostBytes, cycles), DeviceMemory: column.DeviceBytes}
	isSaturated := max(needs.Memory, needs.DeviceMemory) >= engine.MaxAddressableBytes
	if !isSaturated && (p.workDir == nil || p.workDir.usage.InMemory) {
		needs = p.searchNeeds()
	}
	plan.Memory = needs.Memory
	plan.DeviceMemory = needs.DeviceMemory
	plan.Disk = needs.Disk
	plan.Budget, plan.DeviceBudget = math.MaxUint64, math.MaxUint64
	for _, rank := range p.ranks {
		plan.Budget = min(plan.Budget, rank.Budget)
		plan.DeviceBudget = min(plan.DeviceBudget, rank.DeviceBudget)
	}
	if plan.Shortfall == MemoryShortfall && plan.DeviceMemory > plan.DeviceBudget {
		plan.Shortfall = DeviceMemoryShortfall
	}
}

// searchNeeds returns the plan with the smallest budgets that fit, minimizing that of the device first.
// If there are none, it returns a plan with a saturated need.
func (p *planner) searchNeeds() Plan {
	const unlimited = engine.MaxAddressableBytes - 1
	if plan := p.planWithBudgets(unlimited, unlimited); !plan.Fits() && p.ranks[0].DeviceBudget > 0 {
		return Plan{Memory: p.job.peakBytes(0, 0), DeviceMemory: math.MaxUint64}
	} else if !plan.Fits() {
		return Plan{Memory: math.MaxUint64}
	}
	deviceBytes := findMinBytes(func(bytes uint64) bool { return new(p.planWithBudgets(unlimited, bytes)).Fits() })
	hostBytes := findMinBytes(func(bytes uint64) bool { return new(p.planWithBudgets(bytes, deviceBytes)).Fits() })
	return p.planWithBudgets(hostBytes, deviceBytes)
}

// planWithBudgets plans the job with each rank's budgets raised to at least the given ones, and with unlimited disk.
func (p planner) planWithBudgets(hostBytes, deviceBytes uint64) Plan {
	p.ranks = slices.Clone(p.ranks)
	for i := range p.ranks {
		p.ranks[i].Budget = max(p.ranks[i].Budget, hostBytes)
		p.ranks[i].DeviceBudget = max(p.ranks[i].DeviceBudget, deviceBytes)
	}
	if p.workDir != nil {
		p.workDir = new(*p.workDir)
		p.workDir.usage.Free = math.MaxUint64
		p.workDir.usage.WriteError = nil
	}
	return p.planCycles(p.job.Domain.Cycles)
}

// findMinBytes returns the smallest size that fits, rounded up by less than 0.1%.
// The largest addressable size must fit.
func findMinBytes(fits func(bytes uint64) bool) uint64 {
	if fits(0) {
		return 0
	}
	const stepsPerDoubling = 1024
	convertStep := func(step int) uint64 {
		return min(uint64(math.Exp2(float64(step)/stepsPerDoubling)), engine.MaxAddressableBytes-1)
	}
	stepCount := int(math.Log2(engine.MaxAddressableBytes)) * stepsPerDoubling
	return convertStep(sort.Search(stepCount, func(step int) bool { return fits(convertStep(step)) }))
}
