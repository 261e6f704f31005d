package bitgrid

import (
	"context"
	"fmt"
	"image"
	"math/bits"
	"sync"
	"unsafe"

	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// A LayerCount summarizes the layer (Z, W) of one cycle. In 3D, W is 0.
type LayerCount struct {
	Z, W   int
	Active int64 // the number of active cells
	X, Y   Span  // their bounding rectangle
}

// CountLayers runs n cycles and returns a LayerCount for each selected layer that
// has active cells, ordered by W and then Z. With [AllLayers], the counts add up to
// the result of [Count]. It stores no cells, so it needs the memory of Count plus that
// of its table, which a work directory saves. It replaces o.Observer. With ranks, only rank 0 gets the counts.
func CountLayers(ctx context.Context, start *pattern.Pattern, n int, layers Layers, o Options) ([]LayerCount, error) {
	if o.Dims == 3 && layers.W.Contains(0) {
		layers.W = Only(0)
	}
	counter := &layerCounter{start: start, dims: o.Dims, cycle: n, selected: layers}
	counter.symmetry = geometry.Symmetry{Is3D: o.Dims == 3}
	o.Observer = counter
	if _, err := Count(ctx, start, n, o); err != nil {
		return nil, err
	}
	return counter.expandTable(), nil
}

// A layerCounter is the StatefulObserver of CountLayers.
type layerCounter struct {
	start    *pattern.Pattern
	dims     int
	symmetry geometry.Symmetry
	cycle    int
	selected Layers

	// reachable is the selected layers within the light cone, and canonical contains their canonical layers.
	reachable, canonical Layers
	table                []layerSummary // the summaries of canonical, with z varying fastest
}

// A layerSummary accumulates one canonical layer.
type layerSummary struct {
	mutex  sync.Mutex // guards the fields below, since patches arrive concurrently
	active int64
	bounds image.Rectangle
}

func (s *layerSummary) add(active int64, bounds image.Rectangle) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.active += active
	s.bounds = s.bounds.Union(bounds)
}

// clipLayers returns the values of the fields reachable and canonical for a sweep of cycleCount cycles.
func (c *layerCounter) clipLayers(cycleCount int) (reachable, canonical Layers) {
	clip := func(s Span, radius int) Span { return Span{max(s.Min, -radius), min(s.Max, radius)} }
	reachable = Layers{clip(c.selected.Z, cycleCount), clip(c.selected.W, c.symmetry.SlabCount(cycleCount)-1)}
	if reachable.countLayers() == 0 {
		empty := Layers{Span{0, -1}, Span{0, -1}}
		return empty, empty
	}
	tile := reachable.toCanonicalTile(c.symmetry)
	return reachable, Layers{Span{tile.Z0, int(tile.ZEnd) - 1}, Span{tile.W0, int(tile.WEnd) - 1}}
}

// countLayers returns the number of layers in l, which may overflow an int.
func (l Layers) countLayers() float64 {
	if l.Z.Min > l.Z.Max || l.W.Min > l.W.Max {
		return 0
	}
	return (float64(l.Z.Max) - float64(l.Z.Min) + 1) * (float64(l.W.Max) - float64(l.W.Min) + 1)
}

// Bytes returns the memory of the table and of the result of expandTable.
func (c *layerCounter) Bytes(cycleCount int) uint64 {
	reachable, canonical := c.clipLayers(cycleCount)
	totalBytes := reachable.countLayers() * float64(unsafe.Sizeof(LayerCount{}))
	totalBytes += canonical.countLayers() * float64(unsafe.Sizeof(layerSummary{}))
	return uint64(min(totalBytes, 1<<63))
}

// Taps allocates the table, and returns a tap of the last cycle.
func (c *layerCounter) Taps(sweep Sweep) ([]Tap, error) {
	// The plan of a finished run has no cycles to compute, and so does not include the table.
	if tableBytes := c.Bytes(sweep.Cycles); sweep.Finished && tableBytes > sweep.Spare {
		return nil, fmt.Errorf("cannot reserve %s of memory for the layer counts: %s available",
			FormatBytes(tableBytes), FormatBytes(sweep.Spare))
	}
	c.reachable, c.canonical = c.clipLayers(sweep.Cycles)
	c.table = make([]layerSummary, int(c.canonical.countLayers()))
	if len(c.table) == 0 {
		return nil, nil
	}
	return []Tap{{Cycles: Only(c.cycle), Layers: c.reachable, Receive: c.receivePatch}}, nil
}

// findSummary returns the table entry of the canonical layer (z, w).
func (c *layerCounter) findSummary(z, w int) *layerSummary {
	zSpan := c.canonical.Z
	return &c.table[(w-c.canonical.W.Min)*(zSpan.Max-zSpan.Min+1)+z-zSpan.Min]
}

func (c *layerCounter) receivePatch(patch Patch) error {
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		if active, bounds := summarizeLayer(&patch, z); active > 0 {
			c.findSummary(z, patch.W).add(int64(active), bounds)
		}
	}
	return nil
}

// summarizeLayer returns the number and the bounding rectangle of the active cells in layer z of patch.
func summarizeLayer(patch *Patch, z int) (active int, bounds image.Rectangle) {
	rows := patch.Rows(z)
	var union uint64
	for _, word := range rows {
		active += bits.OnesCount64(word >> kernel.Margin)
		union |= word >> kernel.Margin
	}
	if active == 0 {
		return 0, bounds
	}
	firstRow, endRow := 0, len(rows)
	for rows[firstRow]>>kernel.Margin == 0 {
		firstRow++
	}
	for rows[endRow-1]>>kernel.Margin == 0 {
		endRow--
	}
	firstBit := kernel.Margin + bits.TrailingZeros64(union)
	endBit := kernel.Margin + bits.Len64(union)
	return active, image.Rectangle{patch.Locate(firstRow, firstBit), patch.Locate(endRow, endBit)}
}

// expandTable returns a LayerCount for each reachable layer whose canonical layer has active cells.
func (c *layerCounter) expandTable() []LayerCount {
	counts := make([]LayerCount, 0, int(c.reachable.countLayers()))
	for w := c.reachable.W.Min; w <= c.reachable.W.Max; w++ {
		for z := c.reachable.Z.Min; z <= c.reachable.Z.Max; z++ {
			if summary := c.findSummary(c.symmetry.Canonicalize(z, w)); summary.active > 0 {
				counts = append(counts, LayerCount{
					Z:      z,
					W:      w,
					Active: summary.active,
					X:      Span{summary.bounds.Min.X, summary.bounds.Max.X - 1},
					Y:      Span{summary.bounds.Min.Y, summary.bounds.Max.Y - 1},
				})
			}
		}
	}
	return counts
}
