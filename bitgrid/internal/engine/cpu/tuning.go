package cpu

import (
	"cmp"
	"math"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

const (
	// defaultCyclesPerTask amortizes loading a tile column into the cache. A larger value would delay dependent tasks.
	defaultCyclesPerTask = 8

	// minUpdatesPerWorker takes a few tenths of a millisecond. Less work does not amortize starting a goroutine.
	minUpdatesPerWorker = 1e7
	// maxWorkerCount exceeds the number of concurrent tasks of any run.
	maxWorkerCount = 4096

	// A tile reads two more layers than it writes, along z and along w. That overhead is small
	// from minEfficientPencilBricks on, and exceeds the cost of cache misses below minTileSize.
	minEfficientPencilBricks = 20
	minTileSize              = 8

	// Below minEfficientTileSlabs, more band buffers are a cheaper source of parallelism than smaller tiles.
	minEfficientTileSlabs = 72

	// From maxBandRows on, the cost of exchanging row halos is negligible.
	maxBandRows = 64

	// Band buffers that only give each worker its own band may add extraBufferFraction
	// of a sweep's memory, clamped to minExtraBufferBytes..maxExtraBufferBytes.
	extraBufferFraction = 0.14
	minExtraBufferBytes = 32 << 20
	maxExtraBufferBytes = 384 << 20
)

// A tuner chooses the config of spec.
type tuner struct {
	spec        *engine.StripSpec
	kernel      *kernel.Kernel
	caches      cacheSizes // one worker's shares of the caches
	threadCount int
}

// chooseWorkerCount returns the number of workers, at most threadCount, that cellUpdates amortize.
func chooseWorkerCount(cellUpdates float64, threadCount int) int {
	return int(max(1, min(float64(threadCount), maxWorkerCount, cellUpdates/minUpdatesPerWorker)))
}

// initConfig sets c to the default configuration, and reports false if the run is too long to have sizes.
func (t *tuner) initConfig(c *config, cyclesPerTask int, isBox bool) bool {
	c.StripSpec = *t.spec
	c.isBox = isBox
	c.rowAlignment = t.kernel.Lanes()
	c.cyclesPerTask = cyclesPerTask
	c.columnGroupCount = 1
	c.bandsInFlight = 1
	c.workerCount = chooseWorkerCount(c.Domain.CellUpdates(), t.threadCount)
	if c.Domain.Cycles >= engine.MaxPlannableCycles {
		return false
	}
	t.chooseTileSizes(c, t.maxBandRowsForL1(t.kernel.SlabsPerPass()))
	return true
}

// tuneStrip sets c to the fastest config within maxBytes, or to the smallest if none fits.
func (t *tuner) tuneStrip(c *config, maxBytes uint64) {
	if !t.initConfig(c, defaultCyclesPerTask, false) {
		return
	}
	if maxBytes == 0 || maxBytes < engine.Unlimited && c.hostBytes() > maxBytes {
		t.shrinkToBudget(c, maxBytes)
	} else {
		t.increaseParallelism(c, maxBytes)
	}
}

// shrinkToBudget reduces the band height, and then the worker count, until c fits maxBytes.
func (t *tuner) shrinkToBudget(c *config, maxBytes uint64) {
	shortBands := *c
	t.chooseTileSizes(&shortBands, kernel.MaxLanes)
	if shortBands.hostBytes() < c.hostBytes() {
		*c = shortBands
	}
	workerCount := c.workerCount
	c.workerCount = 1
	if maxBytes == 0 || c.hostBytes() > maxBytes {
		return
	}
	c.workerCount = workerCount
	for c.hostBytes() > maxBytes {
		c.workerCount /= 2
	}
	t.increaseParallelism(c, maxBytes)
}

// tuneBox is tuneStrip for a Box. Its smallest config has a single band, and so the fewest row halos.
func (t *tuner) tuneBox(c *config, maxBytes uint64) {
	if !t.initConfig(c, 1, true) {
		return
	}
	c.bandsInFlight = min(c.workerCount, c.bandCount(), schedule.MaxBandsInFlight)
	if c.hostBytes() <= maxBytes {
		c.pipelineBands(c.Domain.Symmetry.LayerCount(c.Domain.Cycles), maxBytes)
		return
	}
	c.bandsInFlight = 1
	t.chooseTileSizes(c, math.MaxInt)
	for c.workerCount > 1 && c.hostBytes() > maxBytes {
		c.workerCount /= 2
	}
}

// choosePortableSizes fills the zero fields of overrides for a processor with 48 KiB of L1 and the widest kernel.
func choosePortableSizes(domain geometry.Domain, overrides boundary.Sizes) boundary.Sizes {
	const (
		slabsPerPass = 2
		tileSlabs    = 128
	)
	t := tuner{spec: &engine.StripSpec{Domain: domain}, caches: cacheSizes{l1: 48 << 10}}
	bandRows := cmp.Or(overrides.BandRows, t.maxBandRowsForL1(slabsPerPass))
	bandRows = min(bandRows, domain.RowCount(domain.Cycles))
	bandRows = geometry.RoundUp(bandRows, boundary.RowAlignment)
	return boundary.Sizes{
		BandRows:   bandRows,
		TileBricks: cmp.Or(overrides.TileBricks, t.maxPencilBricks(bandRows, slabsPerPass)),
		TileSlabs:  cmp.Or(overrides.TileSlabs, tileSlabs),
	}
}

// computeUsableCacheBytes returns the part of a cache for the working set. The rest is for streamed data.
func computeUsableCacheBytes(cacheBytes int) int { return cacheBytes / 4 * 3 }

// chooseTileSizes sets the band and tile sizes of c, so that a pencil stays in L1 and a tile
// column in L2. spec.Sizes override them and bandRows, and a boundary's format determines them all.
func (t *tuner) chooseTileSizes(c *config, bandRows int) {
	if c.HasBoundary() {
		// Each task reads and writes exactly one record.
		c.tiling = new(c.Format(0)).Tiling()
		c.bandRows = c.Sizes.BandRows
		c.rowAlignment = boundary.RowAlignment
		c.cyclesPerTask = boundary.CyclesPerRecord
		return
	}
	overrides := &t.spec.Sizes
	n := c.Domain.Cycles
	bandRows = max(cmp.Or(overrides.BandRows, bandRows), kernel.Margin)
	c.bandRows = geometry.RoundUp(min(bandRows, c.Domain.RowCount(n)), c.rowAlignment)
	tileBricks := cmp.Or(overrides.TileBricks, t.maxPencilBricks(c.bandRows, t.kernel.SlabsPerPass()))
	pencilBytes := 8 * c.stride() * tileBricks
	tileSlabs := cmp.Or(overrides.TileSlabs, max(minTileSize, computeUsableCacheBytes(t.caches.l2)/pencilBytes))
	if c.Domain.Symmetry.Is3D {
		tileSlabs = n + 2
	}
	// Tile borders cost time, so a tile that is larger than the run is enlarged until the skewing crosses none.
	if n < tileSlabs && overrides.TileSlabs == 0 {
		tileSlabs = geometry.ComputeSingleBlockTileSize(n)
		if n < tileBricks {
			tileBricks = tileSlabs
		}
	}
	c.tiling = geometry.Tiling{Symmetry: c.Domain.Symmetry, TileBricks: tileBricks, TileSlabs: tileSlabs}
	if c.tiling.IsSingleBlock(n) && !c.isBox {
		c.cyclesPerTask = n + 1
	}
}

func (t *tuner) maxPencilBricks(bandRows, slabsPerPass int) int {
	if t.meanSlabBricks() < minEfficientPencilBricks && bandRows <= maxBandRows {
		return kernel.MaxBricks // the diagonal z = w makes most pencils shorter
	}
	brickCount := computeUsableCacheBytes(t.caches.l1) / t.workingSetBytesPerBrick(bandRows, slabsPerPass)
	return min(max(minTileSize, brickCount), kernel.MaxBricks)
}

// workingSetBytesPerBrick returns the kernel's working set for each brick of a pencil:
// the partial sums, the slabs of one pass, and the slabs that it prefetches.
func (t *tuner) workingSetBytesPerBrick(bandRows, slabsPerPass int) int {
	stride := bandRows + kernel.Margin
	if t.spec.Domain.Symmetry.Is3D {
		return 8 * 2 * stride
	}
	return 8 * (bandRows*kernel.PartialSumWords + 2*slabsPerPass*stride)
}

// meanSlabBricks estimates the mean number of nonempty bricks in a slab, over a whole run in 4D.
func (t *tuner) meanSlabBricks() int { return t.spec.Domain.Cycles/4 + 1 }

// maxBandRowsForL1 returns the largest band height at which a pencil of an efficient length
// fits L1. Taller bands exchange fewer row halos, but need shorter pencils.
func (t *tuner) maxBandRowsForL1(slabsPerPass int) int {
	pencilBricks := min(minEfficientPencilBricks, t.meanSlabBricks())
	if domain := &t.spec.Domain; domain.Symmetry.Is3D {
		// A tile is one pencil, which must amortize the whole kernel call.
		pencilBricks = min(kernel.MaxBricks, domain.Cycles+1)
	}
	bandRows := kernel.MaxLanes
	for bandRows < maxBandRows {
		workingSetBytes := t.workingSetBytesPerBrick(bandRows+kernel.MaxLanes, slabsPerPass) * pencilBricks
		if workingSetBytes > computeUsableCacheBytes(t.caches.l1) {
			break
		}
		bandRows += kernel.MaxLanes
	}
	return bandRows
}

// increaseParallelism adds band buffers and shortens the tiles of c until all
// workers have tasks, or maxBytes is reached. The cheapest changes come first.
func (t *tuner) increaseParallelism(c *config, maxBytes uint64) {
	if c.workerCount == 1 {
		return
	}
	trySet := func(field *int, value int) bool {
		previous := *field
		*field = value
		if c.bandsInFlight > min(c.workerCount, c.bandCount(), schedule.MaxBandsInFlight) || c.hostBytes() > maxBytes {
			*field = previous
			return false
		}
		return true
	}
	tryAddBuffer := func() bool { return trySet(&c.bandsInFlight, c.bandsInFlight+1) }
	shortenTiles := func(minSlabs int) {
		if t.spec.Sizes.TileSlabs != 0 || c.Domain.Symmetry.Is3D {
			return
		}
		for !c.reusesColumnBuffer() && c.lacksParallelism() && c.tiling.TileSlabs > minSlabs {
			if !trySet(&c.tiling.TileSlabs, max(minSlabs, c.tiling.TileSlabs*7/8)) {
				return
			}
		}
	}
	// Workers in different bands share only the row halos.
	offsets := c.computeOffsets()
	extraWords := min(max(extraBufferFraction*float64(offsets.end), minExtraBufferBytes/8), maxExtraBufferBytes/8)
	extraBufferCount := int(extraWords / float64(offsets.bufferWords))
	for c.bandsInFlight <= extraBufferCount {
		if !tryAddBuffer() {
			break
		}
	}
	shortenTiles(minEfficientTileSlabs)
	for c.lacksParallelism() {
		if !tryAddBuffer() {
			break
		}
	}
	shortenTiles(2 * minTileSize)
	c.pipelineBands(c.Domain.Symmetry.CountLayersBeforeCycle(c.Domain.Cycles+1), maxBytes)
}

// pipelineBands makes tasks smaller until every worker can run in its own band. A task depends on
// the same task of the previous band, so the pipeline depth is layerCount, the layers that a band
// computes, divided by those of the largest task.
func (c *config) pipelineBands(layerCount int64, maxBytes uint64) {
	const bandsPerWorker = 2
	n := c.Domain.Cycles
	symmetry := c.Domain.Symmetry
	workerCount := float64(c.workerCount)
	tileSlabs := min(c.tiling.TileSlabs, symmetry.SlabCount(n))
	tileLayerCount := min(float64(c.tiling.TileBricks)*float64(tileSlabs), float64(symmetry.LayerCount(n)))
	pipelineDepth := func(c *config) float64 {
		return float64(c.columnGroupCount) * max(1, float64(layerCount)/(float64(c.cyclesPerTask)*tileLayerCount))
	}
	if c.bandsInFlight == 1 || pipelineDepth(c) >= workerCount {
		return
	}
	candidate := *c
	groupCount := int(math.Ceil(bandsPerWorker * workerCount / pipelineDepth(c)))
	candidate.columnGroupCount = min(groupCount, c.Strip.ColumnCount())
	for pipelineDepth(&candidate) < workerCount && candidate.cyclesPerTask > 1 && !c.HasBoundary() {
		candidate.cyclesPerTask /= 2
	}
	if candidate.hostBytes() > maxBytes {
		return
	}
	*c = candidate
	// With exactly one band each, the slowest worker would stall all the others.
	candidate.bandsInFlight = min(c.bandsInFlight+c.bandsInFlight/2, c.bandCount(), schedule.MaxBandsInFlight)
	if candidate.hostBytes() <= maxBytes {
		*c = candidate
	}
}

// lacksParallelism reports whether workers would often be idle. The parallelism
// of one band is its number of tasks, divided by the length of the critical path.
func (c *config) lacksParallelism() bool {
	const tasksPerWorker = 1.2
	n := float64(c.Domain.Cycles)
	symmetry := c.Domain.Symmetry
	tileBricks := float64(c.tiling.TileBricks)
	tileSlabs := float64(min(c.tiling.TileSlabs, symmetry.SlabCount(c.Domain.Cycles)))
	layerCount := float64(symmetry.CountLayersBeforeCycle(c.Domain.Cycles + 1))
	taskCount := layerCount / (defaultCyclesPerTask * tileBricks * tileSlabs)
	criticalPath := n/defaultCyclesPerTask + n/tileBricks + n/float64(c.tiling.TileSlabs)
	parallelism := float64(c.bandsInFlight) * max(1, taskCount/criticalPath)
	requiredParallelism := min(tasksPerWorker*float64(c.workerCount), 2*float64(c.workerCount-1))
	return parallelism < requiredParallelism
}
