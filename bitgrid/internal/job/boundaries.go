package job

import (
	"context"
	"errors"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/exchange"
)

// A flushableStore is the files or messages of a boundary.
type flushableStore interface {
	boundary.Store
	Flush() error // blocks until the committed segments are durable or delivered
	Close() error
}

// sweepStrip opens the boundaries of request and runs it. It returns once the boundary on the right has been flushed.
func (r *roundRunner) sweepStrip(ctx context.Context, request engine.SweepRequest) (err error) {
	spec := &request.Spec
	var in, out flushableStore
	if spec.In != engine.NoBoundary {
		in, request.In, err = r.openBoundary(ctx, spec, spec.In, spec.Strip.First)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, in.Close()) }()
	}
	if spec.Out == engine.NoBoundary {
		return r.job.Engine.SweepStrip(ctx, request)
	}
	out, request.Out, err = r.openBoundary(ctx, spec, spec.Out, spec.Strip.End)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	if err := r.job.Engine.SweepStrip(ctx, request); err != nil {
		return err
	}
	return out.Flush()
}

// openBoundary opens the boundary to the left of column, which is spec.Strip.First or spec.Strip.End.
func (r *roundRunner) openBoundary(ctx context.Context, spec *engine.StripSpec, kind engine.BoundaryKind, column int) (store flushableStore, _ *boundary.Boundary, err error) {
	format := spec.Format(column)
	bandsInFlight := r.job.Engine.EstimateFootprint(*spec, r.limits).BandsInFlight
	config := exchange.Config{Transport: r.job.Ranks, BandCount: spec.BandCount(), BufferCount: spec.SegmentsInFlight(bandsInFlight), BufferBytes: int(format.MaxSegmentBytes())}
	switch isInput := column == spec.Strip.First; {
	case kind == engine.FileBoundary && isInput:
		// Only rank 0 reads files, so the checkpoint is current.
		store = r.dir.NewStore(r.dir.Checkpoint.Writer, column)
	case kind == engine.FileBoundary:
		store = r.dir.NewStore(r.plan.Writer, column)
	case isInput:
		config.Peer = r.rank - 1
		store, err = exchange.NewReceiver(ctx, config)
	default:
		config.Peer = r.rank + 1
		store, err = exchange.NewSender(ctx, config)
	}
	return store, &boundary.Boundary{Store: store, Run: r.plan.Run, Format: format, Compressed: kind == engine.FileBoundary}, err
}
