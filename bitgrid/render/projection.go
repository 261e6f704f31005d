package render

import (
	"image"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// A projection counts, for some cycles and each x and y, the active cells in all selected layers.
//
// The counts are bit-sliced, as the engine's sums are: a word holds one binary digit of
// the counts of 62 cells. Adding a layer then takes a few logic operations for each row.
type projection struct {
	view   *View
	kernel kernel.Kernel
	cycles bitgrid.Span // the computed cycles; the last also represents all later ones
	planes []projectionPlane
}

// A projectionPlane is one cycle of a projection.
type projectionPlane struct {
	digitCount int // the number of binary digits of each count

	mutex  sync.Mutex // guards blocks, but not their contents
	blocks map[blockKey]*projectionBlock

	recentBlock atomic.Pointer[projectionBlock] // the last result of findBlock, which successive patches share
}

// A blockKey is the geometry of the patches that a projectionBlock adds up.
type blockKey struct {
	origin       image.Point // the x and y of the first cell of the first row
	rowCount     int
	isTransposed bool // the cells of a row run along y
}

// A projectionBlock is the counts of one column of one band.
type projectionBlock struct {
	key    blockKey
	mutex  sync.Mutex
	digits []uint64 // the counts, in the order [digit][row]; the halo bits belong to another block
}

// readDigit returns one binary digit of the counts of row, with the first cell at bit 0.
func (b *projectionBlock) readDigit(row, digit int) uint64 {
	return b.digits[digit*b.key.rowCount+row] >> geometry.HaloWidth
}

// countDigits returns the number of binary digits of the number of layers at cycle.
func (v *View) countDigits(cycle int) int {
	_, exponent := math.Frexp(math.Pow(2*float64(cycle)+1, float64(v.dims-2)))
	return exponent
}

// estimateProjectionBytes returns an upper bound on the memory of the projection of a sweep of the given cycles.
func (v *View) estimateProjectionBytes(start *pattern.Pattern, cycles int) (totalBytes float64) {
	const blockOverheadBytes, minBandRows = 192, 8
	size := start.Bounds().Size()
	selected := v.selectCycles(cycles)
	for cycle := selected.Max; cycle >= selected.Min; cycle-- {
		// The columns may run along either axis, and begin one cycle early.
		padding := 2*float64(cycle) + geometry.ColumnCells + geometry.HaloWidth
		rowCount := (float64(size.X) + padding) * (float64(size.Y) + padding) / geometry.ColumnCells
		totalBytes += rowCount * (8*float64(v.countDigits(cycle)) + blockOverheadBytes/minBandRows)
	}
	return totalBytes
}

func (v *View) newProjection(cycles bitgrid.Span) *projection {
	p := &projection{view: v, cycles: cycles, planes: make([]projectionPlane, spanLength(cycles))}
	p.kernel, _ = kernel.Select(kernel.Auto) // that name cannot fail
	for i := range p.planes {
		p.planes[i].digitCount = v.countDigits(cycles.Min + i)
		p.planes[i].blocks = map[blockKey]*projectionBlock{}
	}
	return p
}

func (p *projection) findPlane(cycle int) *projectionPlane {
	return &p.planes[min(cycle, p.cycles.Max)-p.cycles.Min]
}

// findBlock returns the block of key, which it creates on first use.
func (p *projectionPlane) findBlock(key blockKey) *projectionBlock {
	block := p.recentBlock.Load()
	if block != nil && block.key == key {
		return block
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	block = p.blocks[key]
	if block == nil {
		block = &projectionBlock{key: key, digits: make([]uint64, key.rowCount*p.digitCount)}
		p.blocks[key] = block
	}
	p.recentBlock.Store(block)
	return block
}

// clearCounts removes all counts of p.
func (p *projectionPlane) clearCounts() {
	clear(p.blocks)
	p.recentBlock.Store(nil)
}

// addPatch adds the selected layers of patch, in runs of layers that have the same number of selected mirror images.
func (p *projection) addPatch(patch bitgrid.Patch) error {
	words, stride, rowCount := patch.Packed()
	if rowCount == 0 {
		return nil
	}
	origin := patch.Locate(0, geometry.HaloWidth)
	plane := p.findPlane(patch.Cycle)
	block := plane.findBlock(blockKey{
		origin:       origin,
		rowCount:     rowCount,
		isTransposed: patch.Locate(1, geometry.HaloWidth).Y == origin.Y,
	})
	block.mutex.Lock()
	defer block.mutex.Unlock()
	for z := patch.Z.Min; z <= patch.Z.Max; {
		imageCount, layerCount := p.findRun(z, patch.Z.Max+1, patch.W)
		layers := words[(z-patch.Z.Min)*stride:]
		// Multiplying by a power of two is adding at a higher digit.
		for factor := uint(imageCount); factor != 0; factor &= factor - 1 {
			totals := block.digits[bits.TrailingZeros(factor)*rowCount:]
			p.kernel.SumBricks(totals, layers, stride, layerCount, rowCount)
		}
		z += layerCount
	}
	return nil
}

// findRun returns the number of selected mirror images of the canonical layer (z, w),
// and the number of consecutive layers from there to at most zEnd that have as many.
func (p *projection) findRun(z, zEnd, w int) (imageCount, layerCount int) {
	v := p.view
	symmetry := v.newSymmetry()
	selectsAllW := v.layers.W == bitgrid.All() || symmetry.Is3D && v.layers.W.Contains(0)
	selectsAll := v.layers.Z == bitgrid.All() && selectsAllW
	if selectsAll {
		// The multiplicity differs only on the symmetry planes z=0 and z=w.
		if z == 0 {
			zEnd = 1
		} else if z < w {
			zEnd = min(zEnd, w)
		}
		return symmetry.Multiplicity(z, w), zEnd - z
	}
	imageCount = v.countImages(z, w)
	layerCount = 1
	for z+layerCount < zEnd && v.countImages(z+layerCount, w) == imageCount {
		layerCount++
	}
	return imageCount, layerCount
}

// locateCell returns the x and y of the cell at bit of row.
func (k blockKey) locateCell(row, bit int) image.Point {
	if k.isTransposed {
		return k.origin.Add(image.Pt(row, bit))
	}
	return k.origin.Add(image.Pt(bit, row))
}

// findBounds returns the bounds of the nonzero counts of p.
func (p *projectionPlane) findBounds() (bounds image.Rectangle) {
	for key, block := range p.blocks {
		var area image.Rectangle // in bits and rows
		for row := range key.rowCount {
			var union uint64
			for digit := range p.digitCount {
				union |= block.readDigit(row, digit)
			}
			if union != 0 {
				area = area.Union(findWordArea(image.Pt(0, row), union))
			}
		}
		bounds = bounds.Union(image.Rectangle{
			Min: key.locateCell(area.Min.Y, area.Min.X),
			Max: key.locateCell(area.Max.Y, area.Max.X),
		})
	}
	return bounds
}

// cropToProjection shrinks the frame from the light cone to the active cells of all cycles.
func (v *View) cropToProjection() {
	v.clearFrame()
	for i := range v.projection.planes {
		if bounds := v.projection.planes[i].findBounds(); !bounds.Empty() {
			v.expandFrame(bounds, 0, 0)
		}
	}
}

// A countGrid is one cycle of a projection as ordinary integers.
type countGrid struct {
	bounds image.Rectangle // the bounds of the nonzero counts
	counts []uint32        // the counts within bounds, in row-major order
}

// expandPlane sets g to the counts of p. It reuses the memory of g.
func (g *countGrid) expandPlane(p *projectionPlane) {
	g.bounds = p.findBounds()
	width := g.bounds.Dx()
	g.counts = append(g.counts[:0], make([]uint32, width*g.bounds.Dy())...)
	for key, block := range p.blocks {
		bitStride := 1
		if key.isTransposed {
			bitStride = width
		}
		for row := range key.rowCount {
			offset := key.locateCell(row, 0).Sub(g.bounds.Min)
			firstIndex := offset.Y*width + offset.X
			for digit := range p.digitCount {
				for word := block.readDigit(row, digit); word != 0; word &= word - 1 {
					g.counts[firstIndex+bits.TrailingZeros64(word)*bitStride] += 1 << digit
				}
			}
		}
	}
}

// nonzeroCounts yields each x and y that has active cells, with their number, in row-major order.
func (g *countGrid) nonzeroCounts(yield func(image.Point, int64) bool) {
	for y := range g.bounds.Dy() {
		for x, count := range g.counts[y*g.bounds.Dx():][:g.bounds.Dx()] {
			if count != 0 && !yield(g.bounds.Min.Add(image.Pt(x, y)), int64(count)) {
				return
			}
		}
	}
}

// findMaxCount returns the largest count, or 0 if there is none.
func (g *countGrid) findMaxCount() int64 {
	if len(g.counts) == 0 {
		return 0
	}
	return int64(slices.Max(g.counts))
}

// expandLastCycle returns the projection of the last cycle.
func (v *View) expandLastCycle() *countGrid {
	grid := new(countGrid)
	grid.expandPlane(v.projection.findPlane(v.lastCycle))
	return grid
}
