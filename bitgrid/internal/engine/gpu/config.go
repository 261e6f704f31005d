package gpu

import (
	"cmp"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
)

const (
	// groupSize is the number of work-items in a work-group of any kernel.
	groupSize = 128
	// maxGroupRows is the height of a row group, whose work-items access contiguous memory and are skipped together.
	maxGroupRows = 32
	// wordCells is the width of a device column. A column of package geometry, or host column, is narrower.
	wordCells = 64
	// minBandRows is the height of the thinnest band, and divides every other.
	minBandRows = boundary.RowAlignment
)

// A config is a strip with every size chosen.
type config struct {
	engine.StripSpec
	device *opencl.Device

	bandRows       int
	tileSlabs      int // the number of slabs that one work-item computes
	chunkLength    int // the number of layers along z that one work-item computes
	maxLaunchWords int64
	threadCount    int  // the number of host threads for taps and boundary records
	hasSpareBand   bool // a third band buffer holds the last cycle of one band while the next is computed
}

// chooseConfig returns the fastest configuration of spec within limits, or else the smallest.
func (e *Engine) chooseConfig(spec engine.StripSpec, limits engine.Limits) config {
	c := config{
		StripSpec:      spec,
		device:         &e.device,
		bandRows:       minBandRows,
		tileSlabs:      e.tuning.selectTileSlabs(spec.Domain.Symmetry),
		chunkLength:    e.tuning.chooseChunkLength(&spec),
		maxLaunchWords: chooseMaxLaunchWords(&e.device),
		threadCount:    max(limits.ThreadCount, 1),
	}
	rowCount := spec.Domain.RowCount(min(spec.Domain.Cycles, engine.MaxPlannableCycles))
	switch {
	case spec.HasBoundary():
		c.bandRows = spec.Sizes.BandRows
	case spec.Sizes.BandRows > 0:
		c.bandRows = geometry.RoundUp(min(spec.Sizes.BandRows, rowCount), minBandRows)
	case spec.Domain.Cycles < engine.MaxPlannableCycles:
		c.bandRows = c.chooseFastestBandRows()
		for c.bandRows > minBandRows && !c.estimateFootprint().Fits(limits) {
			c.bandRows = max(minBandRows, c.bandRows/2)
			if c.bandRows > maxGroupRows {
				c.bandRows = geometry.RoundUp(c.bandRows, maxGroupRows)
			}
		}
	}
	for c.threadCount > 1 && c.estimateFootprint().HostBytes > limits.HostBytes {
		c.threadCount /= 2
	}
	// The spare buffer hides the transfers of a discrete device. It never displaces another use of the memory.
	if limits.HasTaps && !e.device.SharesHostMemory && spec.Domain.Cycles < engine.MaxPlannableCycles {
		c.hasSpareBand = c.bandCount() > 1
		if !c.estimateFootprint().Fits(limits) {
			c.hasSpareBand = false
		}
	}
	return c
}

// chooseChunkLength returns the chunk length of t, unless spec has the short tiles of a test.
func (t tuning) chooseChunkLength(spec *engine.StripSpec) int {
	if size := spec.Sizes.TileBricks; size > 0 && size < boundary.MaxTileBricks {
		return size
	}
	if spec.Domain.Symmetry.Is3D {
		return t.chunkLength3D
	}
	return t.chunkLength4D
}

// chooseFastestBandRows returns a height at which the row halos add
// little memory traffic, and the last cycle fills about half a launch.
func (c *config) chooseFastestBandRows() int {
	const minFastRows, maxRows = 2 * maxGroupRows, 1024
	rowWords := float64(c.maxDeviceColumnCount()) * float64(c.layerCount())
	rowCount := int(min(max(float64(c.maxLaunchWords)/2/rowWords, minFastRows), maxRows))
	return geometry.RoundUp(min(rowCount, c.Domain.RowCount(c.Domain.Cycles)), maxGroupRows)
}

// chooseMaxLaunchWords limits a launch to a few tens of milliseconds on a slow
// device, far below the timeout of a display's watchdog.
func chooseMaxLaunchWords(device *opencl.Device) int64 {
	const gpuWordsPerUnit, cpuWordsPerUnit = 1 << 22, 1 << 18
	if device.Type&opencl.TypeCPU != 0 {
		return int64(device.ComputeUnitCount) * cpuWordsPerUnit
	}
	return int64(device.ComputeUnitCount) * gpuWordsPerUnit
}

// ChooseSizes implements engine.Engine.
func (e *Engine) ChooseSizes(domain geometry.Domain, overrides boundary.Sizes, limits engine.Limits) boundary.Sizes {
	// The band buffers take memory from the row halos, and so add strips. These heights keep them near a tenth of it.
	const cyclesPerRowIn3D, maxRowsIn3D = 16, 512
	// maxCycleWords keeps a record within one block of the entropy coder.
	const maxCycleWords = 4096
	rows := maxGroupRows
	if domain.Symmetry.Is3D {
		rows = min(max(domain.Cycles/cyclesPerRowIn3D/maxGroupRows*maxGroupRows, rows), maxRowsIn3D)
	}
	for ; ; rows = geometry.RoundUp(rows/2, minBandRows) {
		bandRows := min(cmp.Or(overrides.BandRows, rows), domain.RowCount(domain.Cycles))
		bandRows = geometry.RoundUp(bandRows, minBandRows)
		sizes := boundary.Sizes{
			BandRows:   bandRows,
			TileBricks: cmp.Or(overrides.TileBricks, boundary.MaxTileBricks),
			TileSlabs:  cmp.Or(overrides.TileSlabs, max(maxCycleWords/bandRows, 2)),
		}
		firstColumn := engine.StripSpec{
			Domain: domain,
			Strip:  geometry.Strip{End: 1},
			In:     engine.FileBoundary,
			Out:    engine.FileBoundary,
			Sizes:  sizes,
		}
		if rows == minBandRows || e.EstimateFootprint(firstColumn, limits).Fits(limits) {
			return sizes
		}
	}
}

func (c *config) bandCount() int {
	return c.Domain.CountBands(c.bandRows)
}

// bandRowCount returns the number of rows of band that are inside the light cone at cycle t.
func (c *config) bandRowCount(band, t int) int {
	return c.Domain.CountRowsInBand(c.bandRows, band, t)
}

// countBandWords returns the part of CycleWords(t) that is in band.
func (c *config) countBandWords(band, t int) int64 {
	return c.Domain.Symmetry.LayerCount(t) * int64(c.ColumnCount(t)) * int64(c.bandRowCount(band, t))
}

// firstCycle returns the first cycle at which the strip's part of band, with the previous band's rows, can have cells.
func (c *config) firstCycle(band int) int {
	return c.Domain.FindFirstCycleOfBand(c.bandRows, band, c.Strip.First)
}

// cellEnd returns the number of cells in a row of the strip, including those of the boundary on its left.
func (c *config) cellEnd() int {
	return geometry.HaloWidth + c.Strip.ColumnCount()*geometry.ColumnCells
}

// maxDeviceColumnCount returns the number of device columns in a band buffer.
func (c *config) maxDeviceColumnCount() int { return geometry.CeilDiv(c.cellEnd(), wordCells) }

// deviceColumnCount returns the number of device columns that the light cone reaches at cycle t.
func (c *config) deviceColumnCount(t int) int {
	return min(geometry.CeilDiv(max(c.startCellEnd()+2*t, 0), wordCells), c.maxDeviceColumnCount())
}

// startCellEnd returns the end of the start in the numbering of cellEnd.
// It is negative if the strip lies beyond the start.
func (c *config) startCellEnd() int {
	return geometry.HaloWidth + c.Domain.Width - c.Strip.First*geometry.ColumnCells
}

// brickWordCount returns the number of words of one layer of one column in a band buffer.
func (c *config) brickWordCount() int { return c.bandRows + geometry.HaloWidth }

// layerCount returns the number of layers of one column in a band buffer.
func (c *config) layerCount() int64 { return c.Domain.Symmetry.LayerCount(c.Domain.Cycles) }

func (c *config) groupRows() int  { return min(c.bandRows, maxGroupRows) }
func (c *config) groupCount() int { return geometry.CeilDiv(c.bandRows, maxGroupRows) }

// hasRowHalo reports whether cycle t has a row halo.
// Every band loads cycle 0 from the start, and none reads the last cycle.
func (c *config) hasRowHalo(t int) bool {
	return 0 < t && t < c.Domain.Cycles && c.bandCount() > 1 && c.deviceColumnCount(t) > 0
}

// rowHaloWordCount returns the size of the row halo of cycle t.
func (c *config) rowHaloWordCount(t int) int64 {
	if !c.hasRowHalo(t) {
		return 0
	}
	return geometry.HaloWidth * c.Domain.Symmetry.LayerCount(t) * int64(c.deviceColumnCount(t))
}
