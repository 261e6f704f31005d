package cpu

import (
	"conwaycubes/bitgrid/internal/bitops"
	"conwaycubes/bitgrid/internal/geometry"
)

// Growth is fastest along the axes, so the corners of the light cone stay empty. To skip them, the sweep
// stores for each column of each tile an extent that contains all its nonzero bricks, including halo bits.

// An extentIndex locates the extents of one cycle in a table that has one for each column of each tile.
type extentIndex struct {
	tiles               geometry.BlockGrid
	offset, columnCount int
}

// noTile is the result of tileOffset for a block that has no tile in the cycle.
const noTile = -1

// tileOffset returns the table index of the extent of block's first column.
func (x *extentIndex) tileOffset(block geometry.Block) int {
	if i, exists := x.tiles.Index(block); exists {
		return x.offset + i*x.columnCount
	}
	return noTile
}

// findInputExtent returns an extent that contains every nonzero brick
// of the previous cycle that column of cycle.tile reads.
func (b *bandBuffer) findInputExtent(cycle *taskCycle, column int) (extent geometry.Extent) {
	if column >= cycle.previousColumnCount {
		return extent
	}
	if cycle.previousExtents != noTile {
		extent = b.extents[cycle.previousExtents+column]
	}
	for _, offset := range &cycle.predecessorExtents {
		if offset != noTile {
			extent = b.expandExtent(extent, cycle.tile.InputRegion(b.extents[offset+column]), column)
		}
	}
	return extent
}

// expandExtent returns the smallest extent that contains extent and
// every nonzero brick of tile in column, including halo bits.
func (b *bandBuffer) expandExtent(extent geometry.Extent, tile geometry.Tile, column int) geometry.Extent {
	return b.scanExtent(extent, tile, b.stride, func(w int) int {
		return b.brickOffset(tile.Cycle, column, tile.Z0, w)
	})
}

// scanExtent is expandExtent for layers of layerWords each, where slab w begins at slabOffset(w).
// It reads only the layers outside extent, in descending order of z and w.
func (b *bandBuffer) scanExtent(
	extent geometry.Extent, tile geometry.Tile, layerWords int, slabOffset func(w int) int,
) geometry.Extent {
	if int(tile.ZEnd) <= tile.Z0 {
		return extent
	}
	// The cells of the highest slab are nearest to z = 0, and those of the lowest slab extend furthest.
	for w := int(tile.WEnd) - 1; w >= max(tile.W0, int(extent.WEnd)); w-- {
		if bitops.AnyNonzero(b.words[slabOffset(w):][:(b.symmetry.ClipZ(int(tile.ZEnd), w)-tile.Z0)*layerWords]) {
			extent.WEnd = int32(w + 1)
		}
	}
	// The slabs that the diagonal clips grow with w, so they are scanned last, in descending order.
	diagonalEnd := tile.W0
	if !b.symmetry.Is3D {
		diagonalEnd = max(tile.W0, min(int(tile.ZEnd)-1, int(tile.WEnd), int(extent.WEnd)))
	}
	expandAlongZ := func(w int) {
		slab := b.words[slabOffset(w):]
		for z := b.symmetry.ClipZ(int(tile.ZEnd), w) - 1; z >= max(tile.Z0, int(extent.ZEnd)); z-- {
			if bitops.AnyNonzero(slab[(z-tile.Z0)*layerWords:][:layerWords]) {
				extent.ZEnd = int32(z + 1)
			}
		}
	}
	for w := diagonalEnd; w < int(min(tile.WEnd, extent.WEnd)) && extent.ZEnd < tile.ZEnd; w++ {
		expandAlongZ(w)
	}
	for w := diagonalEnd - 1; w >= max(tile.W0, int(extent.ZEnd)); w-- {
		expandAlongZ(w)
	}
	return extent
}
