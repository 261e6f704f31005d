package bench

import (
	"fmt"
	"math"
	"testing"

	"conwaycubes/bitgrid/hyper"
	"conwaycubes/bitgrid/pattern"
)

func parseRLE(text string) *pattern.Pattern { return must(pattern.Parse("start.rle", []byte(text))) }

func benchmarkHyperCount(b *testing.B, name string, start *pattern.Pattern, dims, n int) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			must(hyper.Count(b.Context(), start, dims, n, hyper.Options{}))
		}
	})
}

// BenchmarkDims measures package hyper on the puzzle in up to 1000 dimensions, and on longer runs in up to 20.
func BenchmarkDims(b *testing.B) {
	for _, c := range []struct{ n, dims int }{
		{6, 5}, {6, 10}, {6, 20}, {6, 100}, {6, 1000},
		{25, 5}, {12, 8}, {10, 20},
	} {
		benchmarkHyperCount(b, fmt.Sprintf("n=%d/dims=%d", c.n, c.dims), readSoup8(), c.dims, c.n)
	}
}

// BenchmarkTiles measures package hyper on sparse starts, and on a dense one for comparison.
// The populations of acorn and rabbits are constant from the smaller n on.
func BenchmarkTiles(b *testing.B) {
	acorn := parseRLE("bo$3bo$2o2b3o!")
	rabbits := parseRLE("o3b3o$3o2bo$bo!")
	for _, c := range []struct {
		name    string
		start   *pattern.Pattern
		dims, n int
	}{
		{"acorn", acorn, 2, 5206}, {"acorn", acorn, 2, 52060},
		{"rabbits", rabbits, 2, 17331}, {"rabbits", rabbits, 2, 173310},
		{"distant-gliders", parseRLE("bo$2bo$3o59998$60001bo$60002bo$60000b3o!"), 9, 6},
		{"2000x2000", must(pattern.Parse("soup", generateSoupText(newRandom(), 2000, 2000))), 2, 100},
	} {
		benchmarkHyperCount(b, fmt.Sprintf("start=%s/dims=%d/n=%d", c.name, c.dims, c.n), c.start, c.dims, c.n)
	}
}

// BenchmarkPeriodic measures package hyper on an oscillator and a spaceship in 2D, at the largest n.
func BenchmarkPeriodic(b *testing.B) {
	benchmarkHyperCount(b, "start=blinker", parseRLE("3o!"), 2, math.MaxInt)
	benchmarkHyperCount(b, "start=glider", parseRLE("bo$2bo$3o!"), 2, math.MaxInt)
}
