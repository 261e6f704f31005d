// Package boundary defines the data that one strip passes to the next, and its
// stored format. It is independent of the engine and of the medium.
//
// A boundary has one segment for each band, and a segment has the records that
// [Format] lists. Engines write and read records in any order, so an index finds
// them by key. A [Store] holds the segments, as files, messages or byte slices.
// docs/work-dir.md specifies the format.
package boundary

import (
	"context"
	"io"
)

// A Store holds the segments of one boundary. The strip on the left creates
// them and the strip on the right opens them, both in the order of the bands.
type Store interface {
	// Create blocks until the store has capacity for the segment of band.
	Create(ctx context.Context, band int) (SegmentWriter, error)
	// Open blocks until the segment of band is available.
	Open(ctx context.Context, band int) (SegmentReader, error)
}

// A SegmentWriter is a segment being written. Exactly one of Commit and Abort must be called.
type SegmentWriter interface {
	io.WriterAt
	// Commit publishes the first size bytes. It may return before they are durable or delivered.
	Commit(size int64) error
	Abort()
}

// A SegmentReader is a segment being read.
type SegmentReader interface {
	io.ReaderAt
	io.Closer
	Size() int64
	// WrapError adds the segment's name and a recovery hint to err.
	WrapError(err error) error
}

// A RunID distinguishes the segments of one run from those of any other.
type RunID [16]byte

// A Boundary is the halo cells to the left of Format.Column, and the store that holds them.
type Boundary struct {
	Store  Store
	Run    RunID
	Format Format
	// Compressed makes writers encode records in about a quarter of their size. Readers accept either form.
	Compressed bool
}
