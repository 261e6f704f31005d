package job

import (
	"context"
	"errors"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/ranks"
)

// Run runs the job. If it does not fit, Run returns an *AdmissionError before any cell is counted.
func (j *Job) Run(ctx context.Context, callbacks *Callbacks) error {
	if err := j.Engine.Retain(); err != nil {
		return err
	}
	defer j.Engine.Release()

	// This is the only shortcut. Planning would take longer than a small run that only counts.
	if j.WorkDir == "" && j.Ranks == nil && callbacks.Taps == nil && callbacks.OnProgress == nil {
		reservation := memory.Reservation{Limit: j.MaxMemory}
		defer reservation.Release()
		var strip singleStrip
		if j.admitIfSmall(&strip, &reservation, j.Engine.EstimateFootprint) {
			return j.Engine.SweepStrip(ctx, engine.SweepRequest{
				Start:             j.Start,
				Spec:              strip.spec,
				Limits:            strip.limits,
				FirstCountedCycle: callbacks.FirstCountedCycle,
				OnCount:           callbacks.OnCount,
			})
		}
	}

	// The runner has copies, so that the originals can stay on the caller's stack during a small run.
	r := &runner{job: new(*j), callbacks: *callbacks, reservation: memory.Reservation{Limit: j.MaxMemory}}
	defer r.reservation.Release()
	return r.run(ctx)
}

// A runner runs one rank's part of a job.
type runner struct {
	job         *Job
	callbacks   Callbacks
	reservation memory.Reservation

	plan *executionPlan
	rank int
	dir  *workdir.Dir // nil unless plan.usesWorkDir()

	taps   []engine.Tap
	totals countAccumulator // used on rank 0 only

	// isResumable reports that an error from now on is worth another attempt:
	// the rounds have begun, and no check has failed.
	isResumable bool
}

// run has rank 0 plan the job, and every rank execute that plan.
func (r *runner) run(ctx context.Context) (err error) {
	j := r.job
	rankInfos, err := j.gatherRankInfo(ctx)
	if err != nil {
		return err
	}
	if !ranks.IsFirst(j.Ranks) {
		if err := r.receivePlan(ctx); err != nil {
			return err
		}
		return r.executePlan(ctx)
	}
	var dir *workdir.Dir
	if j.WorkDir != "" {
		dir, err = j.inspectWorkDir()
		if err != nil {
			return err
		}
		defer func() { err = r.closeWorkDir(ctx, dir, err) }()
	}
	p := &planner{job: j, estimateFootprint: j.Engine.EstimateFootprint, ranks: rankInfos}
	if err := r.createPlan(ctx, p, dir); err != nil {
		return err
	}
	if _, err := ranks.Broadcast(ctx, j.Ranks, r.plan); err != nil {
		return err
	}
	return r.executePlan(ctx)
}

// closeWorkDir closes dir, and returns runErr with the advice to resume if that applies.
func (r *runner) closeWorkDir(ctx context.Context, dir *workdir.Dir, runErr error) error {
	if runErr != nil && (r.isResumable || isCancellation(ctx, runErr)) {
		runErr = r.job.wrapResumable(ctx, dir, runErr)
	}
	if closeErr := dir.Close(); closeErr != nil {
		return errors.Join(runErr, closeErr)
	}
	return runErr
}

// executePlan connects the callbacks, restores what earlier processes have saved, and runs all rounds.
func (r *runner) executePlan(ctx context.Context) (err error) {
	sweep := &r.plan.Sweep
	if r.callbacks.Taps != nil {
		r.taps, err = r.callbacks.Taps(*sweep)
		if err != nil {
			return err
		}
	}
	onCount := r.callbacks.OnCount
	firstCountedCycle := r.callbacks.FirstCountedCycle
	if sweep.Domain.Cycles < r.job.Domain.Cycles {
		steady := steadyState{cycle: sweep.Domain.Cycles, lastCycle: r.job.Domain.Cycles}
		steady.extendTaps(ctx, r.taps)
		onCount = steady.extendOnCount(ctx, firstCountedCycle, onCount)
		firstCountedCycle = min(firstCountedCycle, steady.cycle)
	}
	if r.rank == 0 {
		r.totals = newCountAccumulator(&sweep.Domain, firstCountedCycle, onCount)
		if err := r.restoreCheckpoint(); err != nil {
			return err
		}
	}
	r.isResumable = r.dir != nil
	for _, round := range r.plan.Rounds {
		if err := r.runRound(ctx, round); err != nil {
			return err
		}
	}
	return nil
}

// restoreCheckpoint loads the states and reports the counts of the work directory, if there is one.
func (r *runner) restoreCheckpoint() error {
	if r.dir == nil {
		return nil
	}
	if err := r.loadStates(); err != nil {
		return err
	}
	sweep := &r.plan.Sweep
	if r.dir.IsFinished() && r.callbacks.OnProgress != nil {
		r.callbacks.OnProgress(1, 1, sweep.Domain.CellUpdates())
	}
	copy(r.totals.counts, r.dir.Checkpoint.Counts)
	return r.totals.reportFinalCounts(sweep.FirstColumn)
}
