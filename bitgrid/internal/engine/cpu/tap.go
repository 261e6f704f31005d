package cpu

import (
	"image"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// selectTaps sets w.taps to the taps that request a cycle of task.
func (w *worker) selectTaps(task schedule.Task) {
	w.taps = w.taps[:0]
	for _, tap := range w.sweep.request.Taps {
		if tap.First <= task.LastCycle && task.FirstCycle <= tap.Last {
			w.taps = append(w.taps, tap)
		}
	}
}

// deliverPatches calls tap.Receive for each slab of tile in column that has layers that tap requests.
func (b *bandBuffer) deliverPatches(tap *engine.Tap, tile geometry.Tile, column int) error {
	if tile.Cycle < tap.First || tile.Cycle > tap.Last {
		return nil
	}
	tile = tile.Intersect(tap.Layers.Extent)
	tile.Z0 = max(tile.Z0, tap.Layers.Z0)
	tile.W0 = max(tile.W0, tap.Layers.W0)
	if tile.Z0 >= int(tile.ZEnd) {
		return nil
	}
	for w := tile.W0; w < int(tile.WEnd); w++ {
		if patch := b.newPatch(tile, column, w); patch.Z0 < patch.ZEnd {
			if err := tap.Receive(patch); err != nil {
				return err
			}
		}
	}
	return nil
}

// newPatch returns slab w of tile in column.
func (b *bandBuffer) newPatch(tile geometry.Tile, column, w int) engine.Patch {
	c := b.config
	t := tile.Cycle
	skewedX, row := b.columnOrigin(column)
	return engine.Patch{
		Cycle:      t,
		W:          w,
		Z0:         tile.Z0,
		ZEnd:       b.symmetry.ClipZ(int(tile.ZEnd), w),
		Origin:     image.Pt(c.Domain.Unskew(t, skewedX, row)),
		Transposed: c.Domain.Transposed,
		Data:       b.words[b.brickOffset(t, column, tile.Z0, w)+kernel.Margin:],
		Stride:     b.stride,
		RowCount:   c.bandRowCount(b.index, t),
		ZeroHalo:   t > 0 && t == c.Domain.Cycles && !c.isBox, // see stepColumn
	}
}
