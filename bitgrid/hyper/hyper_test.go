package hyper

import (
	"context"
	"fmt"
	"image"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/pattern"
)

func ExampleCount() {
	start, _ := pattern.Parse("glider", []byte(".#.\n..#\n###\n"))
	fmt.Println(Count(context.Background(), start, 30, 6, Options{}))
	// Output: 178561635755646517248 <nil>
}

// checkCount calls Count, and fails the test unless it returns expected.
func checkCount(t *testing.T, name string, start *pattern.Pattern, dims, n int, expected int64) {
	t.Helper()
	got, err := Count(t.Context(), start, dims, n, Options{})
	if err != nil || got.Cmp(big.NewInt(expected)) != 0 {
		t.Errorf("Count(%q, dims=%d, n=%d) = %v, %v, expected %d", name, dims, n, got, err, expected)
	}
}

// Justin Le published these counts in mstksg/advent-of-code-2020.
func TestCountMatchesPublishedValues(t *testing.T) {
	for dims, expected := range map[int]int64{
		5:  5760,
		6:  35936,
		7:  178720,
		8:  900288,
		9:  4333056,
		10: 20251648,
		11: 93113856,
		12: 424842240,
		13: 1932496896,
		14: 8778178560,
		15: 39814275072,
	} {
		checkCount(t, "example", fixture.NewExample(), dims, 6, expected)
	}
}

// Golly gives the same count. Escaping gliders make the bounding box over 2000 cells wide.
func TestCountAcorn(t *testing.T) {
	checkCount(t, "acorn", fixture.Parse(".#.....\n...#...\n##..###"), 2, 5206, 633)
}

// computeSeries returns the counts of cycles 0 to n, from the kind of diagram that allDimensions selects.
func computeSeries(t *testing.T, start *pattern.Pattern, dims, n int, allDimensions bool) (counts []string) {
	g := fixture.Must(newGrid(t.Context(), start, dims, n, Options{}, allDimensions))
	defer g.Close()
	for cycle := range n + 1 {
		count := fixture.Must(g.advanceAndCount(t.Context(), cycle))
		counts = append(counts, count.String())
	}
	return counts
}

// generateStart returns random cells whose width is around a multiple of tilesPerWord.
func generateStart(random *rand.Rand) []image.Point {
	return fixture.GenerateSoup(random, []int{2, 3, 5, 13, 14, 15, 62, 140}[random.IntN(8)], 1+random.IntN(5))
}

// generateClusters returns clusterCount random squares of cells, at random offsets below maxOffset.
func generateClusters(random *rand.Rand, clusterCount int, maxOffset image.Point) (cells []image.Point) {
	for range clusterCount {
		offset := image.Pt(random.IntN(maxOffset.X), random.IntN(maxOffset.Y))
		cells = append(cells, fixture.TransformCells(fixture.GenerateSoup(random, 4, 4), offset.Add)...)
	}
	return cells
}

func TestSeriesMatchesBitgrid(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range fixture.ChooseSize(30, 6) {
		cells := generateStart(random)
		if i%2 == 1 {
			cells = generateClusters(random, 3, image.Pt(4*minSpanGap, 30))
		}
		start := fixture.NewPattern(cells)
		dims := 3 + random.IntN(2)
		n := random.IntN(30)
		var expected []string
		appendExpected := func(_ int, active int64) error {
			expected = append(expected, fmt.Sprint(active))
			return nil
		}
		fixture.Must(0, bitgrid.Series(t.Context(), start, n, bitgrid.Options{Dims: dims}, appendExpected))
		if got := computeSeries(t, start, dims, n, false); !slices.Equal(got, expected) {
			t.Errorf("series of %v in %dD = %v, expected %v", cells, dims, got, expected)
		}
	}
}

func TestAllDimensionsDiagramMatchesSingleDimension(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range fixture.ChooseSize(60, 8) {
		cells := generateStart(random)
		dims := 2 + random.IntN(1<<random.IntN(6))
		n := random.IntN(7)
		start := fixture.NewPattern(cells)
		got := computeSeries(t, start, dims, n, true)
		expected := computeSeries(t, start, dims, n, false)
		if !slices.Equal(got, expected) {
			t.Errorf("series of %v in %dD = %v from the diagram for all dimensions, expected %v",
				cells, dims, got, expected)
		}
	}
}

// compareWithReference steps a Grid and the sparse reference for n cycles. In each, it compares
// the population, every active cell, and a random cell near each active cell.
func compareWithReference(t *testing.T, random *rand.Rand, cells []image.Point, dims, n int, allDimensions bool) {
	t.Helper()
	sparse := fixture.Must(reference.NewSparse(cells, dims))
	g := fixture.Must(newGrid(t.Context(), fixture.NewPattern(cells), dims, n, Options{}, allDimensions))
	defer g.Close()
	for cycle := 1; cycle <= n; cycle++ {
		sparse.Step()
		fixture.Must(0, g.Step(t.Context()))
		for c := range sparse.Cells() {
			for range 2 {
				extra := []int{int(c[2]), int(c[3]), int(c[4]), int(c[5])}[:dims-2]
				got := g.Active(int(c[0]), int(c[1]), extra...)
				if expected := sparse.Active(c); got != expected {
					t.Fatalf("%dD, cycle %d: Active(%v) = %v, expected %v", dims, cycle, c[:dims], got, expected)
				}
				c[random.IntN(dims)] += int32(random.IntN(9) - 4)
			}
		}
		if got := fixture.Must(g.Population(t.Context())); got.Int64() != sparse.Population() {
			t.Fatalf("%dD, cycle %d: Population() = %v, expected %d", dims, cycle, got, sparse.Population())
		}
	}
}

func TestCellsMatchReference(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, c := range []struct{ dims, n int }{{2, 5}, {5, fixture.ChooseSize(4, 2)}, {6, fixture.ChooseSize(3, 1)}} {
		for _, allDimensions := range []bool{false, true} {
			compareWithReference(t, random, fixture.GenerateSoup(random, 5, 4), c.dims, c.n, allDimensions)
		}
	}
}

// As the clusters evolve, their spans split, merge and move to negative coordinates.
func TestSparseCellsMatchReference(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range fixture.ChooseSize(20, 3) {
		maxOffset := image.Pt(1+random.IntN(12*minSpanGap), 1+random.IntN(40))
		compareWithReference(t, random, generateClusters(random, 1+random.IntN(20), maxOffset), 2, 80, false)
	}
	compareWithReference(t, random, generateClusters(random, 3, image.Pt(60_000, 60_000)), 5, 2, false)
}

func TestActiveAtExtremeCoordinates(t *testing.T) {
	g := fixture.Must(NewGrid(t.Context(), fixture.Parse("##\n##"), 3, 0, Options{}))
	defer g.Close()
	for _, coordinate := range []int{math.MinInt, math.MaxInt} {
		for _, c := range [][3]int{{coordinate, 0, 0}, {0, coordinate, 0}, {0, 0, coordinate}} {
			if g.Active(c[0], c[1], c[2]) {
				t.Errorf("Active(%v) = true, expected false", c)
			}
		}
	}
}

func TestCountRejectsInvalidArguments(t *testing.T) {
	for _, c := range []struct {
		start   *pattern.Pattern
		dims, n int
	}{
		{start: nil, dims: 5, n: 1},
		{start: fixture.NewExample(), dims: 1, n: 1},
		{start: fixture.NewExample(), dims: MaxDims + 1, n: 1},
		{start: fixture.NewExample(), dims: 5, n: -1},
	} {
		if _, err := Count(t.Context(), c.start, c.dims, c.n, Options{}); err == nil {
			t.Errorf("Count(start=%p, dims=%d, n=%d) succeeded, expected an error", c.start, c.dims, c.n)
		}
	}
}
