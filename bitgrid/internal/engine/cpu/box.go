package cpu

import (
	"context"
	"errors"
	"image"
	"math/bits"

	"conwaycubes/bitgrid/internal/bitops"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// A Box holds all canonical layers of one cycle.
type Box struct {
	sweep *stripSweep // the memory and state of the box, or nil after Close
	cycle int
}

// NewBox returns start at cycle 0, in a box with capacity for the cycles of spec, which must be a full strip.
func (e *Engine) NewBox(
	ctx context.Context, start *pattern.Pattern, spec engine.StripSpec, limits engine.Limits,
) (*Box, error) {
	var c config
	t := e.newTuner(&spec, limits)
	t.tuneBox(&c, limits.HostBytes)
	return e.newBoxWithConfig(ctx, start, &c)
}

func (e *Engine) newBoxWithConfig(ctx context.Context, start *pattern.Pattern, c *config) (*Box, error) {
	s, err := e.newStripSweep(&engine.SweepRequest{Start: start}, c)
	if err != nil {
		return nil, err
	}
	b := &Box{sweep: s, cycle: -1}
	if err := b.Step(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// AtLastCycle reports whether the box has no capacity for another cycle.
func (b *Box) AtLastCycle() bool { return b.cycle == b.sweep.config.Domain.Cycles }

// Step computes the next cycle. AtLastCycle must be false. After an error, the cells are undefined.
func (b *Box) Step(ctx context.Context) error {
	b.cycle++
	c := &b.sweep.config
	workerCount := chooseWorkerCount(float64(c.CycleWords(b.cycle))*kernel.WordCells, c.workerCount)
	return b.sweep.runCycles(ctx, b.cycle, b.cycle, schedule.PoolConfig{WorkerCount: workerCount})
}

// Cycle returns the number of calls of Step.
func (b *Box) Cycle() int { return b.cycle }

// Population returns the number of active cells.
func (b *Box) Population() int64 { return b.sweep.counts[b.cycle].Load() }

// OnHeap reports whether the box's memory is on the Go heap.
func (b *Box) OnHeap() bool { return !b.sweep.arena.Mapped() }

// Close frees the box's memory. It is idempotent.
func (b *Box) Close() error {
	s := b.sweep
	b.sweep = nil
	if s == nil {
		return nil
	}
	return s.close()
}

// Active reports whether the cell (x, y, z, w) is active. It accepts any coordinates.
func (b *Box) Active(x, y, z, w int) bool {
	domain := &b.sweep.config.Domain
	bandRows := b.sweep.config.bandRows
	t := b.cycle
	skewedX, row := domain.Skew(t, x, y)
	z, w = domain.Symmetry.Canonicalize(z, w)
	inRange := func(v, end int) bool { return uint(v) < uint(end) }
	inLayer := inRange(skewedX, domain.Width+2*t) && inRange(row, domain.RowCount(t))
	if !inLayer || !inRange(z, t+1) || !inRange(w, domain.Symmetry.SlabCount(t)) {
		return false
	}
	buffer := &b.sweep.buffers[row/bandRows]
	word := buffer.words[buffer.brickOffset(t, skewedX/kernel.WordCells, z, w)+kernel.Margin+row%bandRows]
	return word>>(kernel.Margin+skewedX%kernel.WordCells)&1 != 0
}

// VisitPatches calls receive with all canonical layers, and stops at its first error.
func (b *Box) VisitPatches(receive func(engine.Patch) error) error {
	for i := range b.sweep.buffers {
		for column := range b.sweep.extentIndexes[b.cycle].columnCount {
			buffer := &b.sweep.buffers[i]
			occupied := b.findOccupiedTile(buffer, column)
			tap := engine.Tap{First: b.cycle, Last: b.cycle, Layers: occupied, Receive: receive}
			if err := buffer.deliverPatches(&tap, occupied, column); err != nil {
				return err
			}
		}
	}
	return nil
}

// IsSubsetOf reports whether every active cell of b is active in other.
func (b *Box) IsSubsetOf(other *Box) bool {
	errNotSubset := errors.New("a cell is inactive in the other box")
	err := b.VisitPatches(func(p engine.Patch) error {
		for z := p.Z0; z < p.ZEnd; z++ {
			for point, word := range p.Words(z) {
				for ; word != 0; word &= word - 1 {
					if !other.Active(point.X+bits.TrailingZeros64(word), point.Y, z, p.W) {
						return errNotSubset
					}
				}
			}
		}
		return nil
	})
	return err == nil
}

// findOccupiedTile returns a tile that contains all active cells in column of buffer.
func (b *Box) findOccupiedTile(buffer *bandBuffer, column int) geometry.Tile {
	index := &b.sweep.extentIndexes[b.cycle]
	var union geometry.Extent
	for i := range index.tiles.Size() {
		union = union.Union(buffer.extents[index.tileOffset(index.tiles.Block(i))+column])
	}
	return geometry.Tile{Cycle: b.cycle, Extent: union}
}

// Bounds returns the bounding rectangle of the active cells in the start's
// coordinates, and the smallest extent that contains their canonical layers.
func (b *Box) Bounds() (area image.Rectangle, layers geometry.Extent) {
	s := b.sweep
	bandCount := len(s.buffers)
	columnCount := s.extentIndexes[b.cycle].columnCount
	var skewed image.Rectangle
	addBounds := func(band, column int) (hasCells bool) {
		bounds := b.findColumnBounds(&s.buffers[band], column)
		skewed = skewed.Union(bounds)
		return !bounds.Empty()
	}
	// scanFromBothEnds stops at the first and the last i that have cells, so most of the box is never read.
	scanFromBothEnds := func(outerCount, innerCount int, hasCells func(i, j int) bool) {
		for _, step := range []int{1, -1} {
			found := false
			for i := max(0, -step*(outerCount-1)); !found && 0 <= i && i < outerCount; i += step {
				for j := range innerCount {
					found = hasCells(i, j) || found
				}
			}
		}
	}
	scanFromBothEnds(bandCount, columnCount, addBounds)
	scanFromBothEnds(columnCount, bandCount, func(column, band int) bool { return addBounds(band, column) })
	for i := range bandCount * columnCount {
		layers = b.expandExtentByCells(layers, &s.buffers[i/columnCount], i%columnCount)
	}
	if !skewed.Empty() {
		area.Min = image.Pt(s.config.Domain.Unskew(b.cycle, skewed.Min.X, skewed.Min.Y))
		area.Max = image.Pt(s.config.Domain.Unskew(b.cycle, skewed.Max.X, skewed.Max.Y))
	}
	return area, layers
}

// findColumnBounds returns the bounding rectangle of the active cells in column of buffer, in skewed x and rows.
func (b *Box) findColumnBounds(buffer *bandBuffer, column int) image.Rectangle {
	occupied := b.findOccupiedTile(buffer, column)
	if occupied.Extent.Empty() {
		return image.Rectangle{}
	}
	projection := make([]uint64, buffer.config.bandRowCount(buffer.index, b.cycle)) // the OR of all layers
	for w := range int(occupied.WEnd) {
		patch := buffer.newPatch(occupied, column, w)
		for z := range patch.ZEnd {
			for i, word := range patch.Rows(z)[:len(projection)] {
				projection[i] |= word
			}
		}
	}
	var bounds image.Rectangle
	skewedX, firstRow := buffer.columnOrigin(column)
	for i, word := range projection {
		word >>= kernel.Margin
		if word != 0 {
			minX := skewedX + bits.TrailingZeros64(word)
			endX := skewedX + bits.Len64(word)
			bounds = bounds.Union(image.Rect(minX, firstRow+i, endX, firstRow+i+1))
		}
	}
	return bounds
}

// expandExtentByCells returns the smallest extent that contains extent and every layer with an active
// cell in column of buffer. Unlike expandExtent it ignores the halos, because the row halos of a box's
// last cycle are stale.
func (b *Box) expandExtentByCells(extent geometry.Extent, buffer *bandBuffer, column int) geometry.Extent {
	occupied := b.findOccupiedTile(buffer, column)
	for w := int(occupied.WEnd) - 1; w >= 0 && extent.Union(occupied.Extent) != extent; w-- {
		patch := buffer.newPatch(occupied, column, w)
		for z := patch.ZEnd - 1; z >= 0 && (z >= int(extent.ZEnd) || w >= int(extent.WEnd)); z-- {
			if bitops.Or(patch.Rows(z))>>kernel.Margin != 0 {
				extent = extent.Union(geometry.NewExtent(z+1, w+1))
			}
		}
	}
	return extent
}
