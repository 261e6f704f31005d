package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"conwaycubes/bitgrid/mpi"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// runOnRanks runs this process's rank of an MPI job on the start at path.
func (f *longRunFlags) runOnRanks(ctx context.Context, path string, job startJob) error {
	var computeErr, outputErr error // computeErr is this rank's; the job's error may come from another
	work := func(workCtx context.Context) error {
		if err := f.openDevice(workCtx); err != nil {
			return err
		}
		start, err := f.broadcastStart(ctx, workCtx, path)
		if err != nil {
			return err
		}
		computeErr = job.compute(workCtx, start)
		return pathfmt.WrapError(path, computeErr)
	}
	report := func(jobErr error) {
		if job.flush != nil {
			_ = job.flush() // jobErr takes precedence
		}
		f.bar.clear()
		if ctx.Err() != nil {
			jobErr = context.Cause(ctx)
		}
		printError(selectRunError(computeErr, jobErr))
	}
	err := mpi.Run(func(transport ranks.Transport) error {
		f.options.Ranks = transport
		err := ranks.Together(ctx, transport, work, report)
		// The output is committed before MPI_Finalize, which can hang in MPICH over UCX.
		// MPI is finalized even if the commit fails, because the other ranks wait for that.
		if err == nil && ranks.IsFirst(transport) {
			f.bar.clear()
			outputErr = f.finishJob(job)
		}
		return err
	})
	switch {
	case isUsageError(computeErr):
		return usageError{errReported}
	case errors.Is(err, ranks.ErrFailed):
		return errReported
	}
	return cmp.Or(outputErr, err)
}

// broadcastStart calls prepareFiles with outputCtx on rank 0, and returns the start on every rank.
// It also sets f.seed on every rank to that of rank 0.
func (f *longRunFlags) broadcastStart(outputCtx, ctx context.Context, path string) (start *pattern.Pattern, err error) {
	var message struct {
		RLE  []byte
		Seed int
	}
	if ranks.IsFirst(f.options.Ranks) {
		start, err = f.prepareFiles(outputCtx, path)
		if err != nil {
			return nil, err
		}
		var rle bytes.Buffer
		_ = pattern.WriteRLE(&rle, start.Bounds().Max, start.Cells()) // writes to a bytes.Buffer cannot fail
		message.RLE = rle.Bytes()
		message.Seed = f.seed
	}
	message, err = ranks.Broadcast(ctx, f.options.Ranks, message)
	if err != nil || start != nil {
		return start, err
	}
	f.seed = message.Seed
	return pattern.Parse("the start from rank 0", message.RLE)
}
