package gpu

import (
	"math"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

const (
	wordBytes = 8

	// A driver takes about this much memory on the host, and for its context on a discrete device.
	driverHostBytes, driverDeviceBytes = 512 << 20, 640 << 20

	// A transfer pipeline has one staging buffer for each of its three stages, and a spare.
	slotCount = 4
)

// EstimateFootprint implements engine.Engine.
func (e *Engine) EstimateFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	c := e.chooseConfig(spec, limits)
	return c.estimateFootprint()
}

func (c *config) estimateFootprint() engine.Footprint {
	footprint := engine.Footprint{
		HostBytes:      math.MaxUint64,
		DeviceBytes:    c.estimateBufferBytes(),
		ThreadCount:    c.threadCount,
		OverlapsCoding: true,
		BandsInFlight:  1,
		TileZ:          c.chunkLength,
		TileW:          c.tileSlabs,
	}
	if c.Domain.Cycles >= engine.MaxPlannableCycles {
		return footprint
	}
	pinnedWords := c.startWordCount() + c.counterWordCount() + c.stagingWordCount() + c.lastExtentWordCount()
	boundaryBytes := c.BoundaryBytes(footprint.BandsInFlight, c.threadCount)
	footprint.HostBytes = engine.AddBytes(engine.SaturateBytes(driverHostBytes+pinnedWords*wordBytes), boundaryBytes)
	if c.device.SharesHostMemory {
		footprint.HostBytes = engine.AddBytes(footprint.HostBytes, footprint.DeviceBytes)
	} else {
		footprint.DeviceBytes = engine.AddBytes(footprint.DeviceBytes, driverDeviceBytes)
	}
	return footprint
}

// estimateBufferBytes returns the total size of the sweep's device buffers,
// or math.MaxUint64 if one of them exceeds the device's largest allocation.
func (c *config) estimateBufferBytes() uint64 {
	if c.Domain.Cycles >= engine.MaxPlannableCycles {
		return math.MaxUint64
	}
	// The row halo of one cycle is smaller than a band buffer, and so are the start and a tap's staging buffer.
	largestWords := max(c.bandWordCount(), c.extentWordCount(), c.counterWordCount())
	for _, size := range c.listSlotSizes() {
		largestWords = max(largestWords, size.wordCount())
	}
	totalWords := 2*c.bandWordCount() + 2*c.extentWordCount() + c.sumRowHaloWords() +
		c.counterWordCount() + c.startWordCount() + c.stagingWordCount()
	if c.hasSpareBand {
		totalWords += c.bandWordCount()
	}
	// The kernels address a column with 32 bits.
	columnWords := c.bandWordCount() / float64(c.maxDeviceColumnCount())
	if columnWords > math.MaxUint32 || largestWords*wordBytes > float64(c.device.MaxAllocationBytes) {
		return math.MaxUint64
	}
	return engine.SaturateBytes(totalWords * wordBytes)
}

// The sizes below are float64 because they overflow an int64 for some runs that are planned and refused.

func (c *config) bandWordCount() float64 {
	return float64(c.maxDeviceColumnCount()) * float64(c.brickWordCount()) * float64(c.layerCount())
}

// startWordCount returns the size of one layer of a band in host words.
func (c *config) startWordCount() float64 {
	return float64(c.Strip.ColumnCount()) * float64(c.brickWordCount())
}

func (c *config) counterWordCount() float64 { return float64(c.Domain.Cycles+1) * groupSize }

// extentWordCount returns an upper bound on the size of one band's extent tables.
func (c *config) extentWordCount() float64 {
	cycles := float64(c.Domain.Cycles)
	return math.Ceil((cycles + 1) * c.estimateTableWords(cycles/2))
}

// lastExtentWordCount returns an upper bound on the number of words that the last cycle's extent table overlaps.
func (c *config) lastExtentWordCount() float64 {
	return math.Ceil(c.estimateTableWords(float64(c.Domain.Cycles))) + 2
}

// estimateTableWords returns an upper bound on the size of the extent table of cycle, which is linear in cycle.
func (c *config) estimateTableWords(cycle float64) float64 {
	tileCount := 1.0
	if !c.Domain.Symmetry.Is3D {
		tileCount = 2 + cycle/float64(c.tileSlabs)
	}
	return tileCount * float64(c.groupCount()) * float64(c.maxDeviceColumnCount()) * extentBytes / wordBytes
}

// sumRowHaloWords returns the sum of rowHaloWordCount over all cycles.
func (c *config) sumRowHaloWords() (total float64) {
	if c.bandCount() == 1 {
		return 0
	}
	symmetry := c.Domain.Symmetry
	for column := range c.maxDeviceColumnCount() {
		firstCycle := max((column*wordCells-c.startCellEnd())/2+1, 1)
		layerCount := symmetry.CountLayersBeforeCycle(c.Domain.Cycles) - symmetry.CountLayersBeforeCycle(firstCycle)
		total += geometry.HaloWidth * float64(max(layerCount, 0))
	}
	return total
}

// stagingWordCount returns the size of all transfer pipelines, which is the same on the host and on the device.
func (c *config) stagingWordCount() (total float64) {
	for _, size := range c.listSlotSizes() {
		total += slotCount * size.wordCount()
	}
	return total
}

// listSlotSizes returns the slot size of each transfer pipeline.
func (c *config) listSlotSizes() [4]slotSize {
	return [...]slotSize{
		c.computeTapSlotSize(), // the last cycle
		c.computeTapSlotSize(), // the earlier cycles
		c.computeRecordSlotSize(c.In, c.Strip.First),
		c.computeRecordSlotSize(c.Out, c.Strip.End),
	}
}

// A slotSize is the size of a staging buffer, which has data followed by a table that describes it.
type slotSize struct{ dataWords, tableWords float64 }

func (s slotSize) wordCount() float64 { return s.dataWords + s.tableWords }

// computeTapSlotSize returns a size that amortizes the latency of a transfer, and is small beside a band buffer.
func (c *config) computeTapSlotSize() slotSize {
	const maxWords, bandShare, meanPencilBricks = 4 << 20, 64, 4
	brickWords := float64(c.bandRows)
	brickCount := max(math.Floor(min(c.bandWordCount()/bandShare, maxWords)/brickWords), maxPencilBricks)
	return slotSize{brickCount * brickWords, math.Ceil(brickCount/meanPencilBricks) * pencilWords}
}

// computeRecordSlotSize returns the size of all records of one band between
// two multiples of CyclesPerRecord, at the boundary to the left of column.
func (c *config) computeRecordSlotSize(kind engine.BoundaryKind, column int) slotSize {
	if kind == engine.NoBoundary {
		return slotSize{}
	}
	tiling := new(c.Format(column)).Tiling()
	last := c.Domain.Cycles
	first := max(last-boundary.CyclesPerRecord+1, 0)
	return slotSize{
		dataWords:  math.Ceil(tiling.MaxPencilCount(first, last)) * float64(c.bandRows),
		tableWords: math.Ceil(tiling.MaxTileCount(first, last)) * recordTileWords,
	}
}
