package job

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
)

// SmallBytes is the maximum memory of a job that has a BatchBudget.
const SmallBytes = 2 * memory.HeapLimit

// ErrNotSmall is the error of a job with a BatchBudget that may fit it, but not SmallBytes.
var ErrNotSmall = errors.New("the job is not small")

// An AdmissionError is the error of a job that does not fit.
type AdmissionError struct {
	Plan
	MaxCycles int // the largest n that fits, or -1

	// The job would fit RankCount ranks, or a work directory with WorkDirStripCount strips
	// and WorkDirBytes of files. They are 0 where that alternative does not apply.
	RankCount         int
	WorkDirStripCount int
	WorkDirBytes      uint64
}

func (e *AdmissionError) Error() string { return fmt.Sprint("the job is short of ", e.Shortfall) }

// A singleStrip is a sweep or a box of all columns, with its resources.
type singleStrip struct {
	spec      engine.StripSpec
	limits    engine.Limits
	footprint engine.Footprint
}

// planUnlimited sets strip to the fastest configuration of all cycles.
func (j *Job) planUnlimited(strip *singleStrip, estimate footprintFunc) {
	threadCount := j.ThreadCount()
	strip.spec = j.newSingleStripSpec(j.Domain.Cycles)
	strip.limits = engine.Limits{ThreadCount: threadCount, HostThreadCount: threadCount}.WithBytes(engine.Unlimited)
	strip.footprint = estimate(strip.spec, strip.limits)
}

// admitIfSmall sets strip, and reports whether it has reserved its memory. It does so only
// if the job is small: too short for a probe, and entirely on the Go heap.
func (j *Job) admitIfSmall(strip *singleStrip, reservation *memory.Reservation, estimate footprintFunc) bool {
	j.planUnlimited(strip, estimate)
	if !strip.footprint.Fits(engine.Limits{HostBytes: memory.HeapLimit}) || j.isWorthProbing() {
		return false
	}
	isReserved, _ := j.reserve(reservation, strip.footprint, j.Domain.Cycles) // planning reports the error
	return isReserved
}

// reserve reserves the host memory of a sweep of the given cycles, and reports whether the budget allows that.
func (j *Job) reserve(reservation *memory.Reservation, footprint engine.Footprint, cycles int) (bool, error) {
	if j.BatchBudget > 0 {
		return true, nil
	}
	return reservation.Reserve(j.reservedBytes(footprint.HostBytes, cycles))
}

// admit returns a plan that fits, and reserves the memory of rank 0. Otherwise it returns the error of refuse.
func (p *planner) admit(ctx context.Context, reservation *memory.Reservation, refuse func(Plan) error) (Plan, error) {
	for {
		plan, err := p.buildPlan(ctx)
		switch {
		case err != nil:
			return Plan{}, err
		case p.job.BatchBudget > 0 && p.job.exceedsSmallBytes(&plan):
			return Plan{}, ErrNotSmall
		case !plan.Fits():
			return Plan{}, refuse(plan)
		case len(plan.Rounds) == 0:
			return plan, nil
		}
		strip := plan.firstStrip()
		isReserved, err := p.job.reserve(reservation, strip.footprint, strip.spec.Domain.Cycles)
		if isReserved || err != nil {
			return plan, err
		}
		// Another run has reserved memory since the budget was read.
		budget, err := reservation.Budget()
		if err != nil {
			return Plan{}, err
		}
		p.ranks = slices.Clone(p.ranks)
		p.ranks[0].Budget = min(p.ranks[0].Budget, budget)
	}
}

// exceedsSmallBytes reports whether running or refusing plan takes more than SmallBytes.
func (j *Job) exceedsSmallBytes(plan *Plan) bool {
	if !plan.Fits() {
		return plan.Fate.OutOfMemory // a larger probe may yet find a steady state
	}
	return !plan.endsBefore(j.Domain.Cycles) || plan.Ranks[0].Footprint.HostBytes > memory.HeapLimit
}

// refuseSweep returns the error for a sweep whose plan does not fit, with the alternatives that would.
func (p planner) refuseSweep(plan Plan) error {
	if plan.Shortfall == WriteAccessShortfall {
		return p.workDir.usage.WriteError
	}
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
		alternative := p.planRounds(n)
		e.WorkDirStripCount = len(alternative.Rounds)
		e.WorkDirBytes = alternative.Disk
	}
	return e
}

// reserveForRank reserves the memory of the largest strip of a rank other than 0, as that rank's engine estimates it.
func (r *runner) reserveForRank() error {
	limits := r.plan.Limits[r.rank]
	cycles := r.plan.Sweep.Domain.Cycles
	footprint := estimatePeakFootprint(r.job.Engine.EstimateFootprint, r.plan.Rounds, r.rank, limits)
	if footprint.DeviceBytes > limits.DeviceBytes {
		return fmt.Errorf("this rank's strips need %s of device memory: %s available",
			humanize.IBytes(footprint.DeviceBytes), humanize.IBytes(limits.DeviceBytes))
	}
	isReserved, err := r.job.reserve(&r.reservation, footprint, cycles)
	if isReserved || err != nil {
		return err
	}
	budget, _ := r.reservation.Budget() // reserve has just read it without an error
	return fmt.Errorf("cannot reserve %s of memory: %s available",
		humanize.IBytes(r.job.peakBytes(footprint.HostBytes, cycles)), humanize.IBytes(budget))
}
