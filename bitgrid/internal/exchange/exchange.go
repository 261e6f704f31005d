// Package exchange transfers the segments of a boundary between two ranks, as messages.
// It also transfers streams of bytes, for the states of observers.
//
// Each endpoint has a fixed number of segment buffers, and a goroutine that transfers
// segments while the workers compute. The receiver requests a segment when it has a
// free buffer; the sender then sends the segment's size, and its data. This flow control
// bounds how far the sender runs ahead, and starts a large transfer only when both
// endpoints are ready.
package exchange

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/ranks"
)

const (
	requestTag = ranks.FirstFreeTag + iota
	segmentTag
	streamTag
)

// A Config describes one endpoint.
type Config struct {
	Transport   ranks.Transport
	Peer        int // the rank of the other endpoint
	BandCount   int // the number of segments to transfer, one for each band
	BufferCount int
	BufferBytes int // the maximum size of a segment
}

// An Endpoint is the boundary.Store of one rank. It either sends or receives segments, in the order of their bands.
type Endpoint struct {
	transport ranks.Transport
	peer      int

	buffers                   []*segmentBuffer
	emptyBuffers, fullBuffers chan *segmentBuffer

	cancel context.CancelFunc
	done   chan struct{} // closed when the transfer goroutine has exited
	err    error         // the goroutine's error; valid once done is closed
}

// NewSender returns an endpoint that sends the segments from [Endpoint.Create] to config.Peer.
func NewSender(ctx context.Context, config Config) (*Endpoint, error) {
	return newEndpoint(ctx, config, (*Endpoint).sendSegment)
}

// NewReceiver returns an endpoint that receives the segments for [Endpoint.Open] from config.Peer.
func NewReceiver(ctx context.Context, config Config) (*Endpoint, error) {
	return newEndpoint(ctx, config, (*Endpoint).receiveSegment)
}

// newEndpoint allocates the buffers, and starts a goroutine that calls transferSegment config.BandCount times.
func newEndpoint(
	ctx context.Context,
	config Config,
	transferSegment func(*Endpoint, context.Context) error,
) (*Endpoint, error) {
	e := &Endpoint{
		transport:    config.Transport,
		peer:         config.Peer,
		emptyBuffers: make(chan *segmentBuffer, config.BufferCount),
		fullBuffers:  make(chan *segmentBuffer, config.BufferCount),
		done:         make(chan struct{}),
	}
	for range config.BufferCount {
		buffer, err := newSegmentBuffer(e, config.BufferBytes)
		if err != nil {
			return nil, errors.Join(err, e.freeBuffers())
		}
		e.buffers = append(e.buffers, buffer)
		e.emptyBuffers <- buffer
	}
	ctx, e.cancel = context.WithCancel(ctx)
	go func() {
		defer close(e.done)
		for band := 0; band < config.BandCount && e.err == nil; band++ {
			e.err = transferSegment(e, ctx)
		}
	}()
	return e, nil
}

// sendSegment waits for a committed segment and for the peer's request, and sends the segment.
func (e *Endpoint) sendSegment(ctx context.Context) error {
	buffer, err := e.acquireBuffer(ctx, e.fullBuffers)
	if err != nil {
		return err
	}
	if err := e.transport.Receive(ctx, e.peer, requestTag, nil); err != nil {
		return err
	}
	header := binary.LittleEndian.AppendUint64(nil, uint64(buffer.size))
	if err := e.transport.Send(ctx, e.peer, segmentTag, header); err != nil {
		return err
	}
	return buffer.transferData(e.emptyBuffers, func(data []byte) error {
		return e.transport.Send(ctx, e.peer, segmentTag, data)
	})
}

// receiveSegment waits for an empty buffer, requests the next segment, and receives it.
func (e *Endpoint) receiveSegment(ctx context.Context) error {
	buffer, err := e.acquireBuffer(ctx, e.emptyBuffers)
	if err != nil {
		return err
	}
	if err := e.transport.Send(ctx, e.peer, requestTag, nil); err != nil {
		return err
	}
	header := make([]byte, 8)
	if err := e.transport.Receive(ctx, e.peer, segmentTag, header); err != nil {
		return err
	}
	size := binary.LittleEndian.Uint64(header)
	if size > uint64(len(buffer.data)) {
		return buffer.WrapError(fmt.Errorf("size is %d bytes, expected at most %d", size, len(buffer.data)))
	}
	buffer.size = int64(size)
	return buffer.transferData(e.fullBuffers, func(data []byte) error {
		return e.transport.Receive(ctx, e.peer, segmentTag, data)
	})
}

// acquireBuffer waits for a buffer from queue. It fails if ctx is canceled or a transfer has failed.
func (e *Endpoint) acquireBuffer(ctx context.Context, queue <-chan *segmentBuffer) (*segmentBuffer, error) {
	select {
	case buffer := <-queue:
		return buffer, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-e.done:
		if e.err != nil {
			return nil, e.err
		}
		return <-queue, nil // all segments have been received, so the requested one is in queue
	}
}

// Create waits for an empty buffer, and returns it for the next band's segment.
func (e *Endpoint) Create(ctx context.Context, _ int) (boundary.SegmentWriter, error) {
	return e.acquireBuffer(ctx, e.emptyBuffers)
}

// Open waits for the next band's segment.
func (e *Endpoint) Open(ctx context.Context, _ int) (boundary.SegmentReader, error) {
	return e.acquireBuffer(ctx, e.fullBuffers)
}

// Flush waits until the segments of all bands have been transferred.
func (e *Endpoint) Flush() error {
	<-e.done
	return e.err
}

// Close cancels the remaining transfers and frees the buffers.
func (e *Endpoint) Close() error {
	e.cancel()
	<-e.done
	return e.freeBuffers()
}

// freeBuffers frees all buffers except one whose transfer has failed, which the transport may still access.
func (e *Endpoint) freeBuffers() (err error) {
	for _, buffer := range e.buffers {
		if !buffer.inFlight {
			err = errors.Join(err, buffer.free())
		}
	}
	return err
}
