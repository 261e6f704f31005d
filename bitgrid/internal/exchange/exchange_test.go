package exchange

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/ranks"
)

const (
	testBandCount   = 200
	testBufferCount = 2
	testBufferBytes = 32
)

// formatSegment returns the content of band's segment, which is longer than a size message.
func formatSegment(band int) string { return fmt.Sprint("segment of band ", band) }

func newTestConfig(transport ranks.Transport) Config {
	return Config{
		Transport:   transport,
		Peer:        1 - transport.Rank(),
		BandCount:   testBandCount,
		BufferCount: testBufferCount,
		BufferBytes: testBufferBytes,
	}
}

// exchangeSegments sends testBandCount segments from rank 0 to rank 1 over the transports that
// wrap returns. It checks their content and order, and how far the sender runs ahead.
func exchangeSegments(t *testing.T, wrap func(ranks.Transport) ranks.Transport) {
	var consumedCount atomic.Int32
	sendAll := func(endpoint *Endpoint) {
		for band := range testBandCount {
			segment := fixture.Must(endpoint.Create(t.Context(), band))
			if lead := band - int(consumedCount.Load()); lead >= 2*testBufferCount {
				t.Errorf("Create(%d) returned %d bands ahead of the receiver, expected fewer than %d",
					band, lead, 2*testBufferCount)
			}
			size := fixture.Must(segment.WriteAt([]byte(formatSegment(band)), 0))
			fixture.Must(0, segment.Commit(int64(size)))
		}
	}
	receiveAll := func(endpoint *Endpoint) {
		for band := range testBandCount {
			segment := fixture.Must(endpoint.Open(t.Context(), band))
			content := make([]byte, segment.Size())
			fixture.Must(segment.ReadAt(content, 0))
			if string(content) != formatSegment(band) {
				t.Errorf("Open(%d) has content %q, expected %q", band, content, formatSegment(band))
			}
			consumedCount.Add(1)
			segment.Close()
		}
	}
	errs := fixture.NewFakeNetwork(2, 1).Run(func(transport fixture.FakeTransport) error {
		create := NewSender
		transferAll := sendAll
		if transport.Rank() == 1 {
			create = NewReceiver
			transferAll = receiveAll
		}
		endpoint := fixture.Must(create(t.Context(), newTestConfig(wrap(transport))))
		transferAll(endpoint)
		return errors.Join(endpoint.Flush(), endpoint.Close())
	})
	if err := errors.Join(errs...); err != nil {
		t.Errorf("Flush and Close = %v, expected nil", err)
	}
}

func TestSegmentOrderAndFlowControl(t *testing.T) {
	exchangeSegments(t, func(transport ranks.Transport) ranks.Transport { return transport })
}

// An allocatingTransport is a ranks.BufferAllocator that rejects a segment outside its buffers.
type allocatingTransport struct {
	ranks.Transport
	liveBuffers map[*byte]bool // the allocated buffers, by the address of their first byte
}

func newAllocatingTransport(transport ranks.Transport) allocatingTransport {
	return allocatingTransport{transport, map[*byte]bool{}}
}

func (a allocatingTransport) AllocateBuffer(size int) ([]byte, func() error, error) {
	buffer := make([]byte, size)
	a.liveBuffers[&buffer[0]] = true
	free := func() error {
		delete(a.liveBuffers, &buffer[0])
		return nil
	}
	return buffer, free, nil
}

func (a allocatingTransport) checkBuffer(data []byte) error {
	if len(data) > 8 && !a.liveBuffers[&data[0]] {
		return fmt.Errorf("a segment of %d bytes is not in a buffer from AllocateBuffer", len(data))
	}
	return nil
}

func (a allocatingTransport) Send(ctx context.Context, to, tag int, data []byte) error {
	return errors.Join(a.checkBuffer(data), a.Transport.Send(ctx, to, tag, data))
}

func (a allocatingTransport) Receive(ctx context.Context, from, tag int, data []byte) error {
	return errors.Join(a.checkBuffer(data), a.Transport.Receive(ctx, from, tag, data))
}

func TestSegmentsUseAndFreeTransportBuffers(t *testing.T) {
	var transports [2]allocatingTransport
	exchangeSegments(t, func(transport ranks.Transport) ranks.Transport {
		transports[transport.Rank()] = newAllocatingTransport(transport)
		return transports[transport.Rank()]
	})
	for rank, transport := range transports {
		if count := len(transport.liveBuffers); count != 0 {
			t.Errorf("Close on rank %d left %d buffers allocated, expected 0", rank, count)
		}
	}
}

// Rank 0 announces a segment of the given size, and exits without sending its data.
func TestCloseKeepsOnlyBufferInFlight(t *testing.T) {
	for size, expected := range map[byte]int{testBufferBytes: 1, 2 * testBufferBytes: 0} {
		synctest.Test(t, func(t *testing.T) {
			fixture.NewFakeNetwork(2, 1).Run(func(fake fixture.FakeTransport) error {
				if fake.Rank() == 0 {
					receiveErr := fake.Receive(t.Context(), 1, requestTag, nil)
					sendErr := fake.Send(t.Context(), 1, segmentTag, []byte{size, 7: 0})
					return errors.Join(receiveErr, sendErr)
				}
				transport := newAllocatingTransport(fake)
				endpoint := fixture.Must(NewReceiver(t.Context(), newTestConfig(transport)))
				synctest.Wait()
				if err := endpoint.Close(); err != nil || len(transport.liveBuffers) != expected {
					t.Errorf("Close after size %d = %v with %d buffers allocated, expected nil and %d",
						size, err, len(transport.liveBuffers), expected)
				}
				return nil
			})
		})
	}
}
