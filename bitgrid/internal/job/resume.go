package job

import (
	"context"
	"errors"
	"fmt"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pathfmt"
)

// ErrResumable is wrapped by the error of a job that can be resumed from its work directory.
var ErrResumable = errors.New("run it again to resume from the work directory")

// A resumableError is the cause that stopped a job, and the fraction of its work that is committed.
type resumableError struct {
	err, cause    error // cause is the context's if that was canceled, and otherwise err
	savedFraction float64
}

func (e *resumableError) Unwrap() []error { return []error{e.err, e.cause, ErrResumable} }

func (e *resumableError) Error() string {
	switch percent := int(100 * e.savedFraction); {
	case e.savedFraction == 0:
		return fmt.Sprintf("%v; none of the work is saved yet, so running it again starts from the beginning",
			e.cause)
	case percent == 0:
		return fmt.Sprintf("%v; less than 1%% of the work is saved; %v", e.cause, ErrResumable)
	default:
		return fmt.Sprintf("%v; %d%% of the work is saved; %v", e.cause, percent, ErrResumable)
	}
}

// isCancellation reports whether err is due to the cancellation of ctx.
func isCancellation(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}

// wrapResumable returns err, which stopped the job in dir, as a resumableError,
// unless repeating the job is not the remedy.
func (j *Job) wrapResumable(ctx context.Context, dir *workdir.Dir, err error) error {
	if fenceErr := dir.CheckNotFenced(); fenceErr != nil {
		return fenceErr
	}
	if workdir.IsUnrecoverable(err) {
		return err
	}
	wrapped := &resumableError{err: err, cause: err}
	if isCancellation(ctx, err) {
		wrapped.cause = context.Cause(ctx)
	}
	if checkpoint := dir.Checkpoint; checkpoint != nil {
		work := costmodel.NewCumulativeWork(new(j.newCheckpointDomain(checkpoint)))
		wrapped.savedFraction = work[checkpoint.NextColumn]
	}
	return wrapped
}

// newCheckpointDomain returns the domain that the columns of checkpoint refer to.
func (j *Job) newCheckpointDomain(checkpoint *workdir.Checkpoint) geometry.Domain {
	domain := j.Domain
	domain.Cycles = checkpoint.Cycles
	domain.SetTransposed(checkpoint.Transposed)
	return domain
}

// inspectWorkDir is workdir.Inspect, with an error if the checkpoint's NextColumn contradicts the geometry of the run.
func (j *Job) inspectWorkDir() (*workdir.Dir, error) {
	dir, err := workdir.Inspect(j.Files, j.WorkDir, j.newIdentity())
	if err != nil || dir.Checkpoint == nil {
		return dir, err
	}
	checkpoint := dir.Checkpoint
	columnCount := new(j.newCheckpointDomain(checkpoint)).FullStrip().End
	if checkpoint.NextColumn > columnCount || checkpoint.Finished != (checkpoint.NextColumn == columnCount) {
		err := fmt.Errorf("the checkpoint has next_column %d and finished %v, but the run has %d columns; "+
			"start again in an empty directory", checkpoint.NextColumn, checkpoint.Finished, columnCount)
		return nil, pathfmt.WrapError(j.WorkDir, err)
	}
	return dir, nil
}

// computeUncheckedFraction returns the fraction of the run's work that checkpoint has committed without a check.
func (j *Job) computeUncheckedFraction(checkpoint *workdir.Checkpoint) (fraction float64) {
	work := costmodel.NewCumulativeWork(new(j.newCheckpointDomain(checkpoint)))
	gapStart := 0
	for _, columns := range checkpoint.Audit.Columns {
		fraction += work[columns[0]] - work[gapStart]
		gapStart = columns[1]
	}
	return min(1, fraction+(work[checkpoint.NextColumn]-work[gapStart]))
}
