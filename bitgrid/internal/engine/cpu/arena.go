package cpu

import (
	"math"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// arenaOffsets are the word offsets of the regions in a sweep's arena. In order, the regions are:
//
//	a slab of zeros, which the kernel reads in place of empty slabs
//	one table of extents for each band buffer, and one for the row halos
//	the band buffers
//	the row halos, column by column
//	for each worker, its partial sums and then its column halos
//	with several column groups, the column halos of each block of each band in flight
//
// The last two regions are written before they are read, so they need not be
// zeroed. Each region's size saturates at maxAddressableWords.
type arenaOffsets struct {
	extents, buffers, rowHalos, workers, columnHalos, end int64

	workerWords, partialSumWords int64
	columnHaloWords              int64 // size of the column halos of one task
	extentTableWords             int64 // size of one table of extents, with one word for each extent
	bufferWords                  int64 // size of one band buffer
	columnWords                  int64 // distance between columns, or 0 if reusesColumnBuffer
}

const (
	zeroSlabOffset      = 0
	maxAddressableWords = engine.MaxAddressableBytes / 8
)

func (c *config) computeOffsets() (a arenaOffsets) {
	n := c.Domain.Cycles
	columnCount := c.Strip.ColumnCount()
	maxPencilBricks := min(c.tiling.TileBricks, n+1)
	if !c.Domain.Symmetry.Is3D {
		a.partialSumWords = int64(maxPencilBricks * c.bandRows * kernel.PartialSumWords)
	}
	maxTaskCycles := min(c.cyclesPerTask, n+1)
	maxTileSlabs := min(c.tiling.TileSlabs, c.Domain.Symmetry.SlabCount(n))
	a.columnHaloWords = alignToCacheLine(int64(maxTaskCycles * maxTileSlabs * c.bandRows))
	a.workerWords = c.addPadding(a.partialSumWords + a.columnHaloWords)
	maxTileCount := c.tiling.MaxTileCount(c.Domain.FirstCycleOfColumn(c.Strip.First), n)
	a.extentTableWords = alignToCacheLine(saturatingMul(int64(min(maxTileCount+1, maxAddressableWords)), columnCount))
	a.columnWords = saturatingMul(c.columnSlotCount(), c.stride())
	a.bufferWords = saturatingMul(a.columnWords, columnCount)
	if c.reusesColumnBuffer() {
		a.bufferWords = c.addPadding(a.columnWords)
		a.columnWords = 0
	}

	a.extents = zeroSlabOffset + c.addPadding(int64((maxPencilBricks+2)*c.stride()))
	a.buffers = a.extents + saturatingMul(a.extentTableWords, c.bufferCount()+1)
	a.rowHalos = a.buffers + saturatingMul(a.bufferWords, c.bufferCount())
	a.workers = c.addPadding(a.rowHalos + c.rowHaloWords(c.Strip))
	a.columnHalos = a.workers + saturatingMul(a.workerWords, c.workerCount)
	a.end = a.columnHalos
	if c.columnGroupCount > 1 {
		blocks := c.tiling.Grid(0, n)
		wordsPerBand := saturatingMul(saturatingMul(a.columnHaloWords, blocks.CountW), blocks.CountZ)
		a.end += saturatingMul(wordsPerBand, c.bandsInFlight)
	}
	return a
}

// saturatingMul returns min(words*count, maxAddressableWords).
func saturatingMul(words int64, count int) int64 {
	if float64(words)*float64(count) >= maxAddressableWords {
		return maxAddressableWords
	}
	return words * int64(count)
}

// addPadding rounds words up to whole cache lines. With several workers it also adds a gap, because
// hardware prefetching past the end of one worker's region would cause false sharing with the next.
func (c *config) addPadding(words int64) int64 {
	const gapWords = 1024
	if c.workerCount > 1 {
		words += gapWords
	}
	return alignToCacheLine(words)
}

func alignToCacheLine(words int64) int64 {
	const cacheLineWords = 8
	return (words + cacheLineWords - 1) &^ (cacheLineWords - 1)
}

// firstSlabSlots is the number of brick slots in the lowest slab of a band buffer, and each later slab
// has one more. They are for one canonical layer, the two ghost layers past the diagonal, and one
// brick that a fused pass over two slabs reads and discards.
const firstSlabSlots = 4

// countSlots returns the number of brick slots in the lowest slabCount slabs of one column.
func countSlots(slabCount int) int64 {
	n := int64(slabCount)
	return n*(n-1)>>1 + firstSlabSlots*n
}

func (c *config) columnSlotCount() int64 {
	if c.Domain.Symmetry.Is3D {
		return int64(c.Domain.Cycles + firstSlabSlots)
	}
	return countSlots(c.Domain.Cycles + 1)
}

// storesRowHalo reports whether a band stores row halos of cycle t for the next band.
// That band loads cycle 0 from the start, and no cycle reads the halos of the last.
func (c *config) storesRowHalo(t int) bool {
	return 0 < t && t < c.Domain.Cycles && c.Domain.RowCount(c.Domain.Cycles) > c.bandRows
}

// rowHaloWords returns the size of the row halos of columns, in constant time.
func (c *config) rowHaloWords(columns geometry.Strip) int64 {
	switch {
	case !c.storesRowHalo(1):
		return 0
	case c.isBox:
		return saturatingMul(c.Domain.Symmetry.LayerCount(c.Domain.Cycles)*kernel.Margin, columns.ColumnCount())
	}
	columnWords := func(column int) int64 { return c.rowHaloOffset(column, c.Domain.Cycles) }
	if saturatingMul(columnWords(columns.First), columns.ColumnCount()) == maxAddressableWords {
		return maxAddressableWords
	}
	// The columns that exist at cycle 1 have equal sizes. From there on, a column's
	// first cycle is linear in its index, so its size is a cubic polynomial.
	firstLateColumn := min(max(columns.First, geometry.CeilDiv(c.Domain.Width+2, kernel.WordCells)), columns.End)
	return int64(firstLateColumn-columns.First)*columnWords(0) + sumCubic(columnWords, firstLateColumn, columns.End)
}

// sumCubic returns the sum of the cubic polynomial f over first ≤ i < end, from its forward differences.
func sumCubic(f func(int) int64, first, end int) (sum int64) {
	differences := [4]int64{f(first), f(first + 1), f(first + 2), f(first + 3)}
	termCount := int64(end - first)
	binomial := int64(1)
	for order := range int64(len(differences)) {
		binomial = binomial * (termCount - order) / (order + 1)
		sum += binomial * differences[0]
		for i := range len(differences) - 1 {
			differences[i] = differences[i+1] - differences[i]
		}
	}
	return sum
}

// rowHaloOffset returns the offset of cycle t within the row halos of column, which is not relative
// to the strip. In a box all cycles use the same words, and the last band leaves them zero.
func (c *config) rowHaloOffset(column, t int) int64 {
	if c.isBox {
		return 0
	}
	symmetry := c.Domain.Symmetry
	firstCycle := max(1, c.Domain.FirstCycleOfColumn(column))
	return (symmetry.CountLayersBeforeCycle(t) - symmetry.CountLayersBeforeCycle(firstCycle)) * kernel.Margin
}

// hostBytes returns the memory that the sweep adds to its process,
// or math.MaxUint64 from engine.MaxAddressableBytes on.
func (c *config) hostBytes() uint64 {
	if c.Domain.Cycles >= engine.MaxPlannableCycles {
		return math.MaxUint64
	}
	// The sizes of the sweep's objects on the Go heap.
	const (
		blockBytes  = 16
		cycleBytes  = 64
		columnBytes = 8
		bandBytes   = 128
		workerBytes = 32 << 10
	)
	blocks := c.tiling.Grid(0, c.Domain.Cycles)
	arenaBytes := 8 * float64(c.computeOffsets().end)
	schedulerBytes := float64(c.bandsInFlight) * float64(blocks.CountW) * float64(blocks.CountZ) * blockBytes
	sweepBytes := (c.Domain.Cycles+1)*cycleBytes +
		c.bufferCount()*bandBytes +
		c.Strip.ColumnCount()*columnBytes +
		(c.workerCount-1)*workerBytes
	total := engine.SaturateBytes(arenaBytes + schedulerBytes + float64(sweepBytes))
	return engine.AddBytes(total, c.BoundaryBytes(c.bandsInFlight, c.workerCount))
}
