package costmodel

import (
	"image"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

// The expected values are the cells that the AVX2 kernel wrote for random starts.
func TestEstimateCellWritesWithinFivePercent(t *testing.T) {
	for _, c := range []struct {
		is3D             bool
		width, height, n int
		expected         float64
	}{
		{true, 8, 8, 200, 7.296e8},
		{true, 8, 8, 1000, 2.823e11},
		{true, 300, 300, 600, 1.069e11},
		{true, 1000, 700, 200, 2.153e10},
		{true, 4000, 8, 500, 2.343e11},
		{false, 8, 8, 100, 4.677e9},
		{false, 8, 8, 260, 4.152e11},
		{false, 300, 300, 160, 2.045e11},
		{false, 1000, 700, 30, 4.440e9},
		{false, 4000, 8, 110, 1.913e11},
	} {
		domain := geometry.NewDomain(image.Rect(0, 0, c.width, c.height), geometry.Symmetry{Is3D: c.is3D}, c.n)
		if got := EstimateCellWrites(&domain); got < 0.95*c.expected || got > 1.05*c.expected {
			t.Errorf("EstimateCellWrites(%+v) = %.4g, expected %.4g ± 5%%", domain, got, c.expected)
		}
	}
}

// The expected values are the sizes of real boundaries of the worked example.
func TestEstimateFileBytesIsAnUpperBound(t *testing.T) {
	for _, c := range []struct {
		is3D      bool
		n, column int
		expected  float64
	}{
		{false, 330, 1, 171508564},
		{false, 330, 4, 262871700},
		{false, 330, 9, 76501766},
		{false, 400, 4, 556441708},
		{false, 400, 8, 421540910},
		{true, 1000, 6, 39267683},
		{true, 1000, 12, 68398397},
		{true, 1000, 24, 11180108},
	} {
		format := boundary.Format{
			Domain: geometry.NewDomain(image.Rect(0, 0, 3, 3), geometry.Symmetry{Is3D: c.is3D}, c.n),
			Sizes:  boundary.Sizes{BandRows: 64},
			Column: c.column,
		}
		if got := EstimateFileBytes(format); got < c.expected || got > 1.2*c.expected {
			t.Errorf("EstimateFileBytes(%+v) = %.0f, expected %.0f to 20%% more", format, got, c.expected)
		}
	}
}

func TestCodingOverlapsWithDeviceSweep(t *testing.T) {
	domain := geometry.NewDomain(image.Rect(0, 0, 3, 3), geometry.Symmetry{}, 1250)
	left := engine.StripSpec{
		Domain: domain,
		Strip:  geometry.Strip{End: 16},
		Out:    engine.FileBoundary,
		Sizes:  boundary.Sizes{BandRows: 64, TileBricks: 32, TileSlabs: 128},
	}
	right := left
	right.Strip = geometry.Strip{First: 16, End: domain.FullStrip().End}
	right.In = engine.FileBoundary
	right.Out = engine.NoBoundary
	const throughput = 1e13
	sweepSeconds := EstimateSeconds(&domain, throughput)
	for _, c := range []struct {
		footprint          engine.Footprint
		minRatio, maxRatio float64
	}{
		{engine.Footprint{OverlapsCoding: true, ThreadCount: 64}, 0.999, 1.001},
		{engine.Footprint{OverlapsCoding: true, ThreadCount: 1}, 2, 10},
		{engine.Footprint{ThreadCount: 64}, 1.02, 1.1},
	} {
		got := EstimateMakespan([]engine.Round{{left}, {right}}, c.footprint).Seconds(throughput)
		if ratio := got / sweepSeconds; ratio < c.minRatio || ratio > c.maxRatio {
			t.Errorf("EstimateMakespan(%+v) = %.3f of the sweep's time, expected %v to %v",
				c.footprint, ratio, c.minRatio, c.maxRatio)
		}
	}
}
