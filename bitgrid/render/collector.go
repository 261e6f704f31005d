package render

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"iter"
	"math/bits"
	"sync"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/pattern"
)

const (
	// unreservedBytes is the part of memory.ProcessOverheadBytes that a view may use. It holds
	// a layer of 6,000 cells a side, so one layer nearly always fits wherever the count does.
	unreservedBytes = 8 << 20

	// mapEntryBytes bounds the memory of one entry of a map from layerKey to a bitmap.
	mapEntryBytes = 96

	// checkIntervalBytes is how much a view's memory may grow between two size checks.
	checkIntervalBytes = 64 << 10
)

// A collector is the bitgrid.StatefulObserver that stores a run's cells in a View.
type collector struct {
	start      *pattern.Pattern
	hasWorkDir bool

	// plannedBytes is the view's memory in the run's plan, and spareBytes what the plan leaves of the budget.
	plannedBytes, spareBytes float64

	mutex            sync.Mutex // guards the fields below
	view             *View
	canonicalBitmaps map[layerKey]*bitmap.Sparse
	checkedBytes     float64        // view.heapBytes at the last size check
	checkedFrame     bitgrid.Bounds // view.frame at the last size check
	sizeErr          error          // the error of the first size check that has failed
	reservation      memory.Reservation
}

// collectSweep runs the view's cycles in 3D or 4D.
func (c *collector) collectSweep(ctx context.Context, o bitgrid.Options) error {
	c.hasWorkDir = o.WorkDir != ""
	o.Watch = nil
	o.Observer = c
	if _, err := bitgrid.Count(ctx, c.start, c.view.lastCycle, o); err != nil {
		return err
	}
	if c.view.isProjected {
		c.view.cropToProjection()
	}
	return nil
}

// Bytes returns the part of the view's memory that the run must leave. A view reserves any more as it grows.
func (c *collector) Bytes(cycles int) uint64 {
	v := c.view
	var totalBytes float64
	switch {
	case v.isProjected && (v.format != GIF || c.hasWorkDir):
		totalBytes = v.estimateProjectionBytes(c.start, cycles)
	case c.hasWorkDir:
		// The strips would otherwise take the whole budget.
		totalBytes = min(v.estimateBitmapBytes(c.start, cycles), v.budgetBytes/2)
	}
	return uint64(min(max(totalBytes-unreservedBytes, 0), 1<<62))
}

// selectCycles returns the cycles that v shows, of the cycles 0..lastCycle.
func (v *View) selectCycles(lastCycle int) bitgrid.Span {
	if v.format == GIF {
		return bitgrid.Span{Min: 0, Max: lastCycle}
	}
	return bitgrid.Only(lastCycle)
}

// estimateBitmapBytes returns an upper bound on heapBytes for the selected layers of start after the given cycles.
func (v *View) estimateBitmapBytes(start *pattern.Pattern, cycles int) float64 {
	countLayers := func(s bitgrid.Span) float64 {
		return max(0, float64(min(s.Max, cycles))-float64(max(s.Min, -cycles))+1)
	}
	// Mirror images share one bitmap.
	imageCount := countLayers(v.layers.Z) * countLayers(v.layers.W)
	bitmapCount := min(imageCount, float64(v.newSymmetry().LayerCount(cycles)))
	size := start.Bounds().Size()
	layerBytes := bitmap.MaxBytes(float64(size.X)+2*float64(cycles), float64(size.Y)+2*float64(cycles))
	cycleBytes := bitmapCount*(layerBytes+mapEntryBytes) + imageCount*mapEntryBytes
	return cycleBytes * float64(spanLength(v.selectCycles(cycles)))
}

func (v *View) newSymmetry() geometry.Symmetry { return geometry.Symmetry{Is3D: v.dims < 4} }

// Taps returns the one tap that the view's format needs.
func (c *collector) Taps(sweep bitgrid.Sweep) ([]bitgrid.Tap, error) {
	v := c.view
	c.spareBytes = float64(sweep.Spare)
	if !sweep.Finished {
		c.plannedBytes = float64(c.Bytes(sweep.Cycles))
	}
	if !v.isProjected {
		c.canonicalBitmaps = map[layerKey]*bitmap.Sparse{}
		return []bitgrid.Tap{{Cycles: v.selectCycles(v.lastCycle), Layers: v.layers, Receive: c.receivePatch}}, nil
	}
	// The size of a projection is checked before the run, with the light cone as the frame.
	v.expandFrame(c.start.Bounds().Inset(-sweep.Cycles), 0, 0)
	v.heapBytes = v.estimateProjectionBytes(c.start, sweep.Cycles)
	if err := c.reserveMemory(); err != nil {
		return nil, err
	}
	v.projection = v.newProjection(v.selectCycles(sweep.Cycles))
	return []bitgrid.Tap{{Cycles: v.projection.cycles, Layers: v.layers, Receive: v.projection.addPatch}}, nil
}

func (c *collector) receivePatch(patch bitgrid.Patch) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		c.storeLayer(layerKey{patch.Cycle, z, patch.W}, patch.Words(z))
	}
	return c.checkGrowth()
}

// checkGrowth calls reserveMemory if the view has grown enough since the last call.
func (c *collector) checkGrowth() error {
	if c.view.frame == c.checkedFrame && c.view.heapBytes < c.checkedBytes+checkIntervalBytes {
		return nil
	}
	return c.reserveMemory()
}

// reserveMemory checks the view's size, and reserves its heapBytes in the process budget.
func (c *collector) reserveMemory() error {
	v := c.view
	c.checkedBytes = v.heapBytes
	c.checkedFrame = v.frame
	if err := v.checkSize(); err != nil {
		c.sizeErr = cmp.Or(c.sizeErr, err)
		return err
	}
	extraBytes := max(0, v.heapBytes-unreservedBytes-c.plannedBytes)
	if extraBytes <= c.spareBytes {
		if isReserved, err := c.reservation.Reserve(uint64(extraBytes)); isReserved || err != nil {
			return err
		}
	}
	c.sizeErr = cmp.Or(c.sizeErr, fmt.Errorf("%w: it needs more than the %s that the run leaves of the memory budget",
		errSharedMemory, formatBytes("", unreservedBytes+c.plannedBytes+c.spareBytes)))
	return c.sizeErr
}

// selectImages yields the z and w of the selected mirror images of the canonical layer (z, w).
func (v *View) selectImages(z, w int) iter.Seq2[int, int] {
	return func(yield func(z, w int) bool) {
		for z, w := range v.newSymmetry().Images(z, w) {
			if v.layers.Z.Contains(z) && v.layers.W.Contains(w) && !yield(z, w) {
				return
			}
		}
	}
}

// countImages returns the number of selected mirror images of the canonical layer (z, w).
func (v *View) countImages(z, w int) (imageCount int) {
	for range v.selectImages(z, w) {
		imageCount++
	}
	return imageCount
}

// storeLayer adds words to the canonical layer of key, if one of its mirror images is selected.
func (c *collector) storeLayer(key layerKey, words iter.Seq2[image.Point, uint64]) {
	v := c.view
	imageCount := v.countImages(key.z, key.w)
	if imageCount == 0 {
		return
	}
	layer := c.canonicalBitmaps[key]
	var area image.Rectangle
	for origin, word := range words {
		if layer == nil {
			layer = c.createBitmap(key)
		}
		previousBytes := layer.Bytes()
		layer.Add(origin, word)
		v.heapBytes += float64(layer.Bytes() - previousBytes)
		v.population += int64(imageCount * bits.OnesCount64(word))
		area = area.Union(findWordArea(origin, word))
	}
	if area.Empty() {
		return
	}
	for z, w := range v.selectImages(key.z, key.w) {
		v.expandFrame(area.Add(v.bitmapOffset), z, w)
	}
}

// findWordArea returns the bounds of the cells of word, whose bit i is the cell (origin.X+i, origin.Y).
func findWordArea(origin image.Point, word uint64) image.Rectangle {
	return image.Rectangle{Min: image.Pt(bits.TrailingZeros64(word), 0), Max: image.Pt(bits.Len64(word), 1)}.Add(origin)
}

// createBitmap returns a new bitmap for the canonical layer of key, and registers it under each selected mirror image.
func (c *collector) createBitmap(key layerKey) *bitmap.Sparse {
	v := c.view
	layer := new(bitmap.Sparse)
	c.canonicalBitmaps[key] = layer
	v.heapBytes += float64(layer.Bytes()) + mapEntryBytes
	for z, w := range v.selectImages(key.z, key.w) {
		v.bitmaps[layerKey{key.cycle, z, w}] = layer
		v.heapBytes += mapEntryBytes
	}
	return layer
}
