package boundary

import (
	"bytes"
	"context"
	"fmt"
	"sync"
)

// A MemoryStore is a Store on the Go heap, for small strips that are swept one after
// the other. A segment can be opened any number of times. The zero value is empty.
type MemoryStore struct {
	mutex     sync.Mutex
	segments  map[int][]byte // the committed segments, by band
	openCount int
}

// OpenCount returns the number of readers and writers that have not been closed, committed or aborted.
func (s *MemoryStore) OpenCount() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.openCount
}

// Create begins the segment of band.
func (s *MemoryStore) Create(_ context.Context, band int) (SegmentWriter, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.openCount++
	return &memoryWriter{store: s, band: band}, nil
}

// Open returns the segment of band, or an error if it has not been committed.
func (s *MemoryStore) Open(_ context.Context, band int) (SegmentReader, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	data, committed := s.segments[band]
	if !committed {
		return nil, fmt.Errorf("the segment of band %d has not been committed", band)
	}
	s.openCount++
	return &memoryReader{Reader: bytes.NewReader(data), store: s, band: band}, nil
}

func (s *MemoryStore) closeSegment() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.openCount--
}

type memoryWriter struct {
	store *MemoryStore
	band  int
	data  []byte // the bytes written so far; guarded by store.mutex
}

func (w *memoryWriter) WriteAt(data []byte, offset int64) (int, error) {
	w.store.mutex.Lock()
	defer w.store.mutex.Unlock()
	missingBytes := max(0, int(offset)+len(data)-len(w.data))
	w.data = append(w.data, make([]byte, missingBytes)...)
	return copy(w.data[offset:], data), nil
}

func (w *memoryWriter) Commit(size int64) error {
	defer w.store.closeSegment()
	w.store.mutex.Lock()
	defer w.store.mutex.Unlock()
	if w.store.segments == nil {
		w.store.segments = map[int][]byte{}
	}
	w.store.segments[w.band] = w.data[:size]
	return nil
}

func (w *memoryWriter) Abort() { w.store.closeSegment() }

type memoryReader struct {
	*bytes.Reader
	store *MemoryStore
	band  int
}

func (r *memoryReader) Close() error {
	r.store.closeSegment()
	return nil
}

func (r *memoryReader) WrapError(err error) error {
	return fmt.Errorf("segment of band %d: %w", r.band, err)
}
