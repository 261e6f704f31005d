package cpu

import (
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// maxCyclesPerTask is the number of cycles of the longest run whose pencils all fit one kernel call.
const maxCyclesPerTask = kernel.MaxBricks

// A config is a strip with all tuning parameters chosen. It determines the sweep's memory.
type config struct {
	engine.StripSpec // the strip; without a boundary, its Sizes are only overrides

	tiling           geometry.Tiling
	rowAlignment     int // power of two that divides each computed row count; at least the kernel's lanes
	bandRows         int // rows in a band, a multiple of rowAlignment
	cyclesPerTask    int // cycles in a full task, at most maxCyclesPerTask; no task crosses a multiple of it
	columnGroupCount int // number of tasks that the columns are divided among, so that bands can be pipelined
	bandsInFlight    int
	workerCount      int

	// isBox gives every band its own buffer, so that all bands can advance one cycle at a time.
	isBox bool
}

func (c *config) footprint() engine.Footprint {
	return engine.Footprint{
		HostBytes:     c.hostBytes(),
		ThreadCount:   c.workerCount,
		BandsInFlight: c.bandsInFlight,
		TileZ:         c.tiling.TileBricks,
		TileW:         c.tiling.TileSlabs,
	}
}

// bufferCount returns the number of band buffers.
func (c *config) bufferCount() int {
	if c.isBox {
		return c.bandCount()
	}
	return c.bandsInFlight
}

// bandCount returns the number of bands in the last cycle.
func (c *config) bandCount() int {
	return c.Domain.CountBands(c.bandRows)
}

// stride returns the number of words in a brick.
func (c *config) stride() int { return c.bandRows + kernel.Margin }

// columnGroupStart returns the first column of group, relative to the strip.
func (c *config) columnGroupStart(group int) int {
	return group * c.Strip.ColumnCount() / c.columnGroupCount
}

// taskColumnCount returns the number of task's columns that exist at cycle t.
func (c *config) taskColumnCount(task schedule.Task, t int) int {
	return max(0, min(c.ColumnCount(t), c.columnGroupStart(task.ColumnGroup+1))-c.columnGroupStart(task.ColumnGroup))
}

// reusesColumnBuffer reports whether one task takes each column through all cycles. The
// columns of a band then use the same words in sequence, which therefore stay in the cache.
func (c *config) reusesColumnBuffer() bool {
	return !c.isBox && c.cyclesPerTask > c.Domain.Cycles && c.tiling.IsSingleBlock(c.Domain.Cycles)
}

// bandRowCount returns the number of rows of band that are in the light cone at cycle t.
func (c *config) bandRowCount(band, t int) int {
	return c.Domain.CountRowsInBand(c.bandRows, band, t)
}

// alignedRowCount returns bandRowCount, rounded up to a positive multiple of rowAlignment.
func (c *config) alignedRowCount(band, t int) int {
	return (max(c.bandRowCount(band, t), 1) + c.rowAlignment - 1) &^ (c.rowAlignment - 1)
}

// bandFirstCycle returns the first cycle whose light cone reaches band or its halos in this strip.
func (c *config) bandFirstCycle(band int) int {
	return c.Domain.FindFirstCycleOfBand(c.bandRows, band, c.Strip.First)
}

// newTaskGraph returns the tasks of firstCycle..lastCycle.
func (c *config) newTaskGraph(firstCycle, lastCycle int) schedule.TaskGraph {
	bandCount := min(c.bandCount(), geometry.CeilDiv(c.Domain.RowCount(lastCycle)+kernel.Margin, c.bandRows))
	return schedule.TaskGraph{
		Tiling:           c.tiling,
		FirstCycle:       firstCycle,
		LastCycle:        lastCycle,
		CyclesPerTask:    c.cyclesPerTask,
		ColumnGroupCount: c.columnGroupCount,
		BandCount:        bandCount,
		BandsInFlight:    c.bandsInFlight,
	}
}

// countTaskWords returns task's part of the sum of CycleWords.
func (c *config) countTaskWords(task schedule.Task) (total int64) {
	for t := task.FirstCycle; t <= task.LastCycle; t++ {
		layerCount := countLayersInTile(c.Domain.Symmetry, c.tiling.Tile(task.Block, t))
		total += int64(layerCount) * int64(c.taskColumnCount(task, t)) * int64(c.bandRowCount(task.Band, t))
	}
	return total
}
