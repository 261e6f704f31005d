package render

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"conwaycubes/bitgrid"
)

func TestCaptureRejectsOversizedOutput(t *testing.T) {
	const diagonal, block = "x=0\no9999$9999bo!", "##\n##"
	for _, c := range []struct {
		testCase
		format          Format
		expectedMessage string
	}{
		{testCase{diagonal, 0, 4, bitgrid.Layers{}}, PNG, "the picture needs"},
		{testCase{diagonal, 0, 4, bitgrid.Layers{}}, GIF, "the picture needs"},
		{testCase{diagonal, 0, 4, bitgrid.AllLayers()}, GIF, "the picture needs"},
		{testCase{glider, 500, 3, bitgrid.AllLayers()}, GIF, "501 frames"},
		{testCase{block, math.MaxInt, 4, bitgrid.Layers{}}, GIF, "the limit is 2000 frames"},
		{testCase{block, 1, 4, bitgrid.Layers{Z: newSpan(0, math.MaxInt)}}, NPY, "an axis of the array"},
	} {
		_, err := c.capture(t, c.format, NoSizeLimit())
		if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), c.expectedMessage) {
			t.Errorf("Capture(%+v, format %d): %v, expected ErrTooLarge with %q",
				c.testCase, c.format, err, c.expectedMessage)
		}
	}
}

func TestCaptureRejectsInvalidArguments(t *testing.T) {
	for expectedMessage, c := range map[string]struct {
		n      int
		format Format
	}{"unknown format 7": {1, NPZ + 1}, "a single layer, got all z, all w": {1, RLE}, "-5": {-5, GIF}} {
		_, err := testCase{glider, c.n, 4, bitgrid.AllLayers()}.capture(t, c.format, NoSizeLimit())
		if err == nil || !strings.Contains(err.Error(), expectedMessage) {
			t.Errorf("Capture(n=%d, format %d): %v, expected an error with %q", c.n, c.format, err, expectedMessage)
		}
	}
}

// captureInCountBudget calls Capture with the smallest budget in which Count succeeds.
func captureInCountBudget(t *testing.T, c testCase, format Format) error {
	t.Helper()
	start := c.parseStart(t)
	options := bitgrid.Options{Dims: c.dims, MaxMemory: 1}
	plan, err := bitgrid.NewPlan(t.Context(), start, c.n, options)
	if err != nil {
		t.Fatalf("NewPlan(n=%d): %v", c.n, err)
	}
	options.MaxMemory = plan.Memory
	_, err = Capture(t.Context(), start, c.n, c.layers, format, options)
	return err
}

func TestOneLayerFitsInCountBudget(t *testing.T) {
	start := strings.Repeat(strings.Repeat("3o5b", 512)+"4$", 1024) + "!"
	if err := captureInCountBudget(t, testCase{start, 1, 4, bitgrid.Layers{}}, Text); err != nil {
		t.Errorf("Capture of one layer of 4096×4096 cells: %v, expected success", err)
	}
}

func TestCaptureEnforcesMemoryBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("filling the budget takes many seconds under the race detector")
	}
	for format, c := range map[Format]testCase{
		NPY: {glider, 350, 3, bitgrid.AllLayers()},
		GIF: {glider, 150, 3, bitgrid.AllLayers()},
	} {
		err := captureInCountBudget(t, c, format)
		if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "memory budget") {
			t.Errorf("Capture(%+v, format %d) in the budget of Count: %v, expected ErrTooLarge for the memory budget",
				c, format, err)
		}
	}
}

func TestRefusalNamesSufficientLayersThatFit(t *testing.T) {
	limit := SizeLimit{Bytes: 1 << 20, Name: "the test limit"}
	for n, expectedFit := range map[int]bool{20: true, 30: false} {
		c := testCase{glider, n, 4, bitgrid.AllLayers()}
		_, err := c.capture(t, Text, limit)
		redundant, isRedundant := errors.AsType[*RedundantLayersError](err)
		if !errors.Is(err, ErrTooLarge) || isRedundant != expectedFit {
			t.Fatalf("Capture(n=%d): %#v, expected ErrTooLarge, with sufficient layers = %v", n, err, expectedFit)
		}
		c.layers = bitgrid.Layers{Z: newSpan(0, n), W: newSpan(0, n)}
		_, err = c.capture(t, Text, limit)
		if (err == nil) != expectedFit || isRedundant && redundant.Sufficient != c.layers {
			t.Errorf("Capture(%+v): %v after the advice %+v, expected success = %v", c, err, redundant, expectedFit)
		}
	}
}

func TestPlaneKeepsCoordinatesOfDistantCells(t *testing.T) {
	const n = math.MaxInt / 8 * 4 // the glider moves by one cell in four cycles
	_, got := testCase{glider, n, 2, bitgrid.Layers{}}.render(t, CSV)
	if expected := fmt.Sprintf("x,y\n%d,%d\n", n/4+1, n/4); !strings.HasPrefix(got.String(), expected) {
		t.Errorf("CSV of the glider at n=%d:\n%s\nexpected it to begin with:\n%s", n, got, expected)
	}
}
