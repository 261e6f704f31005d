package kernel

import (
	"fmt"

	"conwaycubes/kernel/internal/halo"
)

// Constants of the memory layout.
const (
	// Margin is the halo width: a new cell depends on old cells up to Margin before it along x and y.
	Margin = halo.Width
	// WordCells is the number of cells in a word, excluding its halo bits.
	WordCells = 64 - Margin
	// MaxLanes is the number of words in the widest vector.
	MaxLanes = 8
	// MaxBricks is the maximum length of a pencil: one column halo word contains the halo bits of MaxBricks bricks.
	MaxBricks = 64 / Margin
	// PartialSumWords is the size of the partial sums of one row of one brick.
	PartialSumWords = 7
)

// A TileColumn describes bricks that cover the same x and y: one pencil of bricks along z
// for each of SlabCount consecutive slabs along w. Its fields are sizes, or offsets into the
// words passed to [Kernel.Step].
//
// A brick has one word for each y and one bit for each x. Its first two words and the
// two low bits of each word are its halo: copies of the preceding cells along y and x.
//
//	         bit 0 1 2 . . . . . 63
//	word 0       h h h h h h h h h    the last two rows of the brick above,
//	word 1       h h h h h h h h h    passed through RowHalo
//	word 2       h h # # # # # # #
//	...          h h # # # # # # #
//	Stride-1     h h # # # # # # #
//	             └┬┘
//	              the top two bits of the brick to the left, passed through ColumnHalo
//
// The new cell at (word, bit) is the successor of the old cell at (word-1, bit-1). With
// this time skewing, all x and y neighbors of a cell are in its own brick, and no
// operation crosses vector lanes.
//
// The old cells have one more brick at each end of a pencil, and one more slab at each
// end of the tile column. The new brick (z, w) overwrites the old brick (z-1, w-1).
type TileColumn struct {
	Stride    int // words per brick, at least Margin + max(RowCount, Margin)
	RowCount  int // number of rows to compute, a positive multiple of [Kernel.Lanes]
	SlabCount int // number of slabs to write, at least 1

	// Slab i has min(FirstSlabBricks+i, BrickCount) new bricks. BrickCount is at most MaxBricks.
	BrickCount, FirstSlabBricks int

	// First is the offset of the first brick, old and new. Slab i+1 begins
	// Pitch + i×Stride words after slab i.
	First, Pitch int

	// NonemptySlabs is the number of leading old slabs that may contain active cells. Later
	// slabs are read from ZeroSlab, the offset of BrickCount+2 bricks of zeros.
	NonemptySlabs, ZeroSlab int

	// OnSymmetryPlane means that the pencils begin on a symmetry plane: each slab's
	// first old brick is not read, because it equals the third.
	OnSymmetryPlane bool

	// Is3D means that there is one old slab and one new slab, and PartialSums is unused.
	Is3D bool

	PartialSums int // offset of RowCount × BrickCount × PartialSumWords scratch words

	// ColumnHalo is the offset of one word for each row of each slab, which contains the halo bits
	// of the slab's new bricks, starting at the most significant bit. Step replaces them with the
	// halo bits for the next tile column along x, and clears the remaining bits.
	ColumnHalo int

	// Each new brick loads its row halo from the buffer at RowHalo, and stores its own last
	// two rows there. The buffer has the slabs in reverse order, and slab i has
	// min(FirstSlabBricks+i, RowHaloBricks) entries. RowHaloBricks is from BrickCount to
	// MaxBricks, or 0 to disable the swap.
	RowHalo, RowHaloBricks int
}

// Step advances the tile column c by one cycle. If countCells is true, it returns the number
// of active cells written, excluding halos. It panics if a field of c is out of range or
// an operand is outside words.
//
// The assembly cannot be preempted, so c should cover at most a few million words.
func (k *Kernel) Step(words []uint64, c *TileColumn, countCells bool) int {
	c.checkBounds(len(words), k.lanes)
	var it pencilIterator
	it.column = c
	it.fusesSlabs = k.fusesSlabs
	it.rowHaloEnd = c.RowHalo + c.rowHaloWords(c.SlabCount)
	it.args.Stride = c.Stride
	it.args.RowCount = c.RowCount
	it.args.OnSymmetryPlane = c.OnSymmetryPlane
	it.args.PartialSums = c.PartialSums
	it.args.PartialSumStride = c.BrickCount
	it.args.SwapsRowHalo = c.RowHaloBricks > 0
	if countCells {
		it.countFlag = flagCount
	}
	startSlab := c.SlabCount - 1
	if !c.Is3D && c.NonemptySlabs > c.SlabCount {
		startSlab += 2
	} else if !c.Is3D {
		it.unprimedFlag = flagUnprimed
	}
	it.seekSlab(startSlab)
	// A call through a function value would make every caller's words escape to the heap.
	return k.dispatchPencils(words, &it)
}

// CountBricks returns the total number of bricks in the first slabCount slabs, where
// slab i has min(firstSlabBricks+i, maxBricks) bricks.
func CountBricks(slabCount, firstSlabBricks, maxBricks int) int {
	shorterCount := max(0, min(slabCount, maxBricks-firstSlabBricks))
	return shorterCount*firstSlabBricks + shorterCount*(shorterCount-1)>>1 + (slabCount-shorterCount)*maxBricks
}

// rowHaloWords returns the size of the row halo of the first slabCount slabs.
func (c *TileColumn) rowHaloWords(slabCount int) int {
	return CountBricks(slabCount, c.FirstSlabBricks, c.RowHaloBricks) * Margin
}

func (c *TileColumn) slabBricks(slab int) int { return min(c.BrickCount, c.FirstSlabBricks+slab) }

func (c *TileColumn) slabOffset(slab int) int64 { return slabOffset(slab, c.Pitch, c.Stride) }

// slabOffset returns the distance in words from slab 0 to the slab with that index.
func slabOffset(slab, pitch, stride int) int64 {
	n := int64(slab)
	return n*int64(pitch) + n*(n-1)>>1*int64(stride)
}

// checkBounds panics unless a kernel with laneCount lanes can step c within wordCount words.
func (c *TileColumn) checkBounds(wordCount, laneCount int) {
	checkRange("Stride", c.Stride, 2*Margin, maxStride)
	checkRange("RowCount", c.RowCount, 1, int64(c.Stride-Margin))
	checkRange("SlabCount", c.SlabCount, 1, maxSlabs)
	checkRange("BrickCount", c.BrickCount, 1, MaxBricks)
	checkRange("FirstSlabBricks", c.FirstSlabBricks, 1, maxSlabs)
	checkRange("Pitch", c.Pitch, 0, maxPitch)
	if c.RowHaloBricks != 0 {
		checkRange("RowHaloBricks", c.RowHaloBricks, c.BrickCount, MaxBricks)
	}
	if c.RowCount&(laneCount-1) != 0 {
		panic(fmt.Errorf("kernel: RowCount = %d is not a multiple of %d lanes", c.RowCount, laneCount))
	}
	lastSlab := 0
	if c.Is3D {
		checkRange("SlabCount in 3D", c.SlabCount, 1, 1)
	} else {
		lastSlab = max(c.SlabCount, min(c.SlabCount+2, c.NonemptySlabs)) - 1
		checkRegion("PartialSums", c.PartialSums, int64(c.RowCount)*int64(c.BrickCount*PartialSumWords), wordCount)
	}
	longestPencilWords := (c.slabBricks(c.SlabCount-1) + 2) * c.Stride
	checkRegion("First", c.First, c.slabOffset(lastSlab)+int64(longestPencilWords), wordCount)
	checkRegion("ZeroSlab", c.ZeroSlab, int64((c.BrickCount+2)*c.Stride), wordCount)
	checkRegion("ColumnHalo", c.ColumnHalo, int64(c.SlabCount)*int64(c.RowCount), wordCount)
	checkRegion("RowHalo", c.RowHalo, int64(c.rowHaloWords(c.SlabCount)), wordCount)
}
