package cpu

import (
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// The canonical layers end at two symmetry planes, z = 0 and the diagonal z = w. This file
// has what the kernel omits there: the ghost layers, and the lower multiplicities.

// fillGhostLayers copies the ghost layers that the update of tile in column reads.
// The input slabs from inputWEnd on are empty.
func (b *bandBuffer) fillGhostLayers(tile geometry.Tile, column, inputWEnd int) {
	if b.symmetry.Is3D {
		return
	}
	inputCycle := tile.Cycle - 1
	stride := b.stride
	words := b.words
	copyBricks := func(dst, src, srcW, wordCount int) {
		if srcW >= inputWEnd {
			clear(words[dst : dst+wordCount])
		} else {
			copy(words[dst:dst+wordCount], words[src:src+wordCount])
		}
	}
	if tile.W0 == 0 {
		copyBricks(b.brickOffset(inputCycle, column, 0, -1), b.brickOffset(inputCycle, column, 0, 1), 1, 2*stride)
	}
	// A layer with w > inputCycle is outside the light cone. Its ghost layer has the same
	// slot in every cycle, which is initially zero and never written, so it is skipped.
	w := max(tile.W0-1, 0)
	lastW := min(int(tile.ZEnd), int(tile.WEnd), inputCycle)
	diagonal := b.brickOffset(inputCycle, column, w, w)
	pitch := b.slabPitch(inputCycle, w)
	for ; w < min(lastW, inputWEnd); w++ {
		copyBricks(diagonal+stride, diagonal+pitch, w+1, stride)
		if w+2 <= lastW {
			copyBricks(diagonal+2*stride, diagonal+2*pitch+stride, w+2, stride)
		}
		diagonal += pitch + stride
		pitch += stride
	}
}

// computeSymmetryOvercount returns the error of counting all bricks of tile in column with the
// interior multiplicity, since those on a symmetry plane have a lower one.
func (b *bandBuffer) computeSymmetryOvercount(tile geometry.Tile, column int) (total int64) {
	// addBricks adds one brick of each slab from w up to wEnd.
	// The first is at z, and z grows by zStep for each slab.
	addBricks := func(z, w, wEnd, zStep int) {
		if w < wEnd {
			bricks := kernel.StridedBricks{
				First:      b.brickOffset(tile.Cycle, column, z, w),
				Pitch:      b.slabPitch(tile.Cycle, w) + zStep*b.stride,
				Stride:     b.stride,
				BrickCount: wEnd - w,
			}
			excessMultiplicity := b.symmetry.InteriorMultiplicity() - b.symmetry.Multiplicity(z, w)
			total += int64(excessMultiplicity) * b.countCells(tile.Cycle, bricks)
		}
	}
	w := max(tile.W0, 1)
	if tile.Z0 == 0 {
		addBricks(0, tile.W0, w, 0) // the layer (0, 0), which is on both planes
		addBricks(0, w, int(tile.WEnd), 0)
	}
	addBricks(w, w, int(min(tile.WEnd, tile.ZEnd)), 1)
	return total
}
