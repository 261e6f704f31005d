package gpu

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"image"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/pattern"
)

// The self-check is a run that takes every path of every kernel: it has interior steps, chunks of odd length,
// a partial row group, several bands, and a boundary. Its left strip has an interior column.
const selfCheckCycles, selfCheckBoundaryColumn = 14, 3

// selfCheckLaunchWords is small enough that the later steps and the fills take several launches.
const selfCheckLaunchWords = 1500

var selfCheckSizes = boundary.Sizes{BandRows: maxGroupRows + minBandRows, TileBricks: 7, TileSlabs: 6}

// newSelfCheckStart returns random regions, and isolated cells that exercise the rarer conditions for skipping.
func newSelfCheckStart() (*pattern.Pattern, error) {
	return pattern.FromPoints(slices.Values(slices.Concat(
		[]image.Point{{0, 0}},
		// These are in the corner of a column and a row group, and cause a birth in the diagonal neighbor alone.
		[]image.Point{{60, 30}, {61, 30}, {61, 31}},
		// The first of these dies in a band's last row, next to cells of the following band.
		[]image.Point{{20, 39}, {21, 40}, {22, 40}, {23, 40}, {20, 41}},
		generateRandomCells(image.Rect(90, 50, 140, 90)),
		// The first of these regions grows across the boundary into empty rows, and the
		// second lies on both sides of it.
		generateRandomCells(image.Rect(165, 10, 184, 60)),
		generateRandomCells(image.Rect(165, 85, 200, 100)),
	)))
}

// A sweepFunction is Engine.SweepStrip of some engine.
type sweepFunction func(context.Context, engine.SweepRequest) error

// runSelfCheck returns an error if program does not compute the same cells and counts as the reference engine.
func (e *Engine) runSelfCheck(ctx context.Context, program *opencl.Program, symmetry geometry.Symmetry) error {
	start, err := newSelfCheckStart()
	if err != nil {
		return err
	}
	domain := geometry.NewDomain(start.Bounds(), symmetry, selfCheckCycles)
	seed := maphash.MakeSeed()
	domain.SetTransposed(false)
	expected, err := summarizeRun(ctx, e.reference.SweepStrip, start, domain, seed)
	if err != nil {
		return err
	}
	actual, err := summarizeRun(ctx, func(ctx context.Context, request engine.SweepRequest) error {
		c := e.chooseConfig(request.Spec, request.Limits)
		c.maxLaunchWords = selfCheckLaunchWords
		_, err := runSweep(ctx, e.context.NewScope(), program, &c, &request)
		return err
	}, start, domain, seed)
	_, isCallError := errors.AsType[*opencl.Error](err)
	if isCallError || err != nil && ctx.Err() != nil {
		return fmt.Errorf("cannot run the self-check on %s: %w", e.device.Name, err)
	}
	if err != nil {
		// The boundary is in this process's memory, so only the kernels can have made it invalid.
		err = errors.New("it has set bits outside the light cone")
	} else {
		err = compareSummaries(actual, expected)
	}
	if err != nil {
		return fmt.Errorf("the OpenCL driver %s computes wrong results on %s, so use another driver or device; "+
			"in the self-check, %w", e.device.DescribeDriver(), e.device.Name, err)
	}
	return nil
}

// compareSummaries returns an error for the first cycle that differs between the device and the CPU.
func compareSummaries(device, cpu []cycleSummary) error {
	for t := range cpu {
		actual := &device[t]
		expected := &cpu[t]
		if actual.activeCount != expected.activeCount || actual.cellHash.Load() != expected.cellHash.Load() {
			return fmt.Errorf("cycle %d has %d active cells with hash %016x, expected %d with hash %016x as on the CPU",
				t, actual.activeCount, actual.cellHash.Load(), expected.activeCount, expected.cellHash.Load())
		}
	}
	return nil
}

// generateRandomCells returns a reproducible third of the points in region.
func generateRandomCells(region image.Rectangle) (cells []image.Point) {
	random := rand.New(rand.NewPCG(2020, 17))
	for i := range region.Dx() * region.Dy() {
		if random.IntN(3) == 0 {
			cells = append(cells, region.Min.Add(image.Pt(i%region.Dx(), i/region.Dx())))
		}
	}
	return cells
}

// A cycleSummary is a cycle's count, and a hash of its cells that does not depend on their order.
type cycleSummary struct {
	activeCount int64
	cellHash    atomic.Uint64
}

// summarizeRun computes domain in two strips with sweepStrip.
func summarizeRun(
	ctx context.Context, sweepStrip sweepFunction, start *pattern.Pattern, domain geometry.Domain, seed maphash.Seed,
) ([]cycleSummary, error) {
	summaries := make([]cycleSummary, domain.Cycles+1)
	hashPatch := func(patch engine.Patch) error {
		var hash uint64
		for z := patch.Z0; z < patch.ZEnd; z++ {
			for point, cells := range patch.Words(z) {
				key := [...]uint64{uint64(point.X), uint64(point.Y), uint64(z), uint64(patch.W), cells}
				hash += maphash.Comparable(seed, key)
			}
		}
		summaries[patch.Cycle].cellHash.Add(hash)
		return nil
	}
	allLayers := geometry.Tile{Extent: geometry.NewExtent(domain.Cycles+1, domain.Cycles+1)}
	left := engine.SweepRequest{
		Start:  start,
		Spec:   engine.StripSpec{Domain: domain, Sizes: selfCheckSizes},
		Limits: engine.Limits{ThreadCount: 1, HostThreadCount: 1}.WithBytes(engine.Unlimited),
		Taps:   []engine.Tap{{Last: domain.Cycles, Layers: allLayers, Receive: hashPatch}},
		OnCount: func(cycle int, active int64) error {
			summaries[cycle].activeCount += active
			return nil
		},
	}
	right := left
	between := &boundary.Boundary{Store: new(boundary.MemoryStore), Format: left.Spec.Format(selfCheckBoundaryColumn)}
	left.Spec.Strip = geometry.Strip{End: selfCheckBoundaryColumn}
	left.Spec.Out = engine.FileBoundary
	left.Out = between
	right.Spec.Strip = geometry.Strip{First: selfCheckBoundaryColumn, End: domain.FullStrip().End}
	right.Spec.In = engine.FileBoundary
	right.In = between
	if err := sweepStrip(ctx, left); err != nil {
		return nil, err
	}
	return summaries, sweepStrip(ctx, right)
}
