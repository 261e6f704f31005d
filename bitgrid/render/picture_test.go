package render

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"io"
	"maps"
	"math"
	"slices"
	"testing"

	"conwaycubes/bitgrid"
)

func decodePNG(t *testing.T, file io.Reader) *image.Paletted {
	t.Helper()
	picture, err := png.Decode(file)
	if err != nil {
		t.Fatalf("png.Decode: %v", err)
	}
	return picture.(*image.Paletted)
}

func decodeGIF(t *testing.T, file io.Reader, expectedFrames int) []*image.Paletted {
	t.Helper()
	animation, err := gif.DecodeAll(file)
	if err != nil {
		t.Fatalf("gif.DecodeAll: %v", err)
	}
	if len(animation.Image) != expectedFrames {
		t.Fatalf("the GIF has %d frames, expected %d", len(animation.Image), expectedFrames)
	}
	return animation.Image
}

func readColor(picture *image.Paletted, pixel image.Point) paletteIndex {
	return paletteIndex(picture.ColorIndexAt(pixel.X, pixel.Y))
}

// readLayer returns the cells that are drawn as active in the layer (z, w) of view, whose top left pixel is origin.
func readLayer(picture *image.Paletted, view *View, origin image.Point, scale, z, w int) (cells []bitgrid.Cell) {
	for y := view.frame.Y.Min; y <= view.frame.Y.Max; y++ {
		for x := view.frame.X.Min; x <= view.frame.X.Max; x++ {
			if readColor(picture, origin.Add(image.Pt(x, y).Sub(view.frameOrigin()).Mul(scale))) >= firstCellColor {
				cells = append(cells, bitgrid.Cell{X: x, Y: y, Z: z, W: w})
			}
		}
	}
	return cells
}

func TestPNGMatchesReference(t *testing.T) {
	for _, c := range generateTestCases(5) {
		view, file := c.render(t, PNG)
		picture := decodePNG(t, file)
		grid := view.chooseLayerGrid()
		var got []bitgrid.Cell
		zCount := spanLength(view.frame.Z)
		for i := range zCount * spanLength(view.frame.W) {
			origin := grid.origin.Add(image.Pt(i%grid.columnCount*grid.pitch.X, i/grid.columnCount*grid.pitch.Y))
			got = append(got, readLayer(picture, view, origin, grid.scale, view.frame.Z.Min+i%zCount, view.frame.W.Min+i/zCount)...)
		}
		checkCells(t, c, "PNG", got, c.computeReferenceCells(t)[c.n])
	}
}

func TestPNGWrapsNarrowSelections(t *testing.T) {
	for _, c := range []testCase{
		{glider, 70, 3, selectAllLayers()},
		{glider, 30, 4, bitgrid.Layers{Z: bitgrid.All(), W: bitgrid.Only(3)}},
		{glider, 30, 4, bitgrid.Layers{Z: bitgrid.Only(3), W: bitgrid.All()}},
		{glider, 30, 4, bitgrid.Layers{Z: bitgrid.All(), W: newSpan(2, 3)}},
	} {
		_, file := c.render(t, PNG)
		if size := decodePNG(t, file).Bounds().Size(); size.X > 2*size.Y || size.Y > size.X {
			t.Errorf("PNG of %+v has %v pixels, expected a ratio of width to height from 1 to 2", c, size)
		}
	}
}

func TestSingleLayerGIFMatchesReference(t *testing.T) {
	c := testCase{asymmetricStart, 3, 4, bitgrid.Layers{Z: bitgrid.Only(1), W: bitgrid.Only(-1)}}
	view, file := c.render(t, GIF)
	layout := view.chooseGIFLayout()
	expected := c.computeReferenceCells(t)
	for cycle, frame := range decodeGIF(t, file, c.n+1) {
		checkCells(t, c, view.formatFrameCaption(cycle), readLayer(frame, view, layout.layerOrigin, layout.scale, 1, -1), expected[cycle])
	}
}

func TestProjectedGIFMatchesReference(t *testing.T) {
	steady := testCase{"##\n##", 40, 3, selectAllLayers()}
	for _, c := range append(generateTestCases(5), steady) {
		view, file := c.render(t, GIF)
		layout := view.chooseGIFLayout()
		cells := c.computeReferenceCells(t)
		if expected := computeBounds(slices.Concat(cells...)); view.frame.X != expected.X || view.frame.Y != expected.Y {
			t.Fatalf("frame of %+v is %v, expected the x and y of %v", c, view.frame, expected)
		}
		for cycle, frame := range decodeGIF(t, file, c.n+1) {
			expected, maxCount := map[image.Point]int64{}, int64(0)
			for _, cell := range cells[cycle] {
				expected[image.Pt(cell.X, cell.Y)]++
				maxCount = max(maxCount, expected[image.Pt(cell.X, cell.Y)])
			}
			if got := maps.Collect(view.projection.findGrid(cycle).nonzeroCounts()); !maps.Equal(got, expected) {
				t.Fatalf("projection of %+v at cycle %d = %v, expected %v", c, cycle, got, expected)
			}
			for cell, count := range expected {
				got := readColor(frame, layout.layerOrigin.Add(cell.Sub(view.frameOrigin()).Mul(layout.scale)))
				if shade := chooseCountShade(count, maxCount); got != shade {
					t.Fatalf("GIF of %+v at cycle %d: %v has color %d, expected %d", c, cycle, cell, got, shade)
				}
			}
			if got := len(readLayer(frame, view, layout.layerOrigin, layout.scale, 0, 0)); got != len(expected) {
				t.Fatalf("GIF of %+v at cycle %d has %d shaded cells, expected %d", c, cycle, got, len(expected))
			}
		}
	}
}

func TestProjectionOfSteadyStateStoresOnlyComputedCycles(t *testing.T) {
	view, err := testCase{"##\n##", maxGIFFrames - 1, 4, selectAllLayers()}.capture(t, GIF, NoSizeLimit())
	if err != nil {
		t.Fatalf("Capture(block, %d cycles, GIF): %v", maxGIFFrames-1, err)
	}
	if got := len(maps.Collect(view.projection.findGrid(maxGIFFrames - 1).nonzeroCounts())); got != 4 {
		t.Errorf("the last cycle has %d nonzero counts, expected 4", got)
	}
}

func TestPicturesWithoutActiveCellsAreBlank(t *testing.T) {
	for _, c := range []testCase{
		{glider, 2, 4, bitgrid.Layers{Z: bitgrid.Only(math.MaxInt), W: bitgrid.Only(math.MinInt)}},
		{glider, 2, 4, bitgrid.Layers{Z: newSpan(50, 60)}},
		{"...", 2, 4, selectAllLayers()},
	} {
		_, pngFile := c.render(t, PNG)
		_, gifFile := c.render(t, GIF)
		for _, picture := range append(decodeGIF(t, gifFile, c.n+1), decodePNG(t, pngFile)) {
			if got := paletteIndex(slices.Max(picture.Pix)); got > labelColor {
				t.Errorf("a picture of %+v has color %d, expected only the background and labels", c, got)
			}
		}
	}
}

func TestHeatMapShadesEachLayer(t *testing.T) {
	for _, counts := range [][]bitgrid.LayerCount{
		{{Z: -3, W: 5, Active: 1}, {Z: 4, W: 5, Active: 60}, {Z: -3, W: 7, Active: 30}},
		{{Z: -9000, Active: 1}, {Z: 0, Active: 60}, {Z: 9000, Active: 30}},
	} {
		var file bytes.Buffer
		if err := WriteHeatMap(&file, counts, "title"); err != nil {
			t.Fatalf("WriteHeatMap(%v): %v", counts, err)
		}
		picture := decodePNG(t, &file)
		layout := newHeatMapLayout(counts)
		inactiveLayer := bitgrid.LayerCount{Z: counts[0].Z / 2, W: counts[0].W}
		for i, layer := range append(counts, inactiveLayer) {
			x, _ := layout.z.locate(layer.Z)
			y, _ := layout.w.locate(layer.W)
			expected := []paletteIndex{firstCellColor + 1, firstCellColor + countShadeCount - 1, firstCellColor + 30, layerColor}[i]
			if got := readColor(picture, layout.plotOrigin.Add(image.Pt(x, y))); got != expected {
				t.Errorf("WriteHeatMap(%v): layer %+v has color %d, expected %d", counts, layer, got, expected)
			}
		}
	}
}

func TestHeatMapWithoutLayersIsBlank(t *testing.T) {
	var file bytes.Buffer
	if err := WriteHeatMap(&file, nil, ""); err != nil {
		t.Fatalf("WriteHeatMap(nil): %v", err)
	}
	if got := paletteIndex(slices.Max(decodePNG(t, &file).Pix)); got > labelColor {
		t.Errorf("WriteHeatMap(nil) has color %d, expected only the background and labels", got)
	}
}

func TestCountPaletteIncreasesInGrayscale(t *testing.T) {
	palette := newCountPalette()
	convertToGray := func(index paletteIndex) int { return int(color.GrayModel.Convert(palette[index]).(color.Gray).Y) }
	if got := convertToGray(firstCellColor) - convertToGray(layerColor); got < 32 {
		t.Errorf("the first shade is %d gray levels above an inactive layer, expected at least 32", got)
	}
	for index := firstCellColor + 1; int(index) < len(palette); index++ {
		if got, previous := convertToGray(index), convertToGray(index-1); got <= previous {
			t.Errorf("color %d has gray level %d, expected more than the %d of its predecessor", index, got, previous)
		}
	}
}

func TestGenerateTicks(t *testing.T) {
	for _, c := range []struct {
		first, last   int64
		pixelsPerUnit float64
		expected      []int64
	}{
		{-1, 1, 40, []int64{-1, 0, 1}},
		{3, 8, 39, []int64{4, 6, 8}},
		{-130, -40, 1, []int64{-100, -50}},
		{0, 2500, 0.05, []int64{0, 1000, 2000}},
	} {
		if got := slices.Collect(generateTicks(c.first, c.last, c.pixelsPerUnit, 40)); !slices.Equal(got, c.expected) {
			t.Errorf("generateTicks(%d, %d, %v, 40) = %v, expected %v", c.first, c.last, c.pixelsPerUnit, got, c.expected)
		}
	}
}
