package render

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
)

const (
	glider          = ".#.\n..#\n###"
	asymmetricStart = "....\n.##.#\n..###\n.#...\n.#..#"
	// multiColumnStart spans several words, bands and bitmap pages, and coordinates of 1 to 3 digits.
	multiColumnStart = "2o$b2o$bo95$95b3o$95bo$96bo!"
)

// transposedStart is much wider than it is tall, so the engine exchanges x and y.
var transposedStart = strings.Repeat("##.#.###...", 6) + "\n" + strings.Repeat("#..#..#...#", 6)

func newSpan(first, last int) bitgrid.Span { return bitgrid.Span{Min: first, Max: last} }

// A testCase is the arguments of Capture, except for the format.
type testCase struct {
	start   string
	n, dims int
	layers  bitgrid.Layers
}

// generateTestCases returns runs of n cycles for each kind of start, dimension and selection.
func generateTestCases(n int) (cases []testCase) {
	starts := []string{asymmetricStart, transposedStart}
	if !testing.Short() {
		starts = append(starts, multiColumnStart)
	}
	for _, start := range starts {
		cases = append(cases,
			testCase{start, n, 2, bitgrid.AllLayers()},
			testCase{start, n, 3, bitgrid.AllLayers()},
			testCase{start, n, 3, bitgrid.Layers{Z: newSpan(-n-2, 1)}},
			testCase{start, n, 4, bitgrid.AllLayers()},
			testCase{start, n, 4, bitgrid.Layers{Z: newSpan(-2, n+3), W: newSpan(-3, -1)}},
			testCase{start, n, 4, bitgrid.Layers{Z: bitgrid.All(), W: bitgrid.Only(2)}})
	}
	return cases
}

func (c testCase) parseStart(t *testing.T) *pattern.Pattern {
	t.Helper()
	start, err := pattern.Parse("start", []byte(c.start))
	if err != nil {
		t.Fatalf("Parse(%q): %v", c.start, err)
	}
	return start
}

// capture calls CaptureWithin. Small tiles and several threads make patches arrive concurrently.
func (c testCase) capture(t *testing.T, format Format, limit SizeLimit) (*View, error) {
	t.Helper()
	options := bitgrid.Options{Dims: c.dims, Threads: 3, TileSide: 4}
	return CaptureWithin(t.Context(), c.parseStart(t), c.n, c.layers, format, limit, options)
}

// render returns the view and its output, and fails the test on an error.
func (c testCase) render(t *testing.T, format Format) (*View, *bytes.Buffer) {
	t.Helper()
	var output bytes.Buffer
	view, err := c.capture(t, format, NoSizeLimit())
	if err == nil {
		err = view.Write(&output)
	}
	if err != nil {
		t.Fatalf("rendering %+v in format %d: %v", c, format, err)
	}
	return view, &output
}

// computeReferenceCells returns, for each cycle from 0 to n, the active cells of
// the selected layers ordered by w, z, y and x.
func (c testCase) computeReferenceCells(t *testing.T) [][]bitgrid.Cell {
	t.Helper()
	newSolver := verify.References()[0].New
	if c.dims == 2 {
		newSolver = verify.References()[1].New // only the sparse solver has 2D
	}
	solver, err := newSolver(slices.Collect(c.parseStart(t).Cells()), c.dims)
	if err != nil {
		t.Fatalf("NewDense(dims=%d): %v", c.dims, err)
	}
	cells := make([][]bitgrid.Cell, c.n+1)
	for cycle := range cells {
		if cycle > 0 {
			solver.Step()
		}
		for cell := range solver.Cells() {
			z, w := int(cell[2]), int(cell[3])
			if c.layers.Z.Contains(z) && c.layers.W.Contains(w) {
				cells[cycle] = append(cells[cycle], bitgrid.Cell{X: int(cell[0]), Y: int(cell[1]), Z: z, W: w})
			}
		}
		slices.SortFunc(cells[cycle], func(a, b bitgrid.Cell) int {
			return slices.Compare([]int{a.W, a.Z, a.Y, a.X}, []int{b.W, b.Z, b.Y, b.X})
		})
	}
	return cells
}

// computeBounds returns the bounding box of cells, which must not be empty.
func computeBounds(cells []bitgrid.Cell) bitgrid.Bounds {
	bounds := cells[0].Bounds()
	for _, cell := range cells {
		bounds = bounds.Union(cell.Bounds())
	}
	return bounds
}

// checkCells reports the first difference between got and expected.
func checkCells(t *testing.T, c testCase, description string, got, expected []bitgrid.Cell) {
	t.Helper()
	for i := range min(len(got), len(expected)) {
		if got[i] != expected[i] {
			t.Fatalf("%s of %+v: cell %d is %+v, expected %+v", description, c, i, got[i], expected[i])
		}
	}
	if len(got) != len(expected) {
		t.Fatalf("%s of %+v: %d cells, expected %d", description, c, len(got), len(expected))
	}
}

// project is render, for Project.
func (c testCase) project(t *testing.T, format Format) (*View, *bytes.Buffer) {
	t.Helper()
	var output bytes.Buffer
	view, err := Project(t.Context(), c.parseStart(t), c.n, c.layers, format, bitgrid.Options{Dims: c.dims, Threads: 3})
	if err == nil {
		err = view.Write(&output)
	}
	if err != nil {
		t.Fatalf("projecting %+v in format %d: %v", c, format, err)
	}
	return view, &output
}
