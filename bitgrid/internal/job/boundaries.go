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
// If discardsFile is true and that boundary is a file, it is not written.
func (r *runner) sweepStrip(ctx context.Context, request engine.SweepRequest, discardsFile bool) (err error) {
	spec := &request.Spec
	closeStore := func(store flushableStore) {
		if closeErr := store.Close(); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
	}
	if spec.In != engine.NoBoundary {
		in, err := r.openInput(ctx, &request)
		if err != nil {
			return err
		}
		defer closeStore(in)
		request.In = &boundary.Boundary{Store: in, Run: r.plan.Run, Format: spec.Format(spec.Strip.First)}
	}
	var out flushableStore = discardStore{}
	if spec.Out == engine.MessageBoundary {
		config := r.newExchangeConfig(&request, spec.Strip.End, r.rank+1)
		out, err = exchange.NewSender(ctx, config)
		if err != nil {
			return err
		}
	}
	writesFile := spec.Out == engine.FileBoundary && !discardsFile
	if writesFile {
		out = r.dir.NewStore(r.plan.Writer, spec.Strip.End)
	}
	defer closeStore(out)
	if spec.Out != engine.NoBoundary {
		format := spec.Format(spec.Strip.End)
		request.Out = &boundary.Boundary{Store: out, Run: r.plan.Run, Format: format, Compressed: writesFile}
	}
	if err := r.job.Engine.SweepStrip(ctx, request); err != nil {
		return err
	}
	return out.Flush()
}

// openInput opens the boundary on the left of the strip of request.
func (r *runner) openInput(ctx context.Context, request *engine.SweepRequest) (flushableStore, error) {
	column := request.Spec.Strip.First
	if request.Spec.In == engine.FileBoundary {
		// Only rank 0 reads files, so the checkpoint is current.
		return r.dir.NewStore(r.dir.Checkpoint.Writer, column), nil
	}
	return exchange.NewReceiver(ctx, r.newExchangeConfig(request, column, r.rank-1))
}

// newExchangeConfig describes the messages between this rank and peer at the boundary to the left of column.
func (r *runner) newExchangeConfig(request *engine.SweepRequest, column, peer int) exchange.Config {
	spec := &request.Spec
	format := spec.Format(column)
	bandsInFlight := r.job.Engine.EstimateFootprint(*spec, request.Limits).BandsInFlight
	return exchange.Config{
		Transport:   r.job.Ranks,
		Peer:        peer,
		BandCount:   spec.BandCount(),
		BufferCount: spec.SegmentsInFlight(bandsInFlight),
		BufferBytes: int(format.MaxSegmentBytes()),
	}
}

// A discardStore accepts segments and keeps none. It is also their boundary.SegmentWriter.
type discardStore struct{}

func (s discardStore) Create(context.Context, int) (boundary.SegmentWriter, error) { return s, nil }

func (discardStore) Open(context.Context, int) (boundary.SegmentReader, error) {
	return nil, errors.ErrUnsupported
}

func (discardStore) WriteAt(data []byte, _ int64) (int, error) { return len(data), nil }
func (discardStore) Commit(int64) error                        { return nil }
func (discardStore) Abort()                                    {}
func (discardStore) Flush() error                              { return nil }
func (discardStore) Close() error                              { return nil }
