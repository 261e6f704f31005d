package cpu

import (
	"math/bits"

	"conwaycubes/bitgrid/internal/bitops"
	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// A column halo is the halo bits that one column of a tile passes to the next column.
// Those of a task are contiguous, in the format of a boundary.Record. The output of a strip's
// last column is therefore written as one record, and read as the input of the next strip's first.

// findColumnHalos returns the offset of task's column halos. With several column groups they
// belong to the block and not to the worker, because another worker may run the next group.
func (w *worker) findColumnHalos(task schedule.Task) int {
	c := &w.sweep.config
	offsets := &w.sweep.offsets
	if c.columnGroupCount == 1 {
		return w.columnHaloOffset
	}
	blocks := c.tiling.Grid(0, c.Domain.Cycles)
	blockIndex, _ := blocks.Index(task.Block)
	index := task.Band%c.bandsInFlight*blocks.Size() + blockIndex
	return int(offsets.columnHalos) + index*int(offsets.columnHaloWords)
}

// columnHalos returns the column halo words of cycles, which are consecutive.
func (b *bandBuffer) columnHalos(cycles []taskCycle) []uint64 {
	return b.words[cycles[0].haloOffset:cycles[len(cycles)-1].haloEnd()]
}

// expandExtentByColumnHalo returns the smallest extent that contains extent and
// every brick of tile that has a set bit in the column halo of cycle.
func (b *bandBuffer) expandExtentByColumnHalo(
	extent geometry.Extent, cycle *taskCycle, tile geometry.Tile,
) geometry.Extent {
	for w := int(tile.WEnd) - 1; w >= tile.W0; w-- {
		if w < int(extent.WEnd) && b.symmetry.ClipZ(int(tile.ZEnd), w) <= int(extent.ZEnd) {
			break // no lower slab extends further along z
		}
		slabHalo := b.words[cycle.haloOffset+(w-cycle.tile.W0)*cycle.rowCount:][:cycle.rowCount]
		if haloBits := bitops.Or(slabHalo); haloBits != 0 {
			zEnd := tile.Z0 + kernel.MaxBricks - bits.TrailingZeros64(haloBits)/kernel.Margin
			extent = extent.Union(geometry.NewExtent(zEnd, w+1))
		}
	}
	return extent
}

// readBoundaryRecord initializes the column halos of task, if it begins at the strip's first column.
func (w *worker) readBoundaryRecord(b *bandBuffer, task schedule.Task, cycles []taskCycle) error {
	if task.ColumnGroup > 0 {
		return nil
	}
	if b.in == nil {
		clear(b.columnHalos(cycles))
		return nil
	}
	record := boundary.Record{Block: task.Block, FirstCycle: task.FirstCycle, LastCycle: task.LastCycle}
	return b.in.Read(record, b.columnHalos(cycles), w.getCodec())
}

// writeBoundaryRecord writes the column halos of task, if it ends at the
// strip's last column, for the cycles in which the next strip exists.
func (w *worker) writeBoundaryRecord(b *bandBuffer, task schedule.Task, cycles []taskCycle) error {
	if b.out == nil || task.ColumnGroup+1 < b.config.columnGroupCount {
		return nil
	}
	record, exists := w.sweep.request.Out.Format.FindRecord(task.Band, task.Block, task.LastCycle)
	if !exists {
		return nil
	}
	return b.out.Write(record, b.columnHalos(cycles[record.FirstCycle-task.FirstCycle:]), w.getCodec())
}
