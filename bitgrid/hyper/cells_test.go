package hyper

import (
	"cmp"
	"context"
	"errors"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/pattern"
)

// newTestGrid returns a grid that is closed at the end of the test.
func newTestGrid(t *testing.T, start *pattern.Pattern, dims int) *Grid {
	g := fixture.Must(NewGrid(t.Context(), start, dims, math.MaxInt, Options{}))
	t.Cleanup(g.Close)
	return g
}

// listStartLayer returns the active cells of sparse whose extra coordinates are all 0, in row-major order.
func listStartLayer(sparse *reference.Sparse) (cells []image.Point) {
	for c := range sparse.Cells() {
		if c == (reference.Cell{c[0], c[1]}) {
			cells = append(cells, image.Pt(int(c[0]), int(c[1])))
		}
	}
	slices.SortFunc(cells, func(a, b image.Point) int {
		return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X))
	})
	return cells
}

// computeReferenceCells returns the 2D cells of cycle n, in row-major order.
func computeReferenceCells(start *pattern.Pattern, n int) []image.Point {
	sparse := fixture.Must(reference.NewSparse(slices.Collect(start.Cells()), 2))
	for range n {
		sparse.Step()
	}
	return listStartLayer(sparse)
}

// checkStartLayer fails the test unless Cells, Bounds and Active agree with expected, which is in row-major order.
func checkStartLayer(t *testing.T, g *Grid, expected []image.Point) {
	t.Helper()
	if got := slices.Collect(g.Cells()); !slices.Equal(got, expected) {
		t.Fatalf("cycle %d: Cells() = %v, expected %v", g.cycle, got, expected)
	}
	var expectedBounds image.Rectangle
	for _, cell := range expected {
		expectedBounds = expectedBounds.Union(image.Rect(cell.X, cell.Y, cell.X+1, cell.Y+1))
		if !g.Active(cell.X, cell.Y) {
			t.Fatalf("cycle %d: Active(%v) = false, expected true", g.cycle, cell)
		}
	}
	if got := g.Bounds(); got != expectedBounds {
		t.Fatalf("cycle %d: Bounds() = %v, expected %v", g.cycle, got, expectedBounds)
	}
}

func TestStartLayerMatchesReference(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	options := Options{MaxMemory: 256 << 20}
	for _, c := range []struct {
		dims, n       int
		allDimensions bool
	}{
		{dims: 2, n: 60},
		{dims: 3, n: 5},
		{dims: 5, n: 2},
		{dims: 2, n: 3, allDimensions: true},
		{dims: 5, n: 2, allDimensions: true},
	} {
		for _, maxOffset := range []image.Point{{1, 1}, {8 * minSpanGap, 10}, {60_000, 60_000}} {
			cells := generateClusters(random, 6, maxOffset)
			sparse := fixture.Must(reference.NewSparse(cells, c.dims))
			start := fixture.NewPattern(cells)
			g := fixture.Must(newGrid(t.Context(), start, c.dims, c.n, options, c.allDimensions))
			t.Cleanup(g.Close)
			checkStartLayer(t, g, listStartLayer(sparse))
			for range c.n {
				sparse.Step()
				fixture.Must(0, g.Step(t.Context()))
				checkStartLayer(t, g, listStartLayer(sparse))
			}
		}
	}
}

func TestCellsStopsAtBreak(t *testing.T) {
	g := newTestGrid(t, fixture.NewExample(), 2)
	for cell := range g.Cells() {
		if expected := image.Pt(1, 0); cell != expected {
			t.Errorf("the first cell is %v, expected %v", cell, expected)
		}
		break
	}
}

// Successive calls also test steps and skips from a state that has already been translated.
func TestAdvanceMatchesReference(t *testing.T) {
	for name, text := range periodicStarts {
		t.Run(name, func(t *testing.T) {
			start := fixture.Parse(text)
			g := newTestGrid(t, start, 2)
			sparse := fixture.Must(reference.NewSparse(slices.Collect(start.Cells()), 2))
			for _, cycleCount := range []int{0, 3, 301, 1, 0, 240, 77} {
				if err := g.Advance(t.Context(), cycleCount); err != nil {
					t.Fatal(err)
				}
				for range cycleCount {
					sparse.Step()
				}
				checkStartLayer(t, g, listStartLayer(sparse))
			}
		})
	}
}

func TestAdvanceToMaximumCycle(t *testing.T) {
	const n = math.MaxInt
	const referenceCycle = commonPeriod + n%commonPeriod
	for name, text := range periodicStarts {
		t.Run(name, func(t *testing.T) {
			start := fixture.Parse(text)
			cells := computeReferenceCells(start, referenceCycle)
			laterCells := computeReferenceCells(start, referenceCycle+commonPeriod)
			translation := laterCells[0].Sub(cells[0]).Mul((n - referenceCycle) / commonPeriod)
			g := newTestGrid(t, start, 2)
			if err := g.Advance(t.Context(), n); err != nil {
				t.Fatal(err)
			}
			checkStartLayer(t, g, fixture.TransformCells(cells, translation.Add))
			for _, coordinate := range []int{math.MinInt, math.MaxInt} {
				if g.Active(coordinate, coordinate) {
					t.Errorf("Active(%d, %d) = true, expected false", coordinate, coordinate)
				}
			}
			for _, err := range []error{g.Advance(t.Context(), 1), g.Step(t.Context())} {
				if err == nil || !strings.Contains(err.Error(), "exceeds the maximum cycle") {
					t.Errorf("a cycle after MaxInt returned %v, expected the error for the maximum cycle", err)
				}
			}
		})
	}
}

func TestAdvanceSkipsSteadyState(t *testing.T) {
	block := []image.Point{{0, 0}, {1, 0}, {0, 1}, {1, 1}}
	for _, dims := range []int{2, 5, MaxDims} {
		for text, expected := range map[string][]image.Point{"...": nil, "#": nil, "##\n##": block} {
			g := newTestGrid(t, fixture.Parse(text), dims)
			if err := g.Advance(t.Context(), math.MaxInt); err != nil {
				t.Fatal(err)
			}
			checkStartLayer(t, g, expected)
		}
	}
}

// No known start moves fast enough to overflow before its cycle does, so this test sets the origin.
func TestCoordinateOverflowIsError(t *testing.T) {
	const distance = 100 // the number of cells from the origin to the overflow
	const cycleCount = 8 * distance
	for name, origin := range map[string]image.Point{
		"glider":                   {0, math.MaxInt - distance},
		"glider toward negative x": {math.MinInt + distance, 0},
	} {
		for _, cyclesPerCall := range []int{1, cycleCount} {
			g := newTestGrid(t, fixture.Parse(periodicStarts[name]), 2)
			g.origin = origin
			var err error
			for err == nil && g.cycle < cycleCount {
				if cyclesPerCall == 1 {
					err = g.Step(t.Context())
				} else {
					err = g.Advance(t.Context(), cyclesPerCall)
				}
			}
			if err == nil || !strings.Contains(err.Error(), "overflow the range") {
				t.Errorf("%s, %d cycles per call: got %v, expected the error for an overflow", name, cyclesPerCall, err)
			}
		}
	}
}

func TestAdvanceReturnsErrors(t *testing.T) {
	g := newTestGrid(t, fixture.NewExample(), 2)
	if err := g.Advance(t.Context(), -1); err == nil {
		t.Error("Advance(-1) succeeded, expected an error")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := g.Advance(ctx, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("Advance with a canceled context returned %v, expected %v", err, context.Canceled)
	}
	g.Close()
	if err := g.Advance(t.Context(), 0); err == nil {
		t.Error("Advance on a closed grid succeeded, expected an error")
	}
}
