package engine

import (
	"image"
	"iter"
	"math/bits"

	"conwaycubes/bitgrid/internal/bitops"
	"conwaycubes/bitgrid/internal/geometry"
)

// A Tap requests the cells of some canonical layers in the cycles First..Last.
type Tap struct {
	First, Last int
	Layers      geometry.Tile // its Cycle is ignored

	// Receive gets every active cell exactly once. Empty regions may be omitted. It may be called concurrently.
	Receive func(Patch) error
}

// A Patch is the layers Z0 ≤ z < ZEnd of slab W, within one column of one band.
// It refers to the engine's memory, and is valid only during the call that receives it.
type Patch struct {
	Cycle, W, Z0, ZEnd int

	Origin     image.Point // the start's x and y of the first cell
	Transposed bool        // the bits of a word run along the start's y

	// Row r of layer z is Data[(z-Z0)*Stride+r], for r < RowCount.
	// The geometry.HaloWidth lowest bits of a word belong to the previous column.
	Data             []uint64
	Stride, RowCount int

	// ZeroHalo guarantees that those halo bits are zero, which saves a copy for callers that count bits.
	ZeroHalo bool
}

// Rows returns the word of each row of layer z, including its halo bits.
func (p *Patch) Rows(z int) []uint64 { return p.Data[(z-p.Z0)*p.Stride:][:p.RowCount] }

// Empty reports whether the patch has no active cell.
func (p *Patch) Empty() bool {
	for z := p.Z0; z < p.ZEnd; z++ {
		if bitops.Or(p.Rows(z))>>geometry.HaloWidth != 0 {
			return false
		}
	}
	return true
}

// Words yields the active cells of layer z in the start's coordinates:
// bit i of a word is the cell at (point.X+i, point.Y).
func (p *Patch) Words(z int) iter.Seq2[image.Point, uint64] {
	return func(yield func(image.Point, uint64) bool) {
		for row, word := range p.Rows(z) {
			word >>= geometry.HaloWidth
			if word != 0 && !p.Transposed && !yield(p.Origin.Add(image.Pt(0, row)), word) {
				return
			}
			for ; word != 0 && p.Transposed; word &= word - 1 {
				if !yield(p.Origin.Add(image.Pt(row, bits.TrailingZeros64(word))), 1) {
					return
				}
			}
		}
	}
}
