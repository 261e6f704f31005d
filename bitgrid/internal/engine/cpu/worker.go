package cpu

import (
	"context"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// extentShrinkInterval is the number of cycles between scans that shrink the extents to the cells.
// In between, extents grow by one layer a cycle, which is close to the growth of the cells.
const extentShrinkInterval = 4

// A worker is the scratch space of one goroutine that computes cells.
type worker struct {
	sweep             *stripSweep
	partialSumsOffset int          // arena offset of the worker's partial sums
	columnHaloOffset  int          // arena offset of the worker's column halos
	taps              []engine.Tap // the taps that request a cycle of the current task
	codec             *boundary.Codec
	cycles            [maxCyclesPerTask]taskCycle
}

// getCodec returns w.codec, which it allocates on first use.
func (w *worker) getCodec() *boundary.Codec {
	if w.codec == nil {
		w.codec = new(boundary.Codec)
	}
	return w.codec
}

// A taskCycle is the state of one cycle of a task that all its columns share.
type taskCycle struct {
	tile       geometry.Tile
	rowCount   int // number of rows to compute
	haloOffset int // arena offset of the column halo

	// Results of extentIndex.tileOffset: for the tile, and in the
	// previous cycle for its block and that block's predecessors.
	extents, previousExtents         int
	predecessorExtents               [3]int
	columnCount, previousColumnCount int // numbers of columns that have extents in this cycle and the previous one

	isCounted  bool
	population int64 // active cells in the columns computed so far, with multiplicities
}

func (c *taskCycle) haloEnd() int { return c.haloOffset + c.tile.SlabCount()*c.rowCount }

// runTask takes each column in turn through all cycles of task, so that the column stays in the cache.
func (w *worker) runTask(ctx context.Context, b *bandBuffer, task schedule.Task) error {
	s := w.sweep
	c := &s.config
	cycles := w.cycles[:task.LastCycle-task.FirstCycle+1]
	haloOffset := w.findColumnHalos(task)
	for i := range cycles {
		w.initTaskCycle(&cycles[i], b, task.Block, task.FirstCycle+i, haloOffset)
		haloOffset = cycles[i].haloEnd()
	}
	if err := w.readBoundaryRecord(b, task, cycles); err != nil {
		return err
	}
	w.selectTaps(task)
	reusedByLaterBand := task.Band+len(s.buffers) < c.bandCount()
	reusesColumnBuffer := c.reusesColumnBuffer()
	firstColumn := c.columnGroupStart(task.ColumnGroup)
	endColumn := firstColumn + c.taskColumnCount(task, task.LastCycle)
	for column := firstColumn; column < endColumn; column++ {
		needsClearing := reusedByLaterBand || reusesColumnBuffer && column+1 < c.Strip.ColumnCount()
		if err := ctx.Err(); err != nil {
			return err
		}
		for i := range cycles {
			cycle := &cycles[i]
			if column >= cycle.columnCount {
				continue
			}
			isNonempty := w.stepColumn(b, cycle, column)
			if !isNonempty {
				continue
			}
			computed := cycle.tile.Intersect(b.extents[cycle.extents+column])
			for i := range w.taps {
				if err := b.deliverPatches(&w.taps[i], computed, column); err != nil {
					return err
				}
			}
			if needsClearing && computed.Cycle == c.Domain.Cycles {
				b.clearColumn(computed, column)
			}
		}
	}
	for i := range cycles {
		if population := cycles[i].population; population != 0 {
			s.counts[task.FirstCycle+i].Add(population)
		}
	}
	return w.writeBoundaryRecord(b, task, cycles)
}

// initTaskCycle initializes cycle for computing block of b at cycle t, with its column halo at haloOffset.
func (w *worker) initTaskCycle(cycle *taskCycle, b *bandBuffer, block geometry.Block, t, haloOffset int) {
	s := w.sweep
	c := &s.config
	cycle.tile = c.tiling.Tile(block, t)
	cycle.extents = s.extentIndexes[t].tileOffset(block)
	cycle.columnCount = s.extentIndexes[t].columnCount
	cycle.rowCount = c.alignedRowCount(b.index, t)
	cycle.haloOffset = haloOffset
	cycle.isCounted = t >= s.request.FirstCountedCycle
	cycle.population = 0
	cycle.previousColumnCount = 0
	if t <= b.firstCycle {
		return
	}
	previous := &s.extentIndexes[t-1]
	predecessors := &cycle.predecessorExtents
	cycle.previousExtents = previous.tileOffset(block)
	cycle.previousColumnCount = previous.columnCount
	if block == previous.tiles.First {
		// Copying an array literal causes a store-forwarding stall.
		predecessors[0] = noTile
		predecessors[1] = noTile
		predecessors[2] = noTile
		return
	}
	for i, predecessor := range block.Predecessors() {
		predecessors[i] = previous.tileOffset(predecessor)
	}
}

// stepColumn computes column of cycle.tile, and reports whether its extent is nonempty. The previous
// column of the same cycle, and the same column of the previous cycle, must have been computed.
func (w *worker) stepColumn(b *bandBuffer, cycle *taskCycle, column int) bool {
	s := w.sweep
	t := cycle.tile.Cycle
	extent := &b.extents[cycle.extents+column]
	if t == 0 {
		b.loadColumn(s.request.Start, column)
		*extent = b.expandExtent(geometry.Extent{}, cycle.tile, column)
		if cycle.isCounted {
			startBrick := kernel.StridedBricks{First: b.brickOffset(0, column, 0, 0), Stride: b.stride, BrickCount: 1}
			cycle.population += b.countCells(0, startBrick)
		}
		return !extent.Empty()
	}
	// A new brick is nonzero only next to a nonzero input brick, or through its row halo or column halo.
	input := b.findInputExtent(cycle, column)
	storesRowHalo := s.config.storesRowHalo(t)
	output := input.Dilate()
	if storesRowHalo {
		output = output.Union(s.rowHalos.extents[cycle.extents+column])
	}
	if column > 0 {
		output = b.expandExtentByColumnHalo(output, cycle, cycle.tile.Intersect(b.extents[cycle.extents+column-1]))
	} else if b.in != nil {
		output = b.expandExtentByColumnHalo(output, cycle, cycle.tile)
	}
	if output.Empty() {
		*extent = geometry.Extent{}
		return false
	}
	tile := cycle.tile.Intersect(output)
	var rowHalo rowHaloTile
	if storesRowHalo {
		s.rowHalos.locateTile(&rowHalo, cycle.tile, column)
	}
	if s.arena.Mapped() {
		firstSlabOffset := b.brickOffset(t, column, tile.Z0, tile.W0)
		lastSlabOffset := b.brickOffset(t, column, tile.Z0, int(tile.WEnd)-1)
		s.arena.Prefault(firstSlabOffset, lastSlabOffset+1)
		s.arena.Prefault(rowHalo.offset, rowHalo.end)
	}
	if len(w.taps) > 0 && t == s.config.Domain.Cycles {
		// No cycle reads the halo bits of the last one, so they are zeroed for Patch.ZeroHalo.
		clear(b.words[cycle.haloOffset:cycle.haloEnd()])
	}
	w.callKernel(b, cycle, tile, column, int(input.WEnd), &rowHalo)
	if storesRowHalo {
		rowHaloExtent := b.scanExtent(geometry.Extent{}, tile, kernel.Margin, rowHalo.slabOffset)
		s.rowHalos.extents[cycle.extents+column] = rowHaloExtent
	}
	// A smaller extent saves work only in later cycles, so the last cycle is not scanned.
	*extent = tile.Extent
	if t%extentShrinkInterval == 0 && t < s.config.Domain.Cycles {
		*extent = b.expandExtent(geometry.Extent{}, tile, column)
	}
	return !extent.Empty()
}

// callKernel computes tile, which is a part of cycle.tile, in column. The input slabs from inputWEnd on are empty.
func (w *worker) callKernel(
	b *bandBuffer, cycle *taskCycle, tile geometry.Tile, column, inputWEnd int, rowHalo *rowHaloTile,
) {
	b.fillGhostLayers(tile, column, inputWEnd)
	var args kernel.TileColumn // copying a struct literal causes a store-forwarding stall
	args.Stride = b.stride
	args.RowCount = cycle.rowCount
	args.SlabCount = tile.SlabCount()
	args.BrickCount = int(tile.ZEnd) - tile.Z0
	args.FirstSlabBricks = tile.W0 + 1 - tile.Z0
	args.OnSymmetryPlane = tile.Z0 == 0
	args.First = b.brickOffset(tile.Cycle, column, tile.Z0, tile.W0)
	args.Pitch = b.slabPitch(tile.Cycle, tile.W0)
	args.NonemptySlabs = inputWEnd - (tile.W0 - 1)
	args.ZeroSlab = zeroSlabOffset
	args.PartialSums = w.partialSumsOffset
	args.ColumnHalo = cycle.haloOffset
	args.RowHalo = rowHalo.slabOffset(int(tile.WEnd) - 1)
	args.RowHaloBricks = rowHalo.brickCount
	if b.symmetry.Is3D {
		args.Is3D = true
		args.FirstSlabBricks = args.BrickCount
		args.NonemptySlabs = inputWEnd
		args.Pitch = 0
	}
	population := b.kernel.Step(b.words, &args, cycle.isCounted)
	if cycle.isCounted {
		overcount := b.computeSymmetryOvercount(tile, column)
		cycle.population += int64(b.symmetry.InteriorMultiplicity())*int64(population) - overcount
	}
}
