package geometry

// An Extent is the layers with z < ZEnd and w < WEnd. The zero Extent is empty.
type Extent struct{ ZEnd, WEnd int32 }

// NewExtent returns the layers with z < zEnd and w < wEnd.
func NewExtent(zEnd, wEnd int) Extent { return Extent{int32(zEnd), int32(wEnd)} }

// Empty reports whether e has no slabs.
func (e Extent) Empty() bool { return e.WEnd == 0 }

// Union returns the smallest extent that contains e and other.
func (e Extent) Union(other Extent) Extent {
	return Extent{max(e.ZEnd, other.ZEnd), max(e.WEnd, other.WEnd)}
}

// Dilate returns the extent that the cells in e can reach in one cycle.
func (e Extent) Dilate() Extent {
	if e.Empty() {
		return e
	}
	return Extent{e.ZEnd + 1, e.WEnd + 1}
}

// A Tile is the canonical layers with Z0 ≤ z < ZEnd and W0 ≤ w < WEnd, at one cycle.
type Tile struct {
	// Extent is embedded because the compiler keeps a struct in registers only if it has at most four fields.
	Cycle, Z0, W0 int
	Extent
}

// SlabCount returns the size of t along w.
func (t Tile) SlabCount() int { return max(int(t.WEnd)-t.W0, 0) }

// Intersect returns the layers of t that are in e.
func (t Tile) Intersect(e Extent) Tile {
	t.ZEnd, t.WEnd = min(t.ZEnd, e.ZEnd), min(t.WEnd, e.WEnd)
	return t
}

// InputRegion returns the layers of the previous cycle that are in extent, from z = t.Z0-1 and w = t.W0-1 on.
func (t Tile) InputRegion(extent Extent) Tile {
	return Tile{t.Cycle - 1, max(t.Z0-1, 0), max(t.W0-1, 0), extent}
}

// A Block is a sequence of tiles, one for each cycle. At cycle t, a block of a Tiling has the layers with
//
//	IndexW·TileSlabs ≤ w+t < (IndexW+1)·TileSlabs   and   IndexZ·TileBricks ≤ z+t < (IndexZ+1)·TileBricks.
//
// This time skewing makes a tile depend only on its own block and on that block's three predecessors.
type Block struct{ IndexW, IndexZ int }

// Predecessors returns the other blocks whose layers b reads. Their indexes may be -1.
func (b Block) Predecessors() [3]Block { return b.neighbors(-1) }

// Successors returns the blocks that have b as a predecessor.
func (b Block) Successors() [3]Block { return b.neighbors(1) }

func (b Block) neighbors(step int) [3]Block {
	return [3]Block{{b.IndexW, b.IndexZ + step}, {b.IndexW + step, b.IndexZ}, {b.IndexW + step, b.IndexZ + step}}
}

// A Tiling partitions the canonical layers of each cycle into tiles.
type Tiling struct {
	Symmetry Symmetry
	// TileBricks is the size of a tile along z, at least 2.
	// It exceeds kernel.MaxBricks only if no slab of the run is longer than that.
	TileBricks int
	// TileSlabs is the size of a tile along w, at least 2. In 3D it exceeds the number of cycles.
	TileSlabs int
}

// ComputeSingleBlockTileSize returns a tile size for which a run of cycleCount cycles
// has no tile border along that axis.
func ComputeSingleBlockTileSize(cycleCount int) int { return 2*cycleCount + 2 }

// IsSingleBlock reports whether all tiles of the cycles 0..lastCycle belong to block (0, 0).
func (g *Tiling) IsSingleBlock(lastCycle int) bool {
	return g.TileBricks > 2*lastCycle && g.TileSlabs >= lastCycle+g.Symmetry.SlabCount(lastCycle)
}

// Tile returns the tile of block at cycle t.
func (g *Tiling) Tile(block Block, t int) Tile {
	w, z := block.IndexW*g.TileSlabs-t, block.IndexZ*g.TileBricks-t
	wEnd := min(w+g.TileSlabs, g.Symmetry.SlabCount(t))
	zEnd := g.Symmetry.ClipZ(min(z+g.TileBricks, t+1), wEnd-1)
	z0, w0 := max(z, 0), max(w, 0)
	if !g.Symmetry.Is3D {
		w0 = max(w0, z0)
	}
	return Tile{t, z0, w0, NewExtent(zEnd, wEnd)}
}

// CycleRange returns the cycles in which the tile of block is not empty. If there are none, first > last.
func (g *Tiling) CycleRange(block Block) (first, last int) {
	w, z := block.IndexW*g.TileSlabs, block.IndexZ*g.TileBricks
	if g.Symmetry.Is3D && block.IndexW > 0 || !g.Symmetry.Is3D && z >= w+g.TileSlabs {
		return 0, -1
	}
	return CeilDiv(max(w, z), 2), min(w+g.TileSlabs, z+g.TileBricks) - 1
}

// A BlockGrid is a rectangle of blocks.
type BlockGrid struct {
	First          Block
	CountW, CountZ int
}

// Grid returns a rectangle that contains every block with a tile in the cycles first..last.
func (g *Tiling) Grid(first, last int) BlockGrid {
	if g.IsSingleBlock(last) {
		return BlockGrid{CountW: 1, CountZ: 1} // avoids the divisions in a small run
	}
	firstBlock := Block{first / g.TileSlabs, first / g.TileBricks}
	return BlockGrid{
		First:  firstBlock,
		CountW: (last+g.Symmetry.SlabCount(last)-1)/g.TileSlabs - firstBlock.IndexW + 1,
		CountZ: 2*last/g.TileBricks - firstBlock.IndexZ + 1,
	}
}

// MaxTileCount returns an upper bound on the sum of Grid(t, t).Size() over t = first..last.
func (g *Tiling) MaxTileCount(first, last int) float64 {
	if g.IsSingleBlock(last) {
		return float64(last + 1 - first)
	}
	countW := Quadratic{2, 1 / float64(g.TileSlabs), 0}
	countZ := Quadratic{2, 1 / float64(g.TileBricks), 0}
	if g.Symmetry.Is3D {
		countW = Quadratic{1, 0, 0}
	}
	return sumProducts(countW, countZ, last) - sumProducts(countW, countZ, first-1)
}

// MaxPencilCount returns an upper bound on the sum of SlabCount over all tiles of the cycles first..last.
func (g *Tiling) MaxPencilCount(first, last int) float64 {
	if g.Symmetry.Is3D {
		return g.MaxTileCount(first, last)
	}
	// A slab of k layers has at most (k-1)/TileBricks + 2 pencils, and the mean of k-1 is t/2.
	slabCount := Quadratic{1, 1, 0}
	pencilsPerSlab := Quadratic{2, 0.5 / float64(g.TileBricks), 0}
	return sumProducts(slabCount, pencilsPerSlab, last) - sumProducts(slabCount, pencilsPerSlab, first-1)
}

// Size returns the number of blocks in g.
func (g *BlockGrid) Size() int { return g.CountW * g.CountZ }

// Index returns the row-major index of block, and whether g contains it.
func (g *BlockGrid) Index(block Block) (int, bool) {
	w, z := block.IndexW-g.First.IndexW, block.IndexZ-g.First.IndexZ
	return w*g.CountZ + z, uint(w) < uint(g.CountW) && uint(z) < uint(g.CountZ)
}

// Block is the inverse of Index.
func (g *BlockGrid) Block(index int) Block {
	return Block{g.First.IndexW + index/g.CountZ, g.First.IndexZ + index%g.CountZ}
}
