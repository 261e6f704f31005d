package cpu

import (
	"image"
	"math/rand/v2"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// modelEngine has the fastest kernel, with 48 KiB of L1 and 1 MiB of L2 for each worker.
var modelEngine = &Engine{
	kernel:    kernel.Supported()[0],
	getCaches: func(int) cacheSizes { return cacheSizes{l1: 48 << 10, l2: 1 << 20} },
}

func newFullSpec(width, height int, is3D bool, n int) engine.StripSpec {
	domain := geometry.NewDomain(image.Rect(0, 0, width, height), geometry.Symmetry{Is3D: is3D}, n)
	return engine.StripSpec{Domain: domain, Strip: domain.FullStrip()}
}

func (e *Engine) newConfig(spec engine.StripSpec, threadCount int, maxBytes uint64) (c config) {
	t := e.newTuner(&spec, engine.Limits{ThreadCount: threadCount})
	t.tuneStrip(&c, maxBytes)
	return c
}

func TestFootprintFitsAnyLimitAboveMinimum(t *testing.T) {
	estimators := []func(engine.StripSpec, engine.Limits) engine.Footprint{
		modelEngine.EstimateFootprint,
		modelEngine.EstimateBoxFootprint,
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		spec := newFullSpec(1+random.IntN(3000), 1+random.IntN(3000), random.IntN(2) == 0, random.IntN(500))
		limits := engine.Limits{ThreadCount: 1 << random.IntN(13)}
		for _, estimate := range estimators {
			smallest := estimate(spec, limits.WithBytes(0)).HostBytes
			fastest := estimate(spec, limits.WithBytes(engine.Unlimited)).HostBytes
			limits.HostBytes = smallest + random.Uint64N(1+max(smallest, fastest)-smallest)
			got := estimate(spec, limits)
			if !got.Fits(limits) || got.ThreadCount < 1 || got.ThreadCount > limits.ThreadCount {
				t.Fatalf("footprint of %+v = %+v, expected one within %+v", spec, got, limits)
			}
		}
	}
}

// Each task depends on the same task of the previous band, so a band of one task would serialize the run.
func TestShortRunsHaveTasksForAllWorkers(t *testing.T) {
	const workerCount = 4
	specs := []engine.StripSpec{
		newFullSpec(4096, 4096, false, 6),
		newFullSpec(1000, 700, false, 30),
		newFullSpec(1, 65536, false, 30),
	}
	for _, spec := range specs {
		c := modelEngine.newConfig(spec, workerCount, engine.Unlimited)
		taskCount := c.columnGroupCount * geometry.CeilDiv(spec.Domain.Cycles+1, c.cyclesPerTask)
		if min(taskCount, c.bandsInFlight) < workerCount {
			t.Errorf("tuneStrip(%+v) has %d bands in flight of %d tasks each, expected at least %d of both",
				spec.Domain, c.bandsInFlight, taskCount, workerCount)
		}
	}
}

// A comparison of the engine with itself relies on the tile borders that it requests.
func TestShortRunKeepsTileSizeOverrides(t *testing.T) {
	spec := newFullSpec(3, 3, false, 15)
	spec.Sizes = boundary.Sizes{TileBricks: 16, TileSlabs: 16}
	got := modelEngine.EstimateFootprint(spec, engine.Limits{HostBytes: engine.Unlimited, ThreadCount: 1})
	if got.TileZ != 16 || got.TileW != 16 {
		t.Errorf("EstimateFootprint(%+v) has tiles of %d × %d, expected 16 × 16", spec.Sizes, got.TileZ, got.TileW)
	}
}

func TestRowHaloWordsEqualsSumOverCycles(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		c := config{StripSpec: newFullSpec(1+random.IntN(200), 200, random.IntN(2) == 0, random.IntN(400)), bandRows: 8}
		c.Strip.First = random.IntN(c.Domain.FullStrip().End)
		c.Strip.End = c.Strip.First + random.IntN(c.Domain.FullStrip().End-c.Strip.First+1)
		var expected int64
		for cycle := 1; cycle < c.Domain.Cycles; cycle++ {
			expected += int64(c.ColumnCount(cycle)) * c.Domain.Symmetry.LayerCount(cycle) * kernel.Margin
		}
		if got := c.rowHaloWords(c.Strip); got != expected {
			t.Fatalf("%+v: rowHaloWords(%+v) = %d, expected %d", c.Domain, c.Strip, got, expected)
		}
	}
}
