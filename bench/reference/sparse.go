// Package reference contains the naive solvers that the engine is compared with.
// They are simple enough to verify by inspection: they use no symmetry or bit
// packing, and import nothing from the engine.
package reference

import (
	"fmt"
	"image"
	"iter"
	"maps"
)

// MaxDims is the number of coordinates of a Cell.
const MaxDims = 6

// A Cell is x, y, z, w and two further coordinates. Unused coordinates are 0.
type Cell [MaxDims]int32

// Sparse is a solver that stores the set of active cells, and counts neighbors in a map.
type Sparse struct {
	active  map[Cell]struct{}
	offsets []Cell // the offsets from a cell to each of its neighbors
}

// NewSparse returns a solver for dims dimensions, from 2 to MaxDims, whose active cells are start.
func NewSparse(start []image.Point, dims int) (*Sparse, error) {
	if dims < 2 || dims > MaxDims {
		return nil, fmt.Errorf("the sparse reference supports 2 to %d dimensions, not %d", MaxDims, dims)
	}
	offsets := []Cell{{}}
	for axis := range dims {
		for _, offset := range offsets {
			below, above := offset, offset
			below[axis], above[axis] = -1, 1
			offsets = append(offsets, below, above)
		}
	}
	s := &Sparse{active: map[Cell]struct{}{}, offsets: offsets[1:]}
	for _, p := range start {
		s.active[Cell{int32(p.X), int32(p.Y)}] = struct{}{}
	}
	return s, nil
}

// Step runs one cycle.
func (s *Sparse) Step() {
	neighborCounts := map[Cell]int{}
	for cell := range s.active {
		for _, neighbor := range s.offsets {
			for axis := range neighbor {
				neighbor[axis] += cell[axis]
			}
			neighborCounts[neighbor]++
		}
	}
	next := map[Cell]struct{}{}
	for cell, count := range neighborCounts {
		if count == 3 || count == 2 && s.Active(cell) {
			next[cell] = struct{}{}
		}
	}
	s.active = next
}

// Active reports whether c is active.
func (s *Sparse) Active(c Cell) bool {
	_, ok := s.active[c]
	return ok
}

// Population returns the number of active cells.
func (s *Sparse) Population() int64 { return int64(len(s.active)) }

// Cells yields the active cells in unspecified order.
func (s *Sparse) Cells() iter.Seq[Cell] { return maps.Keys(s.active) }
