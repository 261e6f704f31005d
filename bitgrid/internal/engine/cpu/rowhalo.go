package cpu

import (
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// A rowHaloStore holds the data that one band passes to the next: its last two rows at
// every cycle. It is nearly all of a long run's memory. The order is
// [column][cycle][tile][w][z][row], with w descending as in the kernel.
type rowHaloStore struct {
	config        *config
	columnOffsets []int             // arena offset of the row halos of each column
	extents       []geometry.Extent // the extents of the row halos, indexed by extentIndex
}

// newRowHaloStore returns a store that begins at offset in the arena.
func newRowHaloStore(c *config, offset int, extents []geometry.Extent) rowHaloStore {
	if !c.storesRowHalo(1) {
		return rowHaloStore{config: c}
	}
	s := rowHaloStore{
		config:        c,
		columnOffsets: make([]int, c.Strip.ColumnCount()),
		extents:       extents,
	}
	for i := range s.columnOffsets {
		precedingColumns := geometry.Strip{First: c.Strip.First, End: c.Strip.First + i}
		s.columnOffsets[i] = offset + int(c.rowHaloWords(precedingColumns))
	}
	return s
}

// A rowHaloTile is the row halos of one column of a whole tile. It is zero for a cycle that stores none.
type rowHaloTile struct {
	offset, end                 int // the range of the row halos in the arena
	w0                          int // the tile's lowest slab
	firstSlabBricks, brickCount int // the pencil lengths, as in kernel.TileColumn
}

// locateTile sets result to the row halos of tile in column. Tiles are ordered by w, and then by z.
func (s *rowHaloStore) locateTile(result *rowHaloTile, tile geometry.Tile, column int) {
	c := s.config
	symmetry := c.Domain.Symmetry
	precedingLayerCount := int(symmetry.CountLayersBelow(tile.Cycle, tile.W0)) + tile.SlabCount()*tile.Z0
	cycleOffset := s.columnOffsets[column] + int(c.rowHaloOffset(c.Strip.First+column, tile.Cycle))
	offset := cycleOffset + precedingLayerCount*kernel.Margin
	result.offset = offset
	result.end = offset + countLayersInTile(symmetry, tile)*kernel.Margin
	result.w0 = tile.W0
	result.firstSlabBricks = symmetry.ClipZ(int(tile.ZEnd), tile.W0) - tile.Z0
	result.brickCount = int(tile.ZEnd) - tile.Z0
}

// slabOffset returns the arena offset of the row halos of slab w.
func (t *rowHaloTile) slabOffset(w int) int {
	return t.end - kernel.CountBricks(w+1-t.w0, t.firstSlabBricks, t.brickCount)*kernel.Margin
}

// countLayersInTile returns the number of canonical layers in tile.
func countLayersInTile(symmetry geometry.Symmetry, tile geometry.Tile) int {
	firstSlabBricks := symmetry.ClipZ(int(tile.ZEnd), tile.W0) - tile.Z0
	return kernel.CountBricks(tile.SlabCount(), firstSlabBricks, int(tile.ZEnd)-tile.Z0)
}
