package job

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/ranks"
)

// A roundRunner runs one rank's part of an executionPlan.
type roundRunner struct {
	job       *Job
	callbacks *Callbacks
	plan      *executionPlan
	rank      int
	dir       *workdir.Dir // nil unless plan.Run is set

	limits      engine.Limits
	reservation memory.Reservation
	taps        []engine.Tap
	totals      countAccumulator

	// isResumable reports that an error from now on is worth another attempt:
	// the rounds have begun, and no check has failed.
	isResumable bool
}

// runInRounds is Run with a work directory, several ranks, or Callbacks.CheckRound.
func (j *Job) runInRounds(ctx context.Context, callbacks *Callbacks) (err error) {
	rankInfos, err := j.gatherRankInfo(ctx)
	if err != nil {
		return err
	}
	identity := j.newIdentity()
	r := &roundRunner{job: j, callbacks: callbacks, reservation: memory.Reservation{Limit: j.MaxMemory}}
	defer r.reservation.Release()
	if !ranks.IsFirst(j.Ranks) {
		r.rank = j.Ranks.Rank()
		r.plan, err = ranks.Broadcast(ctx, j.Ranks, r.plan)
		if err != nil {
			return err
		}
		r.dir, err = j.acceptExecutionPlan(r.plan, identity)
		if err != nil {
			return err
		}
		return r.executePlan(ctx)
	}
	var dir *workdir.Dir
	if j.WorkDir != "" {
		dir, err = j.inspectWorkDir(identity)
		if err != nil {
			return err
		}
		defer func() {
			if err != nil && (r.isResumable || isCancellation(ctx, err)) {
				err = j.wrapResumable(ctx, dir, err)
			}
			if closeErr := dir.Close(); closeErr != nil {
				err = errors.Join(err, closeErr)
			}
		}()
	}
	p := planner{j, j.Engine.EstimateFootprint, rankInfos, nil}
	r.plan, err = p.newExecutionPlan(ctx, identity, dir, callbacks)
	if err != nil {
		return err
	}
	if _, err := ranks.Broadcast(ctx, j.Ranks, r.plan); err != nil {
		return err
	}
	if r.plan.usesWorkDir() {
		r.dir = dir
	}
	return r.executePlan(ctx)
}

// executePlan reserves this rank's memory, connects the callbacks, and runs all rounds.
func (r *roundRunner) executePlan(ctx context.Context) (err error) {
	if r.rank < len(r.plan.Limits) {
		r.limits = r.plan.Limits[r.rank]
		if err := r.reserveMemory(); err != nil {
			return err
		}
	}
	sweep := &r.plan.Sweep
	outputs := engine.SweepRequest{Spec: engine.StripSpec{Domain: sweep.Domain}, FirstCountedCycle: r.callbacks.FirstCountedCycle, OnCount: r.callbacks.OnCount}
	if r.callbacks.Taps != nil {
		outputs.Taps, err = r.callbacks.Taps(*sweep)
		if err != nil {
			return err
		}
	}
	if sweep.Domain.Cycles < r.job.Domain.Cycles {
		outputs = extendSteadyState(ctx, outputs, r.job.Domain.Cycles)
	}
	r.taps, r.isResumable = outputs.Taps, r.dir != nil
	if r.rank == 0 {
		r.totals = countAccumulator{&sweep.Domain, make([]int64, sweep.Domain.Cycles+1), outputs.OnCount, outputs.FirstCountedCycle}
		if r.dir != nil {
			copy(r.totals.counts, r.dir.Checkpoint.Counts)
		}
		if len(r.plan.Rounds) == 0 && r.callbacks.Progress != nil {
			r.callbacks.Progress(Progress{1, 1, sweep.Domain.CellUpdates()})
		}
		if err := r.totals.reportFinalCounts(sweep.FirstColumn, sweep.Domain.Cycles); err != nil {
			return err
		}
	}
	work := costmodel.NewCumulativeWork(&sweep.Domain)
	for _, round := range r.plan.Rounds {
		if err := r.runRound(ctx, round, work); err != nil {
			return err
		}
	}
	return nil
}

// reserveMemory reserves the memory of this rank's largest strip, as this rank's engine estimates it.
func (r *roundRunner) reserveMemory() error {
	footprint := estimatePeakFootprint(r.job.Engine.EstimateFootprint, r.plan.Rounds, r.rank, r.limits)
	if footprint.DeviceBytes > r.limits.DeviceBytes {
		return fmt.Errorf("this rank's strips need %s of device memory: %s available", humanize.IBytes(footprint.DeviceBytes), humanize.IBytes(r.limits.DeviceBytes))
	}
	bytes := r.job.reservedBytes(footprint.HostBytes, r.plan.Sweep.Domain.Cycles)
	if reserved, err := r.reservation.Reserve(bytes); reserved || err != nil {
		return err
	}
	budget, _ := r.reservation.Budget() // Reserve has just read it without an error
	return fmt.Errorf("cannot reserve %s of memory: %s available", humanize.IBytes(bytes), humanize.IBytes(budget-min(budget, memory.ProcessOverheadBytes)))
}

// runRound sweeps this rank's strip of round, if it has one. Then all ranks check the round, and rank 0 commits it.
func (r *roundRunner) runRound(ctx context.Context, round engine.Round, work costmodel.CumulativeWork) error {
	sweep := &r.plan.Sweep
	info := RoundInfo{Domain: r.plan.Sweep.Domain, Columns: round.Columns()}
	stripCounts := make([]int64, sweep.Domain.Cycles+1)
	request := engine.SweepRequest{Start: r.job.Start, Limits: r.limits, Taps: r.taps, FirstCountedCycle: r.plan.FirstCountedCycle}
	request.OnCount = func(cycle int, active int64) error {
		// In a round of several strips, a cycle's count is final only at the end of the round.
		if len(round) > 1 {
			stripCounts[cycle] = active
			return nil
		}
		r.totals.counts[cycle] += active
		return r.totals.reportFinalCounts(info.Columns.End, cycle)
	}
	var earlierCount int64
	if r.rank == 0 {
		earlierCount = r.totals.lastCount()
		if r.callbacks.Progress != nil {
			initial := Progress{Fraction: work[info.Columns.First], Resumed: work[sweep.FirstColumn], CellUpdates: sweep.Domain.CellUpdates()}
			request.OnProgress = newProgressTracker(&round[0], r.callbacks.Progress, initial, work[info.Columns.End]).addWords
		}
	}
	if r.rank < len(round) {
		request.Spec = round[r.rank]
		if err := r.sweepStrip(ctx, request); err != nil {
			return err
		}
	}
	rankCounts, err := ranks.Gather(ctx, r.job.Ranks, stripCounts)
	if err != nil {
		return err
	}
	if r.rank == 0 {
		r.totals.addCounts(rankCounts)
		info.Counts, info.EarlierCycleCount = r.totals.selectFinalCounts(info.Columns.End), len(r.totals.selectFinalCounts(info.Columns.First))
		info.LastCycleCount = r.totals.lastCount() - earlierCount
	}
	checked, err := r.checkRound(ctx, info)
	if err != nil {
		return err
	}
	if r.rank == 0 {
		if err := r.commitRound(round, checked); err != nil {
			return err
		}
		if err := r.totals.reportFinalCounts(info.Columns.End, sweep.Domain.Cycles); err != nil {
			return err
		}
	}
	// This barrier keeps ranks from writing the next boundary while rank 0 deletes stale files.
	_, err = ranks.Broadcast(ctx, r.job.Ranks, true)
	return err
}

// checkRound calls Callbacks.CheckRound. It returns nil, nil if there is none.
func (r *roundRunner) checkRound(ctx context.Context, info RoundInfo) (*workdir.CheckTotals, error) {
	if r.callbacks.CheckRound == nil {
		return nil, nil
	}
	if info.Columns.End == info.Domain.FullStrip().End {
		// No strip follows, so the check may use the sweep's memory. Shrinking cannot fail.
		_, _ = r.reservation.Reserve(r.job.reservedBytes(0, info.Domain.Cycles))
	}
	totals, err := r.callbacks.CheckRound(ctx, info)
	if err != nil {
		r.isResumable = false
	}
	return &totals, err
}

// commitRound writes the checkpoint that follows round, if there is a work directory.
// checked is nil if the round was not checked.
func (r *roundRunner) commitRound(round engine.Round, checked *workdir.CheckTotals) error {
	if r.dir == nil {
		return nil
	}
	checkpoint := *r.dir.Checkpoint
	columns := round.Columns()
	last := &round[len(round)-1]
	checkpoint.NextColumn = columns.End
	checkpoint.Finished = last.Out == engine.NoBoundary
	checkpoint.Counts = r.totals.counts
	checkpoint.Transposed = last.Domain.Transposed
	checkpoint.BandRows = last.Sizes.BandRows
	checkpoint.TileBricks = last.Sizes.TileBricks
	checkpoint.TileSlabs = last.Sizes.TileSlabs
	if checked != nil {
		checkpoint.Audit.CheckTotals = *checked
		checkpoint.Audit.AddColumns(columns.First, columns.End)
	}
	return r.dir.Commit(checkpoint)
}
