package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func readSoup8() *pattern.Pattern { return must(pattern.ReadFile("../testdata/soup8.txt")) }

// generateSoupText returns the text of a random width×height grid in which a cell is active with probability 0.4.
func generateSoupText(random *rand.Rand, width, height int) []byte {
	text := make([]byte, 0, (width+1)*height)
	for range height {
		for range width {
			text = append(text, "##..."[random.IntN(5)])
		}
		text = append(text, '\n')
	}
	return text
}

// newRandom returns a generator with a fixed seed.
func newRandom() *rand.Rand { return rand.New(rand.NewPCG(2020, 17)) }

// benchmarkUpdates times run as the sub-benchmark name, and reports the cell updates per second for start, n and o.
func benchmarkUpdates(
	b *testing.B,
	name string,
	start *pattern.Pattern,
	n int,
	o bitgrid.Options,
	run func(*testing.B),
) {
	b.Run(name, func(b *testing.B) {
		for b.Loop() {
			run(b)
		}
		b.ReportMetric(bitgrid.CellUpdates(start, n, o)*float64(b.N)/b.Elapsed().Seconds(), "updates/s")
	})
}

func benchmarkCount(b *testing.B, name string, start *pattern.Pattern, n int, o bitgrid.Options) {
	benchmarkUpdates(b, name, start, n, o, func(b *testing.B) { must(bitgrid.Count(b.Context(), start, n, o)) })
}

// BenchmarkPuzzle measures parsing an 8×8 start and counting it after 6 cycles in 4D.
func BenchmarkPuzzle(b *testing.B) {
	text := must(os.ReadFile("../testdata/soup8.txt"))
	b.ReportAllocs()
	for b.Loop() {
		start := must(pattern.Parse("soup8.txt", text))
		count := must(bitgrid.Count(b.Context(), start, 6, bitgrid.Options{}))
		if count != 2156 {
			b.Fatalf("Count = %d, expected 2156", count)
		}
	}
}

// BenchmarkSolver compares each kernel with both references, on one thread.
func BenchmarkSolver(b *testing.B) {
	start := readSoup8()
	for _, c := range []struct{ dims, n int }{{4, 6}, {4, 20}, {3, 50}} {
		o := bitgrid.Options{Dims: c.dims, Threads: 1}
		formatName := func(solver string) string { return fmt.Sprintf("dims=%d/n=%d/solver=%s", c.dims, c.n, solver) }
		for _, k := range kernel.Supported() {
			o.Kernel = k.Name()
			benchmarkCount(b, formatName(k.Name()), start, c.n, o)
		}
		expected := must(bitgrid.Count(b.Context(), start, c.n, o))
		for _, reference := range verify.References() {
			benchmarkUpdates(b, formatName(reference.Name), start, c.n, o, func(b *testing.B) {
				solver := must(reference.New(slices.Collect(start.Cells()), c.dims))
				for range c.n {
					solver.Step()
				}
				if got := solver.Population(); got != expected {
					b.Fatalf("Population() of the reference = %d, expected %d as from Count", got, expected)
				}
			})
		}
	}
}

// BenchmarkKernel measures 140 cycles with each kernel, on one thread and on GOMAXPROCS threads.
func BenchmarkKernel(b *testing.B) {
	for _, k := range kernel.Supported() {
		for _, threadCount := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
			name := fmt.Sprintf("kernel=%s/threads=%d/n=140", k.Name(), threadCount)
			benchmarkCount(b, name, readSoup8(), 140, bitgrid.Options{Kernel: k.Name(), Threads: threadCount})
		}
	}
}

// BenchmarkShape measures the default options on starts of different widths and heights.
func BenchmarkShape(b *testing.B) {
	for _, c := range []struct{ width, height, dims, n int }{
		{8, 8, 4, 200}, {8, 8, 3, 1000}, {70, 50, 4, 110}, {1000, 700, 4, 30}, {4096, 4096, 4, 6}, {65536, 1, 4, 30},
	} {
		start := must(pattern.Parse("soup", generateSoupText(newRandom(), c.width, c.height)))
		name := fmt.Sprintf("start=%dx%d/dims=%d/n=%d", c.width, c.height, c.dims, c.n)
		benchmarkCount(b, name, start, c.n, bitgrid.Options{Dims: c.dims})
	}
}
