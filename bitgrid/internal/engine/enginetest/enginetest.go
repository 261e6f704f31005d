// Package enginetest is the conformance suite of [engine.Engine]. Its expected
// values come from package reference and from testdata, never from another engine.
package enginetest

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
)

// Run tests e, in one subtest for each part of the interface's contract.
func Run(t *testing.T, e engine.Engine) {
	t.Run("Estimates", func(t *testing.T) { testEstimates(t, e) })
	t.Run("KnownSeries", func(t *testing.T) { testKnownSeries(t, e) })
	t.Run("Cells", func(t *testing.T) { testCells(t, e) })
	t.Run("PartialTaps", func(t *testing.T) { testPartialTaps(t, e) })
	t.Run("Strips", func(t *testing.T) { testStrips(t, e) })
	t.Run("ConcurrentSweeps", func(t *testing.T) { testConcurrentSweeps(t, e) })
	t.Run("Callbacks", func(t *testing.T) { testFailingCallbacks(t, e) })
	t.Run("Stores", func(t *testing.T) { testFailingStores(t, e) })
}

// newLimits returns limits that every sweep of the suite fits.
func newLimits(e engine.Engine) engine.Limits {
	return engine.Limits{
		HostBytes:       1 << 30,
		DeviceBytes:     min(e.Describe().DeviceBytes, 512<<20),
		ThreadCount:     3,
		HostThreadCount: 3,
	}
}

// withMinBytes returns limits, lowered to the smallest footprint of spec.
func withMinBytes(e engine.Engine, spec engine.StripSpec, limits engine.Limits) engine.Limits {
	smallest := e.EstimateFootprint(spec, limits.WithBytes(0))
	limits.HostBytes = smallest.HostBytes
	limits.DeviceBytes = smallest.DeviceBytes
	return limits
}

func newFullSpec(bounds image.Rectangle, dims, cycles int) engine.StripSpec {
	domain := geometry.NewDomain(bounds, geometry.Symmetry{Is3D: dims == 3}, cycles)
	return engine.StripSpec{Domain: domain, Strip: domain.FullStrip()}
}

// randomSizes returns sizes that are valid for a boundary, and mostly so small that a short run crosses many borders.
func randomSizes(random *rand.Rand) boundary.Sizes {
	pick := func(values ...int) int { return values[random.IntN(len(values))] }
	return boundary.Sizes{
		BandRows:   boundary.RowAlignment * pick(1, 1, 2, 3, 8),
		TileBricks: pick(2, 3, 4, 7, boundary.MaxTileBricks),
		TileSlabs:  pick(2, 3, 4, 5, 8, 128),
	}
}

// RandomOverrides returns small random sizes for a strip without boundaries, whose band height need not be aligned.
func RandomOverrides(random *rand.Rand) boundary.Sizes {
	sizes := randomSizes(random)
	sizes.BandRows -= random.IntN(2) * random.IntN(boundary.RowAlignment)
	return sizes
}

func testEstimates(t *testing.T, e engine.Engine) {
	info := e.Describe()
	limits := newLimits(e)
	hasThroughput := info.DeviceThroughput+info.ThreadThroughput > 0
	hasDevice := info.DeviceID != ""
	if info.Name == "" || !hasThroughput || hasDevice != (info.DeviceBytes != 0) {
		t.Errorf("Describe() = %+v, expected a name, a positive throughput, and both or neither of the device fields",
			info)
	}
	for dims := 3; dims <= 4; dims++ {
		singleThread := engine.Limits{ThreadCount: 1}.WithBytes(engine.Unlimited)
		got, err := e.MeasureThroughput(t.Context(), geometry.Symmetry{Is3D: dims == 3}, singleThread, 1e-4)
		if err != nil || !(got > 0) || math.IsInf(float64(got), 0) {
			t.Errorf("MeasureThroughput(%dD) = %v, %v, expected a positive, finite value", dims, got, err)
		}
		for _, cycles := range []int{engine.MaxPlannableCycles, math.MaxInt} {
			unlimited := limits.WithBytes(engine.Unlimited)
			spec := newFullSpec(image.Rect(0, 0, 3, 3), dims, cycles)
			if got := e.EstimateFootprint(spec, unlimited); got.Fits(unlimited) {
				t.Errorf("EstimateFootprint(%dD, %d cycles) = %+v, expected a saturated size", dims, cycles, got)
			}
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		bounds := image.Rect(0, 0, 63+random.IntN(500), 63+random.IntN(500))
		spec := newFullSpec(bounds, 3+random.IntN(2), random.IntN(150))
		if random.IntN(2) == 0 {
			spec.Sizes = e.ChooseSizes(spec.Domain, boundary.Sizes{BandRows: random.IntN(2) * random.IntN(100)}, limits)
			spec.Out = engine.FileBoundary
			spec.Strip.End = 1 + random.IntN(spec.Strip.End-1)
			if !spec.Sizes.IsValid() {
				t.Fatalf("ChooseSizes(%+v) = %+v, expected valid sizes", spec.Domain, spec.Sizes)
			}
		}
		tight := withMinBytes(e, spec, limits)
		tight.HostBytes += random.Uint64N(tight.HostBytes + 1)
		tight.DeviceBytes += random.Uint64N(tight.DeviceBytes + 1)
		got := e.EstimateFootprint(spec, tight)
		withinLimits := got.Fits(tight) && got.ThreadCount <= tight.ThreadCount
		hasPositiveSizes := min(got.BandsInFlight, got.TileZ, got.TileW) >= 1
		if !withinLimits || !hasPositiveSizes || hasDevice != (got.DeviceBytes != 0) {
			t.Fatalf("EstimateFootprint(%+v) = %+v, expected positive sizes within %+v", spec, got, tight)
		}
	}
}

// sweepCounts returns the counts of soup8 from firstCountedCycle on.
func sweepCounts(t *testing.T, e engine.Engine, dims, cycles, firstCountedCycle int) (counts []int64, err error) {
	start := fixture.ReadStart("soup8")
	err = e.SweepStrip(t.Context(), engine.SweepRequest{
		Start:             start,
		Spec:              newFullSpec(start.Bounds(), dims, cycles),
		Limits:            newLimits(e),
		FirstCountedCycle: firstCountedCycle,
		OnCount: func(_ int, active int64) error {
			counts = append(counts, active)
			return nil
		},
	})
	return counts, err
}

func checkKnownSeries(t *testing.T, e engine.Engine, dims, cycles, firstCountedCycle int) {
	t.Helper()
	got, err := sweepCounts(t, e, dims, cycles, firstCountedCycle)
	expected := fixture.ReadKnownSeries("soup8", dims)[firstCountedCycle : cycles+1]
	if err != nil || !slices.Equal(got, expected) {
		t.Errorf("SweepStrip(soup8, %dD, cycles %d..%d) = %v, %v, expected %v",
			dims, firstCountedCycle, cycles, got, err, expected)
	}
}

func testKnownSeries(t *testing.T, e engine.Engine) {
	for dims, maxCycles := range map[int]int{3: fixture.ChooseSize(120, 50), 4: fixture.ChooseSize(45, 28)} {
		for _, cycles := range []int{0, 1, 2, 6, maxCycles} {
			for _, firstCountedCycle := range slices.Compact([]int{0, cycles / 2, cycles}) {
				checkKnownSeries(t, e, dims, cycles, firstCountedCycle)
			}
		}
	}
}

func testConcurrentSweeps(t *testing.T, e engine.Engine) {
	var group sync.WaitGroup
	for i := range 4 {
		group.Go(func() { checkKnownSeries(t, e, 3+i%2, 12+i, 0) })
	}
	group.Wait()
}

// A namedStart is a start with the number of cycles to compare, by dimensions.
type namedStart struct {
	name   string
	cells  []image.Point
	cycles map[int]int
}

func newSoup(width, height, cycles3D, cycles4D int) namedStart {
	random := rand.New(rand.NewPCG(uint64(width), uint64(height)))
	return namedStart{
		name:   fmt.Sprintf("soup%dx%d", width, height),
		cells:  fixture.GenerateSoup(random, width, height),
		cycles: map[int]int{3: cycles3D, 4: cycles4D},
	}
}

// newClusters returns small soups far apart, so that cells enter empty columns and bands through their halos.
func newClusters() namedStart {
	random := rand.New(rand.NewPCG(3, 4))
	start := namedStart{name: "clusters", cycles: map[int]int{3: 18, 4: 5}}
	for _, origin := range []image.Point{{0, 0}, {52, 30}, {118, 3}, {64, 70}, {3, 100}} {
		cluster := fixture.TransformCells(fixture.GenerateSoup(random, 5, 5), origin.Add)
		start.cells = append(start.cells, cluster...)
	}
	return start
}

// forEachStart runs test as a subtest for each start, in 3D and 4D.
func forEachStart(t *testing.T, starts []namedStart, test func(*testing.T, *referenceRun, *rand.Rand)) {
	for i, start := range starts {
		for dims := 3; dims <= 4; dims++ {
			t.Run(fmt.Sprintf("start=%s/dims=%d", start.name, dims), func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(i), uint64(dims)))
				test(t, newReferenceRun(start.cells, dims, start.cycles[dims]), random)
			})
		}
	}
}

func testCells(t *testing.T, e engine.Engine) {
	starts := []namedStart{
		newSoup(8, 8, 36, fixture.ChooseSize(17, 9)),
		newSoup(9, 2, 6, 6),
		newSoup(57, 47, 9, 4),
		{name: "empty", cycles: map[int]int{3: 2, 4: 2}},
	}
	if fixture.IsExhaustive() {
		starts = append(starts,
			newSoup(1, 1, 2, 2),
			newSoup(1, 70, 5, 3),
			newSoup(70, 1, 5, 3),
			newSoup(130, 7, 5, 3),
			newClusters(),
			namedStart{name: "outline", cells: fixture.NewSquareOutline(70), cycles: map[int]int{3: 12, 4: 4}},
		)
		// The light cone's width passes 32, 62, 64, 124 and 128,
		// and its height several multiples of 8, with both parities.
		for _, side := range []int{29, 30, 58, 59, 61, 62, 63, 64, 65, 122, 123} {
			starts = append(starts, newSoup(side, side+side%3, 4, 2+side%2))
		}
	}
	forEachStart(t, starts, func(t *testing.T, r *referenceRun, random *rand.Rand) { r.checkFullStrip(t, e, random) })
}

// CheckStart compares the cells of e with the reference for one start,
// which has no negative coordinates. It is for fuzz tests.
func CheckStart(t *testing.T, e engine.Engine, cells []image.Point, dims, cycles int, random *rand.Rand) {
	newReferenceRun(cells, dims, cycles).checkFullStrip(t, e, random)
}

// checkFullStrip compares all cells with default sizes, with random
// sizes, and with the axes transposed in the least memory.
func (r *referenceRun) checkFullStrip(t *testing.T, e engine.Engine, random *rand.Rand) {
	request := engine.SweepRequest{Spec: r.spec, Limits: newLimits(e)}
	r.checkSweep(t, e, request, r.allLayers())
	request.Spec.Sizes = RandomOverrides(random)
	r.checkSweep(t, e, request, r.allLayers())
	request.Spec.Domain.SetTransposed(!request.Spec.Domain.Transposed)
	request.Spec.Strip = request.Spec.Domain.FullStrip()
	request.Spec.Sizes = randomSizes(random)
	request.Limits = withMinBytes(e, request.Spec, request.Limits)
	r.checkSweep(t, e, request, r.allLayers())
}

func testPartialTaps(t *testing.T, e engine.Engine) {
	forEachStart(t, []namedStart{newSoup(50, 52, 12, 7)}, func(t *testing.T, r *referenceRun, random *rand.Rand) {
		n := r.spec.Domain.Cycles
		for range 4 {
			// Taps may overlap, be empty, or extend past the run.
			maxExtent := geometry.NewExtent(engine.MaxPlannableCycles, engine.MaxPlannableCycles)
			taps := []engine.Tap{
				{First: math.MinInt, Last: math.MaxInt, Layers: geometry.Tile{Extent: geometry.NewExtent(1, 1)}},
				{First: n, Last: math.MaxInt, Layers: geometry.Tile{Extent: maxExtent}},
			}
			for range 5 {
				z := random.IntN(n)
				w := random.IntN(r.spec.Domain.Symmetry.SlabCount(n) + 1)
				tap := engine.Tap{First: random.IntN(n + 2), Last: n - 1 + random.IntN(3)}
				extent := geometry.NewExtent(z+random.IntN(3), w+random.IntN(3))
				tap.Layers = geometry.Tile{Z0: z / 2, W0: w / 2, Extent: extent}
				taps = append(taps, tap)
			}
			request := engine.SweepRequest{Spec: r.spec, Limits: newLimits(e), FirstCountedCycle: random.IntN(n + 1)}
			request.Spec.Sizes = randomSizes(random)
			r.checkSweep(t, e, request, taps...)
		}
	})
}

// testStrips sweeps each strip from the reference's boundary, so no error of one strip can cancel another's.
func testStrips(t *testing.T, e engine.Engine) {
	starts := []namedStart{newSoup(120, 100, 3, 1), newSoup(54, 46, 10, 5)}
	if fixture.IsExhaustive() {
		starts = []namedStart{
			newSoup(120, 100, 9, 3),
			newSoup(50, 42, 42, 10),
			newSoup(150, 60, 17, 3),
			newSoup(62, 64, 1, 0),
			newSoup(187, 170, 3, 1),
			newClusters(),
		}
	}
	forEachStart(t, starts, func(t *testing.T, r *referenceRun, random *rand.Rand) {
		limits := newLimits(e)
		end := r.spec.Strip.End
		defaultSizes := e.ChooseSizes(r.spec.Domain, boundary.Sizes{}, limits)
		for i, sizes := range []boundary.Sizes{defaultSizes, randomSizes(random), randomSizes(random)} {
			for first := 0; first < end; {
				strip := geometry.Strip{First: first, End: min(end, first+1+random.IntN(1+i%2*2))}
				kind := []engine.BoundaryKind{engine.FileBoundary, engine.MessageBoundary}[random.IntN(2)]
				request := r.newStripRequest(t, strip, sizes, kind)
				request.Limits = limits
				if i == 2 {
					request.Limits = withMinBytes(e, request.Spec, limits)
				}
				first = strip.End
				if i == 0 {
					r.checkSweep(t, e, request) // an engine may take another path without taps
				} else {
					r.checkSweep(t, e, request, r.allLayers())
				}
			}
		}
	})
}
