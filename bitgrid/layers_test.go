package bitgrid_test

import (
	"errors"
	"image"
	"math"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
)

func parseLayersStart(t *testing.T, text string) *pattern.Pattern {
	t.Helper()
	start, err := pattern.Parse("start", []byte(text))
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return start
}

// countReferenceLayers returns the expected result of CountLayers for all layers, from the dense reference.
func countReferenceLayers(t *testing.T, start []image.Point, dims, n int) (counts []bitgrid.LayerCount) {
	t.Helper()
	solver, err := reference.NewDense(start, dims)
	if err != nil {
		t.Fatalf("NewDense(dims=%d): %v", dims, err)
	}
	for range n {
		solver.Step()
	}
	for cell := range solver.Cells() { // ordered by w and then z
		x := bitgrid.Only(int(cell[0]))
		y := bitgrid.Only(int(cell[1]))
		z := int(cell[2])
		w := int(cell[3])
		if len(counts) == 0 || counts[len(counts)-1].Z != z || counts[len(counts)-1].W != w {
			counts = append(counts, bitgrid.LayerCount{Z: z, W: w, X: x, Y: y})
		}
		last := &counts[len(counts)-1]
		last.Active++
		last.X = last.X.Union(x)
		last.Y = last.Y.Union(y)
	}
	return counts
}

func TestCountLayersMatchesReference(t *testing.T) {
	const n = 9
	selections := []bitgrid.Layers{
		bitgrid.AllLayers(),
		{},
		{Z: bitgrid.Span{Min: -2, Max: 3}, W: bitgrid.All()},
		{Z: bitgrid.Span{Min: -7, Max: -4}, W: bitgrid.Span{Min: 0, Max: 2}},
		{Z: bitgrid.Span{Min: 2, Max: math.MaxInt}, W: bitgrid.Span{Min: math.MinInt, Max: -3}},
		{Z: bitgrid.Span{Min: 3, Max: -3}, W: bitgrid.All()},
		{Z: bitgrid.Only(math.MaxInt), W: bitgrid.Only(math.MinInt)},
	}
	for name, text := range map[string]string{
		"asymmetric":          "....\n.##.#\n..###\n.#...\n.#..#",
		"transposed":          strings.Repeat("##.#.###...", 6) + "\n" + strings.Repeat("#..#..#...#", 6),
		"more than 62 a side": "2o$b2o$bo60$62b3o$62bo$63bo!",
		"steady":              "##\n##",
		"dying":               "####",
	} {
		start := parseLayersStart(t, text)
		for dims := 3; dims <= 4; dims++ {
			allCounts := countReferenceLayers(t, slices.Collect(start.Cells()), dims, n)
			for _, layers := range selections {
				expected := slices.DeleteFunc(slices.Clone(allCounts), func(c bitgrid.LayerCount) bool {
					return !layers.Z.Contains(c.Z) || !layers.W.Contains(c.W)
				})
				options := bitgrid.Options{Dims: dims, Threads: 3, BandRows: 8, TileSide: 4}
				got, err := bitgrid.CountLayers(t.Context(), start, n, layers, options)
				if err != nil || !slices.Equal(got, expected) {
					t.Errorf("CountLayers(%s start, %dD, %v) = %v, %v; expected %v",
						name, dims, layers, got, err, expected)
				}
			}
		}
	}
}

func TestCountLayersOfSteadyStateAtMaxCycles(t *testing.T) {
	start := parseLayersStart(t, "##\n##")
	expected := countReferenceLayers(t, slices.Collect(start.Cells()), 4, 10)
	got, err := bitgrid.CountLayers(t.Context(), start, math.MaxInt, bitgrid.AllLayers(), bitgrid.Options{})
	if err != nil || len(got) == 0 || !slices.Equal(got, expected) {
		t.Errorf("CountLayers(block, MaxInt) = %v, %v; expected %v", got, err, expected)
	}
}

func TestCountLayersIncludesTableInBudget(t *testing.T) {
	const n, layerCount = 300, 601 * 601
	start := parseLayersStart(t, ".#.\n..#\n###")
	options := bitgrid.Options{MaxMemory: 64 << 20}
	_, countErr := bitgrid.Count(t.Context(), start, n, options)
	_, layersErr := bitgrid.CountLayers(t.Context(), start, n, bitgrid.AllLayers(), options)
	var forCount, forLayers *bitgrid.MemoryError
	if !errors.As(countErr, &forCount) || !errors.As(layersErr, &forLayers) {
		t.Fatalf("Count and CountLayers in 64 MiB returned %v and %v, expected a *MemoryError from both",
			countErr, layersErr)
	}
	if bytesPerLayer := (forLayers.Need - forCount.Need) / layerCount; bytesPerLayer < 32 || bytesPerLayer > 80 {
		t.Errorf("CountLayers needs %d bytes per layer more than Count, expected 32 to 80", bytesPerLayer)
	}
}
