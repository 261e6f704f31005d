package hyper

import (
	"context"
	"errors"
	"image"
	"math"
	"math/big"
	"slices"
	"testing"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/pattern"
)

// In 2D, the populations of all periodicStarts repeat with commonPeriod from cycle commonPeriod on.
const commonPeriod = 60

var periodicStarts = map[string]string{
	"blinker":                    "###",
	"beacon":                     "##..\n##..\n..##\n..##",
	"glider":                     fixture.ExampleText,
	"glider toward negative x":   "###\n#..\n.#.",
	"spaceship along x":          ".#..#\n#....\n#...#\n####.",
	"spaceship along y":          ".###\n#..#\n...#\n...#\n#.#.",
	"pentadecathlon predecessor": "##########",
	"traffic light predecessor":  "###\n.#.",
}

// computeReferenceSeries returns the 2D counts of cycles 0 to n.
func computeReferenceSeries(start *pattern.Pattern, n int) (counts []int64) {
	sparse := fixture.Must(reference.NewSparse(slices.Collect(start.Cells()), 2))
	for range n + 1 {
		counts = append(counts, sparse.Population())
		sparse.Step()
	}
	return counts
}

func TestCountSkipsSteadyState(t *testing.T) {
	for _, dims := range []int{2, 5, 40, MaxDims} {
		for text, expected := range map[string]int64{"...": 0, "#": 0, "##\n##": 4, "##\n##\n..\n..\n..\n#.": 4} {
			checkCount(t, text, fixture.Parse(text), dims, math.MaxInt, expected)
		}
	}
}

func TestCountSkipsPeriods(t *testing.T) {
	for name, text := range periodicStarts {
		start := fixture.Parse(text)
		expected := computeReferenceSeries(start, 2*commonPeriod)
		for i := range commonPeriod {
			n := math.MaxInt - i
			checkCount(t, name, start, 2, i, expected[i])
			checkCount(t, name, start, 2, n, expected[commonPeriod+n%commonPeriod])
		}
	}
}

func TestSeriesRepeatsPeriodicCounts(t *testing.T) {
	const n = 3 * commonPeriod
	for name, text := range periodicStarts {
		start := fixture.Parse(text)
		var got []int64
		err := Series(t.Context(), start, 2, n, Options{}, func(cycle int, active *big.Int) error {
			if cycle != len(got) {
				t.Fatalf("Series(%q) reported cycle %d, expected %d", name, cycle, len(got))
			}
			got = append(got, active.Int64())
			active.SetInt64(-1) // the callback owns active
			return nil
		})
		if expected := computeReferenceSeries(start, n); err != nil || !slices.Equal(got, expected) {
			t.Errorf("Series(%q) = %v, %v, expected %v", name, got, err, expected)
		}
	}
}

func TestCancelPeriodicSeries(t *testing.T) {
	const cancelCycle = 100
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	lastCycle := 0
	err := Series(ctx, fixture.NewExample(), 2, 2*cancelCycle, Options{}, func(cycle int, _ *big.Int) error {
		lastCycle = cycle
		if cycle == cancelCycle {
			cancel()
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) || lastCycle != cancelCycle {
		t.Errorf("Series returned %v after cycle %d, expected %v after cycle %d",
			err, lastCycle, context.Canceled, cancelCycle)
	}
}

func TestStepTranslatesPeriodicState(t *testing.T) {
	g := fixture.Must(NewGrid(t.Context(), fixture.NewExample(), 2, math.MaxInt, Options{}))
	defer g.Close()
	for range 4000 {
		fixture.Must(0, g.Step(t.Context()))
	}
	for cell := range fixture.NewExample().Cells() {
		if !g.Active(cell.X+1000, cell.Y+1000) {
			t.Errorf("Active(%d, %d) = false at cycle 4000, expected true", cell.X+1000, cell.Y+1000)
		}
	}
	if wordCount := g.state.tiles().wordCount(); wordCount != 1 {
		t.Errorf("a layer of a glider has %d words, expected 1", wordCount)
	}
}

// The glider and the block each repeat, but with different translations. They collide after about 400 cycles.
func TestCountDoesNotSkipCollision(t *testing.T) {
	const n = 600
	glider := slices.Collect(fixture.NewExample().Cells())
	block := []image.Point{{100, 101}, {101, 101}, {100, 102}, {101, 102}}
	start := fixture.NewPattern(slices.Concat(glider, block))
	counts := computeReferenceSeries(start, n)
	if counts[n] == counts[0] {
		t.Fatalf("the reference has %d cells at cycles 0 and %d, expected a collision", counts[0], n)
	}
	checkCount(t, "glider and block", start, 2, n, counts[n])
}

// newLayeredGrid returns a 3D grid with the cells x < 100 in the layer z = 0, and the other cells in
// the layers z = ±1. If unusedLeaf is set, its diagram also has a leaf for 2D, which must be ignored.
func newLayeredGrid(t *testing.T, cells []image.Point, unusedLeaf bool) *Grid {
	g := fixture.Must(NewGrid(t.Context(), fixture.NewPattern(cells), 3, 0, Options{}))
	t.Cleanup(g.Close)
	var leaves [2]nodeID
	for i := range leaves {
		isInOtherLayer := func(p image.Point) bool { return (p.X < 100) == (i == 1) }
		layerCells := slices.DeleteFunc(slices.Clone(cells), isInOtherLayer)
		var layer startLayer
		layer.load(&g.tracker, fixture.NewPattern(layerCells))
		leaves[i] = g.importLayer(layer.words.items, layer.spans.items)
		layer.free(&g.tracker)
	}
	leaf2D := empty
	if unusedLeaf {
		leaf2D = leaves[0]
	}
	store := &g.state.store
	offCenterNode := store.internNode([]nodeID{leaf2D, leaves[1], empty})
	g.state.root = store.internNode([]nodeID{offCenterNode, leaves[0], empty})
	return g
}

// No small start is known to oscillate in more than 2 dimensions, so this test constructs the states.
func TestDetectPeriodAcrossLayers(t *testing.T) {
	for name, c := range map[string]struct {
		next           []image.Point
		unusedLeaf     bool
		expectedPeriod int
		expectedSteady bool
	}{
		"equal":                             {[]image.Point{{0, 0}, {200, 1}}, false, 1, true},
		"different only in other dimension": {[]image.Point{{0, 0}, {200, 1}}, true, 1, true},
		"all layers translated":             {[]image.Point{{1, tileHeight}, {201, 1 + tileHeight}}, false, 1, false},
		"one layer translated":              {[]image.Point{{0, 0}, {201, 1}}, false, 0, false},
		"additional cell":                   {[]image.Point{{0, 0}, {200, 1}, {200, 50}}, false, 0, false},
		"missing layer":                     {[]image.Point{{0, 0}}, false, 0, false},
	} {
		g := newLayeredGrid(t, []image.Point{{0, 0}, {200, 1}}, false)
		g.detectPeriod(newLayeredGrid(t, c.next, c.unusedLeaf).state.diagram())
		if g.period != c.expectedPeriod || g.steady != c.expectedSteady {
			t.Errorf("%s: detectPeriod set period=%d, steady=%v, expected %d, %v",
				name, g.period, g.steady, c.expectedPeriod, c.expectedSteady)
		}
	}
}
