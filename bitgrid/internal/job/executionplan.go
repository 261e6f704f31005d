package job

import (
	"context"
	"fmt"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/probe"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pathfmt"
)

// An executionPlan is what rank 0 broadcasts. It has no tuning: each rank's engine chooses its own within Limits.
type executionPlan struct {
	Identity          workdir.Identity
	FirstCountedCycle int
	Sweep             SweepInfo
	Rounds            []engine.Round
	Limits            []engine.Limits // of each rank that has a strip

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

// newExecutionPlan plans the job on rank 0. dir is nil without a work directory.
// If the job will write to dir, it locks it.
func (p *planner) newExecutionPlan(ctx context.Context, identity workdir.Identity, dir *workdir.Dir, callbacks *Callbacks) (*executionPlan, error) {
	j := p.job
	plan, err := p.buildPlanAndLock(ctx, dir)
	if err != nil {
		return nil, err
	}
	result := &executionPlan{Identity: identity, Rounds: plan.Rounds,
		Sweep: SweepInfo{Domain: j.Domain, FirstColumn: j.Domain.FullStrip().End, SpareBytes: plan.Budget - plan.Memory}}
	for _, rank := range plan.Ranks {
		result.Limits = append(result.Limits, rank.Limits)
	}
	sweep := &result.Sweep
	if len(plan.Rounds) > 0 {
		first := plan.firstStrip()
		sweep.Domain = first.spec.Domain
		sweep.FirstColumn = first.spec.Strip.First
		sweep.TileZ = first.footprint.TileZ
		sweep.TileW = first.footprint.TileW
	}
	if dir != nil && !plan.endsBefore(j.Domain.Cycles) {
		checkpoint := dir.Checkpoint
		result.Run = checkpoint.RunID()
		result.Writer = dir.Writer
		sweep.ResumedCount = checkpoint.Counts[j.Domain.Cycles]
		sweep.Checked = checkpoint.Audit.CheckTotals
		sweep.UncheckedFraction = j.computeUncheckedFraction(checkpoint)
	} else if callbacks.CheckRound == nil {
		// Only a checkpoint and a check need the counts of all cycles.
		result.FirstCountedCycle = min(callbacks.FirstCountedCycle, sweep.Domain.Cycles)
	}
	return result, nil
}

// buildPlanAndLock returns a plan that fits and that continues from the checkpoint of dir, if dir is non-nil.
func (p *planner) buildPlanAndLock(ctx context.Context, dir *workdir.Dir) (Plan, error) {
	if dir == nil {
		return p.buildFittingPlan(ctx)
	}
	buildPlan := func() (Plan, error) {
		withDir, err := p.withWorkDir(dir)
		if err != nil {
			return Plan{}, err
		}
		return withDir.buildFittingPlan(ctx)
	}
	// A new run that does not fit, or that reaches a steady state, must not create the directory.
	if dir.Checkpoint == nil {
		if plan, err := buildPlan(); err != nil || plan.endsBefore(p.job.Domain.Cycles) {
			return plan, err
		}
	}
	if dir.IsFinished() {
		dir.CleanUpFinished()
	} else if err := dir.AcquireLock(); err != nil {
		return Plan{}, err
	}
	// Another process may have advanced the checkpoint before the lock was acquired.
	return buildPlan()
}

// buildFittingPlan is buildPlan, with an error if the plan does not fit.
func (p *planner) buildFittingPlan(ctx context.Context) (Plan, error) {
	plan, err := p.buildPlan(ctx, probe.MaxBytes)
	switch {
	case err != nil || plan.Fits():
		return plan, err
	case plan.ReadOnly:
		return plan, p.workDir.usage.WriteError
	}
	return plan, p.newAdmissionError(plan)
}

// acceptExecutionPlan returns an error if plan is for another run than that of this rank, which is not rank 0.
// It returns this rank's view of the work directory, or nil if plan does not use one.
func (j *Job) acceptExecutionPlan(plan *executionPlan, identity workdir.Identity) (*workdir.Dir, error) {
	if err := plan.Identity.CheckEqual(identity); err != nil {
		return nil, fmt.Errorf("this rank was given %w", err)
	}
	if rootOrigin := plan.Sweep.Domain.Origin; rootOrigin != j.Domain.Origin {
		return nil, fmt.Errorf("start origin %v differs from origin %v on rank 0", j.Domain.Origin, rootOrigin)
	}
	if !plan.usesWorkDir() {
		return nil, nil
	}
	// With a different directory, rank 0 would commit a checkpoint whose boundary it cannot read.
	dir, err := j.inspectWorkDir(identity)
	if err == nil && (dir.Checkpoint == nil || dir.Checkpoint.RunID() != plan.Run) {
		err = fmt.Errorf("the work directory %s is not the one that rank 0 has; it must be on a shared file system", pathfmt.Quote(j.WorkDir))
	}
	return dir, err
}
