package bitgrid

import (
	"context"
	"fmt"
	"slices"

	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/pattern"
)

// A Plan is the resources that [Count] or [Series] would use.
type Plan struct {
	Kernel  string
	Threads int

	// Memory is the peak resident bytes of the process, if it makes no other
	// call concurrently. It is math.MaxUint64 on overflow.
	// If the run does not fit, it is the smallest budget that would.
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
	// directory's run is finished, or if no division into strips fits the memory.
	// Disk is then 0 too, unless it is on a tmpfs.
	Strips int

	// With a work directory, Disk is an estimate of its peak size in bytes. FreeDisk is the bytes
	// available to it, or math.MaxUint64 if its file system reports no size.
	Disk, FreeDisk uint64

	// Shortfall is the reason why the run does not fit, or "" if it does.
	Shortfall Shortfall
	// ReadOnly reports that the run does not fit because its work directory is not writable.
	ReadOnly bool

	// Traffic is an estimate of the bytes that ranks send to one another.
	Traffic uint64

	timeEstimator    job.TimeEstimator
	rankDeviceMemory *[]uint64 // a pointer, so that a Plan is comparable
}

// A Shortfall is the resource that a run lacks. If it lacks several, it is the first of the constants.
type Shortfall string

// The values of a Shortfall are "write access", "device memory", "memory" and "disk".
const (
	WriteAccessShortfall  = Shortfall(job.WriteAccessShortfall)
	DeviceMemoryShortfall = Shortfall(job.DeviceMemoryShortfall)
	MemoryShortfall       = Shortfall(job.MemoryShortfall)
	DiskShortfall         = Shortfall(job.DiskShortfall)
)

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
func (p Plan) Fits() bool { return p.Shortfall == "" }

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
func NewPlanForRanks(
	ctx context.Context, start *pattern.Pattern, n, rankCount int, o Options,
) (_ Plan, rankMemory []uint64, _ error) {
	j, err := o.newJob(start, n)
	if err != nil {
		return Plan{}, nil, err
	}
	if rankCount < 1 {
		return Plan{}, nil, fmt.Errorf("the number of ranks is %d, expected at least 1", rankCount)
	}
	forecast, err := j.ForecastForRanks(ctx, rankCount)
	if err != nil {
		return Plan{}, nil, err
	}
	plan, rankMemory := newPlan(&j, &forecast)
	return plan, rankMemory, nil
}

// newPlan converts forecast, which describes j. It also returns the peak memory of each rank.
func newPlan(j *job.Job, forecast *job.Forecast) (plan Plan, rankMemory []uint64) {
	info := j.Engine.Describe()
	plan = Plan{
		Kernel:        info.Name,
		Threads:       forecast.ThreadCount,
		Memory:        forecast.Memory,
		Budget:        forecast.Budget,
		DeviceMemory:  forecast.DeviceMemory,
		DeviceBudget:  forecast.DeviceBudget,
		MaxCycles:     forecast.MaxCycles,
		CellUpdates:   forecast.CellUpdates,
		Fate:          Fate{Settles: forecast.Fate.Steady, Cycle: forecast.Fate.Cycle, Active: forecast.Fate.Active},
		Strips:        forecast.StripCount,
		Disk:          forecast.Disk,
		FreeDisk:      forecast.FreeDisk,
		Shortfall:     Shortfall(forecast.Shortfall),
		ReadOnly:      forecast.Shortfall == job.WriteAccessShortfall,
		Traffic:       forecast.TrafficBytes,
		timeEstimator: j.NewTimeEstimator(forecast),
	}
	var rankDeviceMemory []uint64
	for _, rank := range forecast.Ranks {
		rankMemory = append(rankMemory, rank.Memory)
		rankDeviceMemory = append(rankDeviceMemory, rank.Footprint.DeviceBytes)
	}
	if info.DeviceID != "" {
		plan.rankDeviceMemory = &rankDeviceMemory
	}
	return plan, rankMemory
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
	return p.timeEstimator.EstimateSeconds(ctx)
}
