package verify

import (
	"context"
	"image"
	"math/bits"
	"runtime/debug"
	"time"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
)

// A referenceTrace is the reference's cells at every cycle. They have to be stored, because
// the reference computes one cycle at a time, and a sweep takes one band through all cycles.
//
// Each bitmap is the union of the reference's layers that should be equal by symmetry. If the engine's
// canonical layers equal the bitmaps, and the engine has the reference's population, then the
// reference is symmetric too, and all cells are equal.
type referenceTrace struct {
	cycles   []referenceCycle
	bytes    float64 // an upper bound on the memory of cycles
	stepTime time.Duration
}

type referenceCycle struct {
	layers layerBitmaps

	canonicalCount int64 // the number of active cells in layers
	yieldedCount   int64 // the number of cells that Solver.Cells yielded
	population     int64 // the result of Solver.Population
}

// layerBitmaps holds the canonical layers of one cycle.
// The key is the result of packLayerKey, because integer keys are the fastest.
type layerBitmaps map[int64]*bitmap.Sparse

func packLayerKey(z, w int) int64 { return int64(z)<<32 | int64(w) }

// findOrCreate returns the bitmap of the canonical layer that equals (z, w) by symmetry.
func (b layerBitmaps) findOrCreate(z, w int, is3D bool) *bitmap.Sparse {
	id := newLayerID(0, z, w, is3D)
	key := packLayerKey(id.z, id.w)
	if b[key] == nil {
		b[key] = new(bitmap.Sparse)
	}
	return b[key]
}

// recordTrace runs the reference through all cycles.
func (c *comparison) recordTrace(ctx context.Context, progress func(bitgrid.Progress)) (*referenceTrace, error) {
	runner, err := c.newReferenceRunner(ctx, progress)
	trace := &referenceTrace{}
	for ; err == nil; err = runner.stepSolver(ctx, trace.bytes) {
		trace.appendCycle(runner.solver, c.options.Dims == 3)
		if runner.cycle == c.cycles {
			trace.stepTime, runner.solver = runner.stepTime, nil
			if c.estimateMaxBytes(c.cycles) > runner.availableBytes/2 {
				debug.FreeOSMemory() // the sweeps may need the solver's memory
			}
			return trace, nil
		}
	}
	return nil, err
}

// appendCycle records the current cells of solver.
func (t *referenceTrace) appendCycle(solver Solver, is3D bool) {
	const entryBytes = 128 // the overhead of an element of layerBitmaps or of t.cycles
	cycle := referenceCycle{layers: layerBitmaps{}, population: solver.Population()}
	// Consecutive cells of a row are accumulated in word, whose bit 0 is firstCell.
	var layer *bitmap.Sparse
	var firstCell reference.Cell
	var word uint64
	flushWord := func() {
		layer.Add(image.Pt(int(firstCell[0]), int(firstCell[1])), word)
		cycle.yieldedCount += int64(bits.OnesCount64(word))
	}
	for cell := range solver.Cells() {
		isSameLayer := layer != nil && cell[2] == firstCell[2] && cell[3] == firstCell[3]
		if bitIndex := uint32(cell[0] - firstCell[0]); isSameLayer && cell[1] == firstCell[1] && bitIndex < 64 {
			word |= 1 << bitIndex
			continue
		}
		flushWord()
		if !isSameLayer {
			layer = cycle.layers.findOrCreate(int(cell[2]), int(cell[3]), is3D)
		}
		firstCell, word = cell, 1
	}
	flushWord()
	for _, layer := range cycle.layers {
		t.bytes += float64(layer.Bytes()) + entryBytes
		for _, word := range layer.Words() {
			cycle.canonicalCount += int64(bits.OnesCount64(word))
		}
	}
	t.cycles = append(t.cycles, cycle)
	t.bytes += entryBytes
}
