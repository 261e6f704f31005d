package job

import (
	"context"
	"fmt"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/ranks"
)

// An executionPlan is what rank 0 broadcasts. It has no tuning: each rank's engine chooses its own within Limits.
type executionPlan struct {
	Identity          workdir.Identity // zero in a single process
	FirstCountedCycle int
	Sweep             SweepInfo
	Rounds            []engine.Round
	Limits            []engine.Limits // the limits of each rank that has a strip

	// These fields are zero unless the rounds are committed to a work directory.
	Run    boundary.RunID
	Writer workdir.WriterID
}

func (p *executionPlan) usesWorkDir() bool { return p.Run != boundary.RunID{} }

func (j *Job) newIdentity() workdir.Identity {
	dims := 4
	if j.Domain.Symmetry.Is3D {
		dims = 3
	}
	return workdir.NewIdentity(j.Start, dims, j.Domain.Cycles)
}

// createPlan plans the job on rank 0, and reserves that rank's memory. dir is nil without a work directory.
func (r *runner) createPlan(ctx context.Context, p *planner, dir *workdir.Dir) error {
	j := r.job
	plan, err := r.admitAndLock(ctx, p, dir)
	if err != nil {
		return err
	}
	r.plan = &executionPlan{Rounds: plan.Rounds}
	if j.Ranks != nil {
		r.plan.Identity = j.newIdentity()
	}
	for _, rank := range plan.Ranks {
		r.plan.Limits = append(r.plan.Limits, rank.Limits)
	}
	r.plan.Sweep = SweepInfo{
		Domain:      j.Domain,
		RunCycles:   j.Domain.Cycles,
		FirstColumn: j.Domain.FullStrip().End,
		SpareBytes:  plan.SpareBytes,
	}
	sweep := &r.plan.Sweep
	if len(plan.Rounds) > 0 {
		first := plan.firstStrip()
		sweep.Domain = first.spec.Domain
		sweep.FirstColumn = first.spec.Strip.First
		sweep.TileZ = first.footprint.TileZ
		sweep.TileW = first.footprint.TileW
	}
	if dir != nil && !plan.endsBefore(j.Domain.Cycles) {
		r.adoptWorkDir(dir)
	} else if r.callbacks.CheckRound == nil {
		// Only a checkpoint and a check need the counts of all cycles.
		r.plan.FirstCountedCycle = min(r.callbacks.FirstCountedCycle, sweep.Domain.Cycles)
	}
	return nil
}

// adoptWorkDir makes r.plan continue from the checkpoint of dir, and commit to dir.
func (r *runner) adoptWorkDir(dir *workdir.Dir) {
	checkpoint := dir.Checkpoint
	r.dir = dir
	r.plan.Run = checkpoint.RunID()
	r.plan.Writer = dir.Writer
	sweep := &r.plan.Sweep
	sweep.RunCycles = checkpoint.Cycles
	sweep.ResumedCount = checkpoint.Counts[r.job.Domain.Cycles]
	sweep.Checked = checkpoint.Audit.CheckTotals
	sweep.UncheckedFraction = r.job.computeUncheckedFraction(checkpoint)
	sweep.Settings = map[string]string{}
	for _, record := range checkpoint.States {
		sweep.Settings[record.Name] = record.Settings
	}
}

// admitAndLock admits the job, continuing from the checkpoint of dir if dir is non-nil.
// If the job will write to dir, it locks it.
func (r *runner) admitAndLock(ctx context.Context, p *planner, dir *workdir.Dir) (Plan, error) {
	admit := func() (Plan, error) {
		if err := r.checkSavedStates(dir); err != nil {
			return Plan{}, err
		}
		withDir, err := p.withWorkDir(dir)
		if err != nil {
			return Plan{}, err
		}
		refuse := func(plan Plan) error { return withDir.refuseSweep(plan) }
		return withDir.admit(ctx, &r.reservation, refuse)
	}
	if dir == nil {
		return admit()
	}
	// A run that is refused, or that reaches a steady state, must neither create nor modify the directory.
	if dir.Checkpoint == nil {
		if plan, err := admit(); err != nil || plan.endsBefore(r.job.Domain.Cycles) {
			return plan, err
		}
		r.reservation.Release()
	} else if err := r.checkSavedStates(dir); err != nil {
		return Plan{}, err
	}
	if dir.IsFinished() {
		dir.CleanUpFinished()
	} else if err := dir.AcquireLock(); err != nil {
		return Plan{}, err
	}
	// Another process may have advanced the checkpoint before the lock was acquired.
	return admit()
}

// receivePlan gets the plan of rank 0 on another rank, checks that it is
// for the same run and the same work directory, and reserves this rank's memory.
func (r *runner) receivePlan(ctx context.Context) (err error) {
	j := r.job
	r.rank = j.Ranks.Rank()
	r.plan, err = ranks.Broadcast(ctx, j.Ranks, r.plan)
	if err != nil {
		return err
	}
	if err := r.plan.Identity.CheckEqual(j.newIdentity()); err != nil {
		return fmt.Errorf("this rank was given %w", err)
	}
	if rootOrigin := r.plan.Sweep.Domain.Origin; rootOrigin != j.Domain.Origin {
		return fmt.Errorf("start origin %v differs from origin %v on rank 0", j.Domain.Origin, rootOrigin)
	}
	if r.plan.usesWorkDir() {
		r.dir, err = j.inspectWorkDir()
		if err != nil {
			return err
		}
		// With a different directory, rank 0 would commit a checkpoint whose boundary it cannot read.
		if r.dir.Checkpoint == nil || r.dir.Checkpoint.RunID() != r.plan.Run {
			return fmt.Errorf("the work directory %s is not the one that rank 0 has; "+
				"it must be on a shared file system", pathfmt.Quote(j.WorkDir))
		}
	}
	if r.rank >= len(r.plan.Limits) {
		return nil // this rank has no strip
	}
	return r.reserveForRank()
}
