package bitgrid

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/pattern"
)

// A Plan is the resources that [Count] or [Series] would use.
type Plan struct {
	Kernel  string
	Threads int

	// Memory is the peak resident bytes of the process, if it makes no other
	// call concurrently. It is math.MaxUint64 on overflow.
	Memory uint64
	Budget uint64

	// DeviceMemory is the maximum bytes that the run allocates on [Options.Device], and DeviceBudget its limit.
	// Both are 0 without a device.
	DeviceMemory, DeviceBudget uint64

	// MaxCycles is the largest n that fits the budgets and the disk: -1 if none
	// does, and math.MaxInt for a start that dies or freezes.
	MaxCycles int

	CellUpdates float64
	Fate        Fate

	// Strips is the number of strips that remain to be swept. It is 0 if the work
	// directory's run is finished, or if not even single columns fit.
	Strips int

	// With a work directory, Disk is an estimate of its peak size in bytes. FreeDisk is the bytes
	// available to it, or math.MaxUint64 if its file system reports no size.
	Disk, FreeDisk uint64

	// ReadOnly reports that the run does not fit because its work directory is not writable.
	ReadOnly bool

	// Traffic is an estimate of the bytes that ranks send to one another.
	Traffic uint64

	engine           engine.Engine
	symmetry         geometry.Symmetry
	makespan         costmodel.Makespan
	rankDeviceMemory *[]uint64 // a pointer, so that a Plan is comparable
}

// A Fate describes whether a start reaches a steady state within its first cycles.
type Fate struct {
	Settles bool  // it dies or becomes a still life; if false, it may still do so later
	Cycle   int   // the first cycle of the steady state
	Active  int64 // the population of the steady state
}

// String returns a description of f for a user.
func (f Fate) String() string {
	switch {
	case !f.Settles:
		return "not seen to settle"
	case f.Active == 0:
		return fmt.Sprint("dies at cycle ", f.Cycle)
	}
	return fmt.Sprintf("freezes at cycle %d with %d cells", f.Cycle, f.Active)
}

// Fits reports whether the run would be admitted.
func (p Plan) Fits() bool {
	return (&job.Plan{Memory: p.Memory, Budget: p.Budget, DeviceMemory: p.DeviceMemory, DeviceBudget: p.DeviceBudget, Disk: p.Disk, FreeDisk: p.FreeDisk, ReadOnly: p.ReadOnly}).Fits()
}

// RankDeviceMemory returns the DeviceMemory of each rank that has work, or nil without a device.
func (p Plan) RankDeviceMemory() []uint64 {
	if p.rankDeviceMemory == nil {
		return nil
	}
	return slices.Clone(*p.rankDeviceMemory)
}

// NewPlan computes the resources of a run without running it, and writes nothing.
// A run that does not fit is not an error.
func NewPlan(ctx context.Context, start *pattern.Pattern, n int, o Options) (Plan, error) {
	p, _, err := NewPlanForRanks(ctx, start, n, 1, o)
	return p, err
}

// NewPlanForRanks is [NewPlan] for rankCount ranks, each on a host like this one.
// It also returns the peak memory of each rank that has work; the plan's is the largest. It ignores o.Ranks.
func NewPlanForRanks(ctx context.Context, start *pattern.Pattern, n, rankCount int, o Options) (_ Plan, rankMemory []uint64, _ error) {
	j, err := o.newJob(start, n)
	if err != nil {
		return Plan{}, nil, err
	}
	if rankCount < 1 {
		return Plan{}, nil, fmt.Errorf("the number of ranks is %d, expected at least 1", rankCount)
	}
	jobPlan, maxCycles, err := j.PlanForRanks(ctx, rankCount)
	if err != nil {
		return Plan{}, nil, err
	}
	p := Plan{Kernel: j.Engine.Describe().Name, Threads: 1, Memory: jobPlan.Memory, Budget: jobPlan.Budget,
		DeviceMemory: jobPlan.DeviceMemory, DeviceBudget: jobPlan.DeviceBudget, MaxCycles: maxCycles,
		Fate: Fate{jobPlan.Fate.Steady, jobPlan.Fate.Cycle, jobPlan.Fate.Active}, Disk: jobPlan.Disk, FreeDisk: jobPlan.FreeDisk, ReadOnly: jobPlan.ReadOnly,
		engine: j.Engine, symmetry: j.Domain.Symmetry}
	domain := j.Domain // of the cycles that are computed
	for _, spec := range slices.Concat(jobPlan.Rounds...) {
		p.Strips, domain = p.Strips+1, spec.Domain
		if spec.Out == engine.MessageBoundary {
			p.Traffic += uint64(costmodel.EstimateRawBytes(spec.Format(spec.Strip.End)))
		}
	}
	var rankDeviceMemory []uint64
	for _, rank := range jobPlan.Ranks {
		p.Threads = max(p.Threads, rank.Footprint.ThreadCount)
		rankMemory = append(rankMemory, rank.Memory)
		rankDeviceMemory = append(rankDeviceMemory, rank.Footprint.DeviceBytes)
	}
	if o.hasDevice() {
		p.rankDeviceMemory = &rankDeviceMemory
	}
	p.CellUpdates = domain.CellUpdates()
	if !jobPlan.Fits() {
		// The threads and the time are those on hosts with enough memory.
		p.Threads = max(1, j.EstimateUnlimitedFootprint().ThreadCount)
		p.makespan.CellWrites = costmodel.EstimateCellWrites(&domain) / float64(rankCount)
	} else if len(jobPlan.Rounds) > 0 {
		p.makespan = costmodel.EstimateMakespan(jobPlan.Rounds, jobPlan.Ranks[0].Footprint)
	}
	return p, rankMemory, nil
}

// CellUpdates returns the measure of a run's work: the number of cells in the
// light cone of the active cells' bounds, over the cycles 1..n, that remain
// after symmetry. Cells that the engine skips count too. A nil start has none.
func CellUpdates(start *pattern.Pattern, n int, o Options) float64 {
	if start == nil {
		return 0
	}
	domain := o.newDomain(start, n)
	return domain.CellUpdates()
}

// EstimateSeconds returns the approximate time of the remaining strips. It times the CPU's kernel on the run's threads,
// for less than a millisecond if the run is short and for some tens of them at most, or else the device.
func (p Plan) EstimateSeconds(ctx context.Context) (float64, error) {
	if p.makespan.CellWrites == 0 {
		return 0, ctx.Err()
	}
	// A longer sample has less variance, so it grows with the run.
	const sampleFraction, minSampleSeconds, maxSampleSeconds = 0.02, 0.0002, 0.02
	info := p.engine.Describe()
	threadCount := max(1, min(p.Threads, runtime.GOMAXPROCS(0)))
	nominalSeconds := p.makespan.Seconds(info.DeviceThroughput + engine.Throughput(threadCount)*info.ThreadThroughput)
	throughput, err := p.engine.MeasureThroughput(ctx, p.symmetry, engine.Limits{HostBytes: p.Budget, DeviceBytes: p.DeviceBudget, ThreadCount: threadCount},
		min(max(sampleFraction*nominalSeconds, minSampleSeconds), maxSampleSeconds))
	if err != nil {
		return 0, err
	}
	return info.StartupSeconds + p.makespan.Seconds(throughput), nil
}
