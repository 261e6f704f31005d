package cpu

import (
	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// A bandBuffer is the bricks of one band, in the order [column][w][z]. kernel.TileColumn
// has a diagram of a brick. In this package, a column index is relative to the strip.
//
// Storage is skewed along z and w too: in a run of n cycles, layer (z, w) of
// cycle t is in slot (z-t+n, w-t+n). A new layer therefore overwrites the old
// (z-1, w-1), of which it is the last reader, and the update is in place.
//
// A ghost layer is a copy of a canonical layer, for the sums that extend past a symmetry
// plane. Those at z = w+1 and w+2 are in extra slots at the end of each slab.
// Those at w = -1 are in the slots that the new slab 0 overwrites.
type bandBuffer struct {
	config   *config
	kernel   *kernel.Kernel
	symmetry geometry.Symmetry

	words               []uint64 // the sweep's whole arena
	offset              int      // offset of the buffer in the arena
	columnWords, stride int      // the distances between columns, and between bricks

	index      int               // index of the band that is using the buffer
	firstCycle int               // the cycle before which the band and its halos are empty
	extents    []geometry.Extent // the extents of the band, indexed by extentIndex
	in         *boundary.Reader  // the input segment, or nil without a strip on the left
	out        *boundary.Writer  // the output segment, or nil without a strip on the right
}

// brickOffset returns the offset in b.words of layer (z, w) of column at cycle t.
func (b *bandBuffer) brickOffset(t, column, z, w int) int {
	skew := b.config.Domain.Cycles - t
	slot := z + skew
	if !b.symmetry.Is3D {
		slot += int(countSlots(w + skew))
	}
	return b.offset + column*b.columnWords + slot*b.stride
}

// slabPitch returns the distance from a brick of slab w to the brick with the same z in slab w+1, at cycle t.
func (b *bandBuffer) slabPitch(t, w int) int {
	return (w + b.config.Domain.Cycles - t + firstSlabSlots) * b.stride
}

// columnOrigin returns the skewed x and the row of the first cell of column, excluding its halos.
func (b *bandBuffer) columnOrigin(column int) (skewedX, row int) {
	return (b.config.Strip.First + column) * kernel.WordCells, b.index * b.config.bandRows
}

// loadColumn sets column at cycle 0 from start, including its halos.
func (b *bandBuffer) loadColumn(start *pattern.Pattern, column int) {
	brick := b.words[b.brickOffset(0, column, 0, 0):][:b.stride]
	firstHaloRow := b.index*b.config.bandRows - kernel.Margin
	engine.LoadStart(start, &b.config.Domain, b.config.Strip.First+column, firstHaloRow, brick)
}

// countCells returns the number of active cells in bricks, which are of cycle t.
func (b *bandBuffer) countCells(t int, bricks kernel.StridedBricks) int64 {
	return int64(b.kernel.Count(b.words, bricks, b.config.bandRowCount(b.index, t)))
}

// clearColumn zeroes the bricks of tile in column, so that the buffer can be reused.
func (b *bandBuffer) clearColumn(tile geometry.Tile, column int) {
	for w := tile.W0; w < int(tile.WEnd); w++ {
		brickCount := max(0, b.symmetry.ClipZ(int(tile.ZEnd), w)-tile.Z0)
		clear(b.words[b.brickOffset(tile.Cycle, column, tile.Z0, w):][:brickCount*b.stride])
	}
}
