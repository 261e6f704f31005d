package engine

import (
	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/geometry"
)

// A StripSpec is what all engines and ranks must agree on about one strip.
type StripSpec struct {
	Domain  geometry.Domain
	Strip   geometry.Strip
	In, Out BoundaryKind // the boundaries on the left and on the right

	// Sizes are exact if the strip has a boundary. Otherwise they are
	// overrides that the engine may round, and it chooses the fields that are zero.
	Sizes boundary.Sizes
}

// A BoundaryKind is the way in which a boundary is stored or transferred.
type BoundaryKind int

// The kinds of boundary.
const (
	NoBoundary BoundaryKind = iota
	FileBoundary
	MessageBoundary
)

// HasBoundary reports whether the strip has a neighboring strip.
func (s *StripSpec) HasBoundary() bool { return s.In != NoBoundary || s.Out != NoBoundary }

// Format returns the format of the boundary to the left of column.
func (s *StripSpec) Format(column int) boundary.Format {
	return boundary.Format{Domain: s.Domain, Sizes: s.Sizes, Column: column}
}

// ColumnCount returns the number of the strip's columns that exist at cycle t.
func (s *StripSpec) ColumnCount(t int) int {
	return max(0, min(s.Domain.ColumnCount(t), s.Strip.End)-s.Strip.First)
}

// CycleWords returns the unit of progress: the number of words in the strip's light cone at cycle t.
func (s *StripSpec) CycleWords(t int) int64 {
	return s.Domain.Symmetry.LayerCount(t) * int64(s.ColumnCount(t)) * int64(s.Domain.RowCount(t))
}

// TotalWords returns the sum of CycleWords over all cycles.
func (s *StripSpec) TotalWords() (total float64) {
	for t := range s.Domain.Cycles + 1 {
		total += float64(s.CycleWords(t))
	}
	return total
}

// BandCount returns the number of bands. Sizes must be exact.
func (s *StripSpec) BandCount() int { return new(s.Format(0)).BandCount() }

// SegmentsInFlight returns the number of buffers at each end of a MessageBoundary:
// one for each band in flight, and one for the segment being transferred.
func (s *StripSpec) SegmentsInFlight(bandsInFlight int) int {
	return min(bandsInFlight+1, s.BandCount())
}

// BoundaryBytes returns the host memory of the indexes, codecs and message buffers of the strip's
// boundaries, or math.MaxUint64 from MaxAddressableBytes on. It excludes the records' decoded words.
func (s *StripSpec) BoundaryBytes(bandsInFlight, codecCount int) uint64 {
	if !s.HasBoundary() {
		return 0
	}
	in := s.Format(s.Strip.First)
	out := s.Format(s.Strip.End)
	transferBytes := func(kind BoundaryKind, format *boundary.Format) (total float64) {
		if kind != NoBoundary {
			total = float64(bandsInFlight) * format.IndexBytes()
		}
		if kind == MessageBoundary {
			total += float64(s.SegmentsInFlight(bandsInFlight)) * format.MaxSegmentBytes()
		}
		return total
	}
	return SaturateBytes(float64(codecCount)*in.CodecBytes() + transferBytes(s.In, &in) + transferBytes(s.Out, &out))
}

// A Round is the adjacent strips that are swept concurrently, indexed by rank. Boundaries
// within a round are messages, and boundaries between rounds are files.
type Round []StripSpec

// Columns returns the union of the round's strips.
func (r Round) Columns() geometry.Strip {
	return geometry.Strip{First: r[0].Strip.First, End: r[len(r)-1].Strip.End}
}
