package cpu

import (
	"context"
	"slices"
	"sync"
	"time"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// scaleKernelThroughput converts the cells per second of the 4D kernel on cached data to the throughput of a
// sweep, which also runs code outside the kernel and waits for memory. A cell in 3D takes fewer gates.
func scaleKernelThroughput(cellsPerSecond float64, symmetry geometry.Symmetry) engine.Throughput {
	if symmetry.Is3D {
		return engine.Throughput(1.25 * cellsPerSecond)
	}
	return engine.Throughput(0.92 * cellsPerSecond)
}

// nominalKernelThroughput returns the cells per second of k on one fast core, without timing it.
func nominalKernelThroughput(k *kernel.Kernel) float64 {
	const (
		opsPerSecond = 13.2e9
		overheadOps  = 28 // the cost of a vector's loads, stores and setup, in logic operations
	)
	vectorCells := float64(k.Lanes() * kernel.WordCells)
	return opsPerSecond * vectorCells / (vectorCells*k.OpsPerCellUpdate() + overheadOps)
}

// MeasureThroughput implements engine.Engine. All threads run concurrently, because
// they may share cores, and the clock rate may fall with the number of busy cores.
func (e *Engine) MeasureThroughput(
	ctx context.Context, symmetry geometry.Symmetry, limits engine.Limits, sampleSeconds float64,
) (engine.Throughput, error) {
	results := make([]float64, limits.ThreadCount)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = measureKernelThroughput(&e.kernel, sampleSeconds) })
	}
	group.Wait()
	var sum float64
	for _, cellsPerSecond := range results {
		sum += cellsPerSecond
	}
	return scaleKernelThroughput(sum, symmetry), ctx.Err()
}

// measureKernelThroughput returns the cells per second of k on this thread. It uses the
// minimum of many short timings, which is the one least affected by other processes.
func measureKernelThroughput(k *kernel.Kernel, sampleSeconds float64) float64 {
	column, words := newCalibrationInput()
	stepCount := k.Lanes() // tens of microseconds with any kernel
	cellsPerTiming := float64(stepCount * column.RowCount * column.BrickCount * column.SlabCount * kernel.WordCells)
	timings := make([]time.Duration, 1+int(sampleSeconds*nominalKernelThroughput(k)/cellsPerTiming))
	for i := range timings {
		startTime := time.Now()
		for range stepCount {
			k.Step(words, &column, false)
		}
		timings[i] = time.Since(startTime)
	}
	// During the first and last quarter, the other threads may not be running.
	quarter := len(timings) / 4
	minTiming := slices.Min(timings[quarter : len(timings)-quarter])
	if minTiming == 0 { // the clock's resolution is too low
		return nominalKernelThroughput(k)
	}
	return cellsPerTiming / minTiming.Seconds()
}

// newCalibrationInput returns a tile column of the size that a long run has.
// Its cells are zero, which does not change the kernel's time.
func newCalibrationInput() (c kernel.TileColumn, words []uint64) {
	const (
		rowCount    = 16
		brickCount  = 24
		slabCount   = 24
		stride      = rowCount + kernel.Margin
		pencilWords = (brickCount + 2) * stride
	)
	c = kernel.TileColumn{
		Stride:          stride,
		RowCount:        rowCount,
		SlabCount:       slabCount,
		NonemptySlabs:   slabCount + 2,
		BrickCount:      brickCount,
		FirstSlabBricks: brickCount,
		RowHaloBricks:   brickCount,
		Pitch:           pencilWords,
	}
	c.ColumnHalo = c.PartialSums + rowCount*brickCount*kernel.PartialSumWords
	c.RowHalo = c.ColumnHalo + slabCount*rowCount
	c.ZeroSlab = c.RowHalo + slabCount*brickCount*kernel.Margin
	c.First = c.ZeroSlab + pencilWords
	return c, make([]uint64, c.First+c.NonemptySlabs*pencilWords+c.NonemptySlabs*c.NonemptySlabs/2*stride)
}
