package exchange

import (
	"bytes"
	"fmt"

	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/ranks"
)

// A segmentBuffer holds one segment. It implements boundary.SegmentWriter and boundary.SegmentReader.
type segmentBuffer struct {
	endpoint *Endpoint
	data     []byte
	free     func() error // the function that releases data
	size     int64        // the length of the segment at the start of data
	inFlight bool         // the transport may access data
}

// newSegmentBuffer allocates at least capacity bytes, from endpoint's transport if that is a ranks.BufferAllocator.
func newSegmentBuffer(endpoint *Endpoint, capacity int) (*segmentBuffer, error) {
	wordCount := capacity/8 + 1
	if allocator, ok := endpoint.transport.(ranks.BufferAllocator); ok {
		data, free, err := allocator.AllocateBuffer(8 * wordCount)
		return &segmentBuffer{endpoint: endpoint, data: data, free: free}, err
	}
	arena, err := memory.Allocate(wordCount, 0)
	return &segmentBuffer{endpoint: endpoint, data: arena.Bytes(), free: arena.Free}, err
}

// transferData calls transfer with the segment's bytes, and sends b to queue if it succeeds.
func (b *segmentBuffer) transferData(queue chan<- *segmentBuffer, transfer func([]byte) error) error {
	b.inFlight = true
	if err := transfer(b.data[:b.size]); err != nil {
		return err
	}
	b.inFlight = false
	queue <- b
	return nil
}

func (b *segmentBuffer) WriteAt(data []byte, offset int64) (int, error) {
	if offset+int64(len(data)) > int64(len(b.data)) {
		return 0, fmt.Errorf("a write of %d bytes at offset %d exceeds the segment buffer of %d bytes",
			len(data), offset, len(b.data))
	}
	return copy(b.data[offset:], data), nil
}

func (b *segmentBuffer) Commit(size int64) error {
	b.size = size
	b.endpoint.fullBuffers <- b
	return nil
}

func (b *segmentBuffer) Abort() { b.endpoint.emptyBuffers <- b }

func (b *segmentBuffer) ReadAt(data []byte, offset int64) (int, error) {
	return bytes.NewReader(b.data[:b.size]).ReadAt(data, offset)
}

func (b *segmentBuffer) Size() int64 { return b.size }

func (b *segmentBuffer) Close() error {
	b.endpoint.emptyBuffers <- b
	return nil
}

func (b *segmentBuffer) WrapError(err error) error {
	return fmt.Errorf("invalid segment from rank %d: %w", b.endpoint.peer, err)
}
