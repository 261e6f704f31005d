package render

import (
	"errors"
	"fmt"
	"image"
	"math/bits"
	"sync"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/pattern"
)

const (
	// unreservedBytes is the part of memory.ProcessOverheadBytes that a view may use. It holds
	// a layer of 6,000 cells a side, so one layer nearly always fits wherever the count does.
	unreservedBytes = 8 << 20

	// mapEntryBytes bounds the memory of one entry of a map from layerKey to a bitmap.
	mapEntryBytes = 96

	// checkIntervalBytes is how much a view's memory or CSV output may grow between two size checks.
	checkIntervalBytes = 64 << 10
)

// A viewObserver is the bitgrid.Observer that stores a run's cells in a View.
type viewObserver struct {
	start *pattern.Pattern

	mutex            sync.Mutex // guards the fields below
	view             *View
	canonicalBitmaps map[layerKey]*bitmap.Sparse
	checkedBytes     float64 // view.heapBytes plus view.csvRowBytes at the last size check
	reservation      memory.Reservation
	patch            bitgrid.Patch // the current one; a local variable would be allocated for every patch
}

// Bytes returns 0: a view reserves its memory as it grows, from what the run leaves of the budget.
func (*viewObserver) Bytes(int) uint64 { return 0 }

// Taps returns the one tap that the view's format needs.
func (o *viewObserver) Taps(sweep bitgrid.Sweep) ([]bitgrid.Tap, error) {
	if sweep.Partial {
		return nil, errors.New("cannot capture a run that is resumed or has several ranks: this call computes only part of the cells")
	}
	v := o.view
	v.availableBytes = float64(sweep.Spare) + unreservedBytes
	if v.format == GIF && !v.selectsOneLayer() {
		return o.tapProjection(sweep.Cycles)
	}
	o.canonicalBitmaps = map[layerKey]*bitmap.Sparse{}
	tap := bitgrid.Tap{Cycles: bitgrid.Only(v.lastCycle), Layers: v.layers, Receive: o.receivePatch}
	if v.format == GIF {
		tap.Cycles.Min = 0
	}
	return []bitgrid.Tap{tap}, v.checkSize()
}

// tapProjection allocates the view's projection for a sweep of cycleCount cycles, and returns its tap.
// Its size is checked before the run, with the light cone as the frame.
func (o *viewObserver) tapProjection(cycleCount int) ([]bitgrid.Tap, error) {
	v := o.view
	lightCone := o.start.Bounds().Inset(-cycleCount)
	v.frame.X = bitgrid.Span{Min: lightCone.Min.X, Max: lightCone.Max.X - 1}
	v.frame.Y = bitgrid.Span{Min: lightCone.Min.Y, Max: lightCone.Max.Y - 1}
	v.heapBytes = computeProjectionBytes(o.start.Bounds(), cycleCount)
	if err := o.reserveMemory(); err != nil {
		return nil, err
	}
	v.projection = newProjection(o.start.Bounds(), cycleCount)
	return []bitgrid.Tap{{Cycles: bitgrid.Span{Max: cycleCount}, Layers: v.layers, Receive: v.projection.receivePatch}}, nil
}

func (o *viewObserver) receivePatch(patch bitgrid.Patch) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	v, previousFrame, hadActiveCells := o.view, o.view.frame, o.view.hasActiveCells
	o.patch = patch
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		o.storeLayer(&o.patch, z)
	}
	totalBytes := v.heapBytes + float64(v.csvRowBytes)
	if v.frame == previousFrame && v.hasActiveCells == hadActiveCells && totalBytes < o.checkedBytes+checkIntervalBytes {
		return nil
	}
	o.checkedBytes = totalBytes
	return o.reserveMemory()
}

// reserveMemory checks the view's size, and reserves its heapBytes in the process budget.
func (o *viewObserver) reserveMemory() error {
	if err := o.view.checkSize(); err != nil {
		return err
	}
	reserved, err := o.reservation.Reserve(uint64(max(0, o.view.heapBytes-unreservedBytes)))
	if err == nil && !reserved {
		err = fmt.Errorf("%w: cannot reserve %s of the memory budget", ErrTooLarge, formatBytes(o.view.heapBytes))
	}
	return err
}

// storeLayer adds the canonical layer z of patch to the view, if one of its mirror images is selected.
func (o *viewObserver) storeLayer(patch *bitgrid.Patch, z int) {
	imageCount := countImages(patch, z)
	if imageCount == 0 {
		return
	}
	v, layer := o.view, o.canonicalBitmaps[layerKey{patch.Cycle, z, patch.W}]
	for origin, word := range patch.Words(z) {
		minX := origin.X + bits.TrailingZeros64(word)
		maxX := origin.X + bits.Len64(word) - 1
		if layer == nil {
			layer = o.createBitmap(patch, z, image.Pt(minX, origin.Y))
		}
		previousBytes := layer.Bytes()
		layer.Add(origin, word)
		v.heapBytes += float64(layer.Bytes() - previousBytes)
		v.population += int64(bits.OnesCount64(word))
		v.frame.X = v.frame.X.Union(bitgrid.Span{Min: minX, Max: maxX})
		v.frame.Y = v.frame.Y.Union(bitgrid.Only(origin.Y))
	}
	if v.format == CSV {
		v.csvRowBytes += countCSVRowBytes(patch, z)
	}
}

// createBitmap returns a new bitmap for the canonical layer z of patch, and registers
// it under each selected mirror image. activeCell is any active cell of the layer.
func (o *viewObserver) createBitmap(patch *bitgrid.Patch, z int, activeCell image.Point) *bitmap.Sparse {
	v := o.view
	layer := new(bitmap.Sparse)
	o.canonicalBitmaps[layerKey{patch.Cycle, z, patch.W}] = layer
	v.heapBytes += float64(layer.Bytes()) + mapEntryBytes
	for imageZ, imageW := range patch.Images(z) {
		v.bitmaps[layerKey{patch.Cycle, imageZ, imageW}] = layer
		v.heapBytes += mapEntryBytes
		v.expandFrame(bitgrid.Cell{X: activeCell.X, Y: activeCell.Y, Z: imageZ, W: imageW})
	}
	return layer
}

// countImages returns the number of selected mirror images of the canonical layer z of patch.
func countImages(patch *bitgrid.Patch, z int) (imageCount int) {
	for range patch.Images(z) {
		imageCount++
	}
	return imageCount
}
