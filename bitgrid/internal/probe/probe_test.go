package probe

import (
	"image"
	"math/rand/v2"
	"testing"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
)

func runProbe(t *testing.T, start *pattern.Pattern, symmetry geometry.Symmetry, maxBytes uint64) Result {
	domain := geometry.NewDomain(start.Bounds(), symmetry, 0)
	limits := engine.Limits{HostBytes: maxBytes, ThreadCount: 1}
	return fixture.Must(DetectSteadyState(t.Context(), start, domain, fixture.Must(cpu.Select("")), limits))
}

func TestDetectSteadyStateStopsEarlyForSoup(t *testing.T) {
	soup := fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(1, 1)), 1000, 1000))
	got := runProbe(t, soup, geometry.Symmetry{}, MaxBytes)
	if got.Steady || got.OutOfMemory || got.PeakBytes > MaxBytes/4 {
		t.Errorf("DetectSteadyState(soup) = %+v, expected no steady state within %d bytes", got, MaxBytes/4)
	}
}

func TestDetectSteadyStateRespectsMemoryLimit(t *testing.T) {
	// The isolated cell dies in cycle 1, and makes the box large.
	start := fixture.Parse("x=0\n4o900$900bo!")
	for _, maxBytes := range []uint64{0, 1 << 20, 5 << 20, 20 << 20, MaxBytes} {
		got := runProbe(t, start, geometry.Symmetry{}, maxBytes)
		expected := Result{Steady: true, Cycle: 6, PeakBytes: min(got.PeakBytes, maxBytes)}
		if got.OutOfMemory && maxBytes < MaxBytes {
			expected = Result{OutOfMemory: true, PeakBytes: expected.PeakBytes}
		}
		if got != expected {
			t.Errorf("DetectSteadyState(%d bytes) = %+v, expected %+v", maxBytes, got, expected)
		}
	}
}

func TestDetectSteadyStateAfterGrowth(t *testing.T) {
	// Of all 4×4 starts that reach a steady state in 3D, this grows the most: from 6 cells to 192.
	start := fixture.Parse("##..\n.#.#\n##..\n")
	for _, copyCount := range []int{1, 2, 40} {
		var cells []image.Point
		for i := range copyCount {
			for cell := range start.Cells() {
				cells = append(cells, cell.Add(image.Pt(i%7*40, i/7*40)))
			}
		}
		got := runProbe(t, fixture.NewPattern(cells), geometry.Symmetry{Is3D: true}, MaxBytes)
		if !got.Steady || got.Cycle != 14 {
			t.Errorf("DetectSteadyState(%d copies) = %+v, expected a steady state from cycle 14", copyCount, got)
		}
	}
}
