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

// countOnRanks runs this process's rank of an MPI job that counts the start at path.
func (c *countCommand) countOnRanks(ctx context.Context, path string) error {
	var outputErr error
	err := mpi.Run(func(transport ranks.Transport) error {
		c.options.Ranks = transport
		var runErr error // of this rank; the job's error may come from another
		err := ranks.Together(ctx, transport, func(ctx context.Context) error {
			if err := c.checkOutputPath(path); err != nil {
				return err
			}
			if err := c.openDevice(ctx); err != nil {
				return err
			}
			start, err := c.broadcastStart(ctx, path)
			if err != nil {
				return err
			}
			runErr = c.countStart(ctx, path, start)
			return pathfmt.WrapError(path, runErr)
		}, func(jobErr error) {
			_ = c.results.flush() // jobErr takes precedence
			c.results.bar.clear()
			if ctx.Err() != nil {
				jobErr = context.Cause(ctx)
			}
			printError(selectRunError(runErr, jobErr))
		})
		// The output is committed before MPI_Finalize, which can hang in MPICH over UCX.
		// MPI is finalized even if the commit fails, because the other ranks wait for that.
		outputErr = c.closeOutput(err)
		return err
	})
	if errors.Is(err, ranks.ErrFailed) {
		return errReported
	}
	return cmp.Or(outputErr, err)
}

// broadcastStart reads the start at path on rank 0, and returns it on every rank.
// It also sets c.seed on every rank to that of rank 0.
func (c *countCommand) broadcastStart(ctx context.Context, path string) (start *pattern.Pattern, err error) {
	var message struct {
		RLE  []byte
		Seed int
	}
	if ranks.IsFirst(c.options.Ranks) {
		start, err = c.readStart(path)
		if err != nil {
			return nil, err
		}
		var rle bytes.Buffer
		_ = pattern.WriteRLE(&rle, start.Bounds().Max, start.Cells()) // writes to a bytes.Buffer cannot fail
		message.RLE = rle.Bytes()
		message.Seed = c.seed
	}
	message, err = ranks.Broadcast(ctx, c.options.Ranks, message)
	if err != nil || start != nil {
		return start, err
	}
	c.seed = message.Seed
	return pattern.Parse("the start from rank 0", message.RLE)
}
