package render

import (
	"image"
	"iter"
	"math/bits"
	"slices"
	"sync"

	"conwaycubes/bitgrid"
	"conwaycubes/kernel"
)

// A projection counts, for each cycle and each x and y, the active cells in all selected layers.
type projection struct {
	grids []countGrid // by cycle, up to the one at which the start reaches a steady state
}

// A countGrid is one cycle of a projection.
type countGrid struct {
	lightCone image.Rectangle

	mutex  sync.Mutex    // guards the fields below during the run
	counts []uint32      // row-major over lightCone
	patch  bitgrid.Patch // the current one; a local variable would be allocated for every patch
}

// computeProjectionBytes returns the memory that newProjection allocates for the same arguments.
func computeProjectionBytes(startBounds image.Rectangle, cycleCount int) (totalBytes float64) {
	const countBytes = 4
	for cycle := range cycleCount + 1 {
		size := startBounds.Inset(-cycle).Size()
		totalBytes += countBytes * float64(size.X) * float64(size.Y)
	}
	return totalBytes
}

// newProjection returns zero counts for the cycles 0 to cycleCount of a start with startBounds.
func newProjection(startBounds image.Rectangle, cycleCount int) *projection {
	p := &projection{make([]countGrid, cycleCount+1)}
	for cycle := range p.grids {
		lightCone := startBounds.Inset(-cycle)
		p.grids[cycle] = countGrid{lightCone: lightCone, counts: make([]uint32, lightCone.Dx()*lightCone.Dy())}
	}
	return p
}

// findGrid returns the counts of cycle. The last grid also represents all later cycles.
func (p *projection) findGrid(cycle int) *countGrid { return &p.grids[min(cycle, len(p.grids)-1)] }

// maxBatchLayers is the number of layers that addLayers takes at once. It must not overflow a counter of 8 bits.
const maxBatchLayers = 64

func (p *projection) receivePatch(patch bitgrid.Patch) error {
	grid := &p.grids[patch.Cycle]
	grid.mutex.Lock()
	defer grid.mutex.Unlock()
	grid.patch = patch
	grid.addPatch(&grid.patch)
	return nil
}

// addPatch adds the selected layers of patch, in batches of layers that have the same number of selected mirror images.
func (g *countGrid) addPatch(patch *bitgrid.Patch) {
	var buffer [maxBatchLayers][]uint64
	for z := patch.Z.Min; z <= patch.Z.Max; {
		imageCount := countImages(patch, z)
		batch := buffer[:0]
		for ; z <= patch.Z.Max && len(batch) < maxBatchLayers && countImages(patch, z) == imageCount; z++ {
			batch = append(batch, patch.Rows(z))
		}
		if imageCount > 0 {
			g.addLayers(patch, batch, uint32(imageCount))
		}
	}
}

// addLayers adds imageCount to the count of each active cell in layers, which are results of patch.Rows.
func (g *countGrid) addLayers(patch *bitgrid.Patch, layers [][]uint64, imageCount uint32) {
	for row := range layers[0] {
		sums, union := sumBitPositions(layers, row)
		firstIndex := g.computeIndex(patch.Locate(row, kernel.Margin))
		bitStride := g.computeIndex(patch.Locate(row, kernel.Margin+1)) - firstIndex
		for ; union != 0; union &= union - 1 {
			bit := bits.TrailingZeros64(union)
			g.counts[firstIndex+bit*bitStride] += imageCount * uint32(uint8(sums[bit&7]>>(bit&56)))
		}
	}
}

// sumBitPositions counts the layers in which each cell of row is active, with eight counters per word:
// byte j of sums[i] is the count of cell 8j+i. union has a bit for each cell whose count is nonzero.
func sumBitPositions(layers [][]uint64, row int) (sums [8]uint64, union uint64) {
	var s0, s1, s2, s3, s4, s5, s6, s7 uint64 // the compiler does not keep an array in registers
	for _, rows := range layers {
		word := rows[row] >> kernel.Margin
		union |= word
		s0 += word & lowBitOfEachByte
		s1 += word >> 1 & lowBitOfEachByte
		s2 += word >> 2 & lowBitOfEachByte
		s3 += word >> 3 & lowBitOfEachByte
		s4 += word >> 4 & lowBitOfEachByte
		s5 += word >> 5 & lowBitOfEachByte
		s6 += word >> 6 & lowBitOfEachByte
		s7 += word >> 7 & lowBitOfEachByte
	}
	return [8]uint64{s0, s1, s2, s3, s4, s5, s6, s7}, union
}

// computeIndex returns the index of cell in counts. It is linear, also for a cell outside the light cone.
func (g *countGrid) computeIndex(cell image.Point) int {
	return (cell.Y-g.lightCone.Min.Y)*g.lightCone.Dx() + cell.X - g.lightCone.Min.X
}

// nonzeroCounts yields each x and y that has active cells, with their number.
func (g *countGrid) nonzeroCounts() iter.Seq2[image.Point, int64] {
	return func(yield func(image.Point, int64) bool) {
		width := g.lightCone.Dx()
		for index, count := range g.counts {
			if count != 0 && !yield(g.lightCone.Min.Add(image.Pt(index%width, index/width)), int64(count)) {
				return
			}
		}
	}
}

// findMaxCount returns the largest count, or 0 for the grid of an empty start.
func (g *countGrid) findMaxCount() int64 {
	if len(g.counts) == 0 {
		return 0
	}
	return int64(slices.Max(g.counts))
}

// cropToProjection shrinks the frame from the light cone to the active cells of all cycles.
func (v *View) cropToProjection() {
	v.frame = v.applyFixedSpans(bitgrid.Bounds{})
	for cycle := range v.projection.grids {
		for cell := range v.projection.grids[cycle].nonzeroCounts() {
			v.expandFrame(bitgrid.Cell{X: cell.X, Y: cell.Y, Z: v.layers.Z.Min, W: v.layers.W.Min})
		}
	}
}
