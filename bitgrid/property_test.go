package bitgrid

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/kernel"
)

// forEachRandomStart calls check with seeded random starts and their series.
func forEachRandomStart(t *testing.T, check func(random *rand.Rand, cells []image.Point, o Options, expected []int64)) {
	for seed := range uint64(fixture.ChooseSize(40, 4)) {
		random := rand.New(rand.NewPCG(seed, 7))
		cells := fixture.GenerateSoup(random, 1+random.IntN(90), 1+random.IntN(90))
		o := Options{Dims: 3 + random.IntN(2)}
		n := random.IntN(fixture.ChooseSize(30, 10))
		check(random, cells, o, mustRunSeries(t, fixture.NewPattern(cells), n, o))
		if t.Failed() {
			t.Fatalf("the failures above are for seed %d", seed)
		}
	}
}

func TestCountsAreInvariantUnderIsometries(t *testing.T) {
	transforms := map[string]func(image.Point) image.Point{
		"translation":     image.Pt(37, 5).Add,
		"reflection in x": func(p image.Point) image.Point { return image.Pt(100-p.X, p.Y) },
		"reflection in y": func(p image.Point) image.Point { return image.Pt(p.X, 100-p.Y) },
		"transposition":   func(p image.Point) image.Point { return image.Pt(p.Y, p.X) },
	}
	forEachRandomStart(t, func(_ *rand.Rand, cells []image.Point, o Options, expected []int64) {
		for name, transform := range transforms {
			start := fixture.NewPattern(fixture.TransformCells(cells, transform))
			if got := mustRunSeries(t, start, len(expected)-1, o); !slices.Equal(got, expected) {
				t.Errorf("Series after %s = %v, expected %v", name, got, expected)
			}
		}
	})
}

func TestOptionsDoNotAffectCounts(t *testing.T) {
	forEachRandomStart(t, func(random *rand.Rand, cells []image.Point, o Options, expected []int64) {
		start := fixture.NewPattern(cells)
		n := len(expected) - 1
		for _, k := range kernel.Supported() {
			o := Options{
				Dims:     o.Dims,
				Kernel:   k.Name(),
				Threads:  1 + random.IntN(9),
				BandRows: random.IntN(3) * random.IntN(40),
				TileSide: random.IntN(2) * random.IntN(40),
			}
			if random.IntN(2) == 0 {
				// The smallest budget that fits.
				o.MaxMemory = 1
				o.MaxMemory = fixture.Must(NewPlan(t.Context(), start, n, o)).Memory
			}
			if got := mustRunSeries(t, start, n, o); !slices.Equal(got, expected) {
				t.Errorf("Series(%+v) = %v, expected %v", o, got, expected)
			}
		}
	})
}

func TestCountsOfDistantStartsAreAdditive(t *testing.T) {
	forEachRandomStart(t, func(random *rand.Rand, cells []image.Point, o Options, expected []int64) {
		n := len(expected) - 1
		other := fixture.GenerateSoup(random, 1+random.IntN(20), 1+random.IntN(20))
		for cycle, count := range mustRunSeries(t, fixture.NewPattern(other), n, o) {
			expected[cycle] += count
		}
		offset := image.Pt(92+2*n+random.IntN(70), random.IntN(200))
		if random.IntN(2) == 0 {
			offset.X, offset.Y = offset.Y, offset.X
		}
		combined := fixture.NewPattern(append(fixture.TransformCells(other, offset.Add), cells...))
		if got := mustRunSeries(t, combined, n, o); !slices.Equal(got, expected) {
			t.Errorf("Series(second start at %v) = %v, expected %v", offset, got, expected)
		}
	})
}
