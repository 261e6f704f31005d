package render

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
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

func decodeGIF(t *testing.T, file io.Reader, expectedFrameCount int) []*image.Paletted {
	t.Helper()
	animation, err := gif.DecodeAll(file)
	if err != nil {
		t.Fatalf("gif.DecodeAll: %v", err)
	}
	if len(animation.Image) != expectedFrameCount {
		t.Fatalf("the GIF has %d frames, expected %d", len(animation.Image), expectedFrameCount)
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
			color := readColor(picture, origin.Add(image.Pt(x-view.frame.X.Min, y-view.frame.Y.Min).Mul(scale)))
			if color == cellColor || color >= firstCountColor {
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
		if view.hasOneLayer() {
			grid.scale = view.choosePlotScale(targetPNGSide)
			grid.origin = view.newPlotFigure(grid.scale).computeLayout().plotOrigin
		}
		var got []bitgrid.Cell
		zCount := spanLength(view.frame.Z)
		for i := range zCount * spanLength(view.frame.W) {
			origin := grid.origin.Add(image.Pt(i%grid.columnCount*grid.pitch.X, i/grid.columnCount*grid.pitch.Y))
			z := view.frame.Z.Min + i%zCount
			w := view.frame.W.Min + i/zCount
			got = append(got, readLayer(picture, view, origin, grid.scale, z, w)...)
		}
		checkCells(t, c, "PNG", got, c.computeReferenceCells(t)[c.n])
	}
}

func TestPNGWrapsNarrowSelections(t *testing.T) {
	for _, c := range []testCase{
		{glider, 70, 3, bitgrid.AllLayers()},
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
	for _, c := range []testCase{
		{asymmetricStart, 3, 4, bitgrid.Layers{Z: bitgrid.Only(1), W: bitgrid.Only(-1)}},
		{asymmetricStart, 9, 2, bitgrid.Layers{}},
	} {
		view, file := c.render(t, GIF)
		scale := view.chooseGIFScale()
		origin := view.newGIFLayout(scale).plotOrigin
		expected := c.computeReferenceCells(t)
		for cycle, frame := range decodeGIF(t, file, c.n+1) {
			got := readLayer(frame, view, origin, scale, c.layers.Z.Min, c.layers.W.Min)
			checkCells(t, c, view.formatTitle(cycle), got, expected[cycle])
		}
	}
}

// projectCells returns the number of cells at each x and y, and the largest such number.
func projectCells(cells []bitgrid.Cell) (counts map[image.Point]int64, maxCount int64) {
	counts = map[image.Point]int64{}
	for _, cell := range cells {
		counts[image.Pt(cell.X, cell.Y)]++
		maxCount = max(maxCount, counts[image.Pt(cell.X, cell.Y)])
	}
	return counts, maxCount
}

// checkProjectedPlot expects the plot of picture to show the projection of cells.
func checkProjectedPlot(t *testing.T, c testCase, picture *image.Paletted, layout figureLayout, cells []bitgrid.Cell) {
	t.Helper()
	counts, maxCount := projectCells(cells)
	for y := layout.y.span.Min; y <= layout.y.span.Max; y++ {
		for x := layout.x.span.Min; x <= layout.x.span.Max; x++ {
			left, _ := layout.x.locate(x)
			top, _ := layout.y.locate(y)
			got := readColor(picture, layout.plotOrigin.Add(image.Pt(left, top)))
			if expected := chooseCountShade(counts[image.Pt(x, y)], maxCount); got != expected {
				t.Fatalf("%s of %+v: (%d, %d) has color %d, expected %d", layout.title, c, x, y, got, expected)
			}
		}
	}
}

func readProjection(view *View, cycle int) map[image.Point]int64 {
	var grid countGrid
	grid.expandPlane(view.projection.findPlane(cycle))
	return maps.Collect(grid.nonzeroCounts)
}

func TestProjectionMatchesReference(t *testing.T) {
	for _, c := range append(generateTestCases(5), testCase{asymmetricStart, 70, 3, bitgrid.AllLayers()}) {
		if c.dims == 2 {
			continue
		}
		cells := c.computeReferenceCells(t)[c.n]
		counts, maxCount := projectCells(cells)
		frame := computeBounds(cells)
		expectedCSV := []byte("x,y,active\n")
		var expectedElements []byte
		for y := frame.Y.Min; y <= frame.Y.Max; y++ {
			for x := frame.X.Min; x <= frame.X.Max; x++ {
				count := counts[image.Pt(x, y)]
				expectedElements = binary.LittleEndian.AppendUint32(expectedElements, uint32(count))
				if count > 0 {
					expectedCSV = fmt.Appendf(expectedCSV, "%d,%d,%d\n", x, y, count)
				}
			}
		}
		if _, got := c.project(t, CSV); !bytes.Equal(got.Bytes(), expectedCSV) {
			t.Fatalf("projected CSV of %+v:\n%s\nexpected:\n%s", c, got, expectedCSV)
		}
		_, file := c.project(t, NPY)
		shape := fmt.Sprintf("'<u4', 'fortran_order': False, 'shape': (%d, %d)",
			spanLength(frame.Y), spanLength(frame.X))
		dictionary, elements := splitNPY(t, file.Bytes())
		if !strings.Contains(dictionary, shape) || !bytes.Equal(elements, expectedElements) {
			t.Fatalf("projected NPY of %+v has %s, expected %s and the reference's counts", c, dictionary, shape)
		}
		if c.layers == bitgrid.AllLayers() {
			view, file := c.project(t, PNG)
			checkProjectedPlot(t, c, decodePNG(t, file), view.newProjectedFigure(maxCount).computeLayout(), cells)
		}
	}
}

func TestProjectedGIFMatchesReference(t *testing.T) {
	steady := testCase{"##\n##", 40, 3, bitgrid.AllLayers()}
	for _, c := range append(generateTestCases(5), steady) {
		if c.dims == 2 {
			continue
		}
		view, file := c.render(t, GIF)
		layout := view.newGIFLayout(view.chooseGIFScale())
		cells := c.computeReferenceCells(t)
		expectedFrame := computeBounds(slices.Concat(cells...))
		if view.frame.X != expectedFrame.X || view.frame.Y != expectedFrame.Y {
			t.Fatalf("frame of %+v is %v, expected the x and y of %v", c, view.frame, expectedFrame)
		}
		for cycle, frame := range decodeGIF(t, file, c.n+1) {
			expected, _ := projectCells(cells[cycle])
			if got := readProjection(view, cycle); !maps.Equal(got, expected) {
				t.Fatalf("projection of %+v at cycle %d = %v, expected %v", c, cycle, got, expected)
			}
			checkProjectedPlot(t, c, frame, layout, cells[cycle])
		}
	}
}

func TestProjectionOfSteadyStateStoresOnlyComputedCycles(t *testing.T) {
	view, err := testCase{"##\n##", maxGIFFrameCount - 1, 4, bitgrid.AllLayers()}.capture(t, GIF, NoSizeLimit())
	if err != nil {
		t.Fatalf("Capture(block, %d cycles, GIF): %v", maxGIFFrameCount-1, err)
	}
	if got := len(readProjection(view, maxGIFFrameCount-1)); got != 4 {
		t.Errorf("the last cycle has %d nonzero counts, expected 4", got)
	}
}

// hasCellColor reports whether picture shows a cell or a count. It ignores the last line, which may be a legend.
func hasCellColor(picture *image.Paletted) bool {
	return slices.ContainsFunc(picture.Pix[:len(picture.Pix)*3/4], func(color uint8) bool {
		return paletteIndex(color) == cellColor || paletteIndex(color) >= firstCountColor
	})
}

func TestPicturesWithoutActiveCellsAreBlank(t *testing.T) {
	for _, c := range []testCase{
		{glider, 2, 4, bitgrid.Layers{Z: bitgrid.Only(math.MaxInt), W: bitgrid.Only(math.MinInt)}},
		{glider, 2, 4, bitgrid.Layers{Z: newSpan(50, 60)}},
		{"...", 2, 4, bitgrid.AllLayers()},
	} {
		_, pngFile := c.render(t, PNG)
		_, gifFile := c.render(t, GIF)
		for _, picture := range append(decodeGIF(t, gifFile, c.n+1), decodePNG(t, pngFile)) {
			if hasCellColor(picture) {
				t.Errorf("a picture of %+v has the color of a cell, expected only the background and labels", c)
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
		layout := newLayerHeatMap(counts, "title").computeLayout()
		inactiveLayer := bitgrid.LayerCount{Z: counts[0].Z / 2, W: counts[0].W}
		for i, layer := range append(counts, inactiveLayer) {
			x, _ := layout.x.locate(layer.Z)
			y, _ := layout.y.locate(layer.W)
			const first, count = firstCountColor, countShadeCount
			expected := []paletteIndex{first, first + count - 1, first + count/2, layerColor}[i]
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
	if hasCellColor(decodePNG(t, &file)) {
		t.Error("WriteHeatMap(nil) has the color of a count, expected only the background and labels")
	}
}

func TestCountPaletteIsMonotonicInGrayscale(t *testing.T) {
	for theme, direction := range map[Theme]int{Dark: 1, Light: -1} {
		palette := theme.newCountPalette()
		measureContrast := func(index, base paletteIndex) int {
			convertToGray := func(c color.Color) int { return int(color.GrayModel.Convert(c).(color.Gray).Y) }
			return direction * (convertToGray(palette[index]) - convertToGray(palette[base]))
		}
		if got := measureContrast(firstCountColor, layerColor); got < 30 {
			t.Errorf("theme %d: the first shade is %d gray levels from an inactive layer, expected 30", theme, got)
		}
		for index := firstCountColor + 1; int(index) < len(palette); index++ {
			if got := measureContrast(index, index-1); got <= 0 {
				t.Errorf("theme %d: color %d is %d gray levels past its predecessor, expected more", theme, index, got)
			}
		}
	}
}

func TestHeatMapDoesNotShrinkAsItsRangeGrows(t *testing.T) {
	previousLength := 0
	for n := range 2500 {
		counts := []bitgrid.LayerCount{{Z: -n, W: -n, Active: 1}, {Z: n, W: n, Active: 1}}
		length := newLayerHeatMap(counts, "").x.length
		if length < previousLength {
			t.Fatalf("the plot of n=%d has %d pixels a side, expected at least %d", n, length, previousLength)
		}
		previousLength = length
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
			t.Errorf("generateTicks(%d, %d, %v, 40) = %v, expected %v",
				c.first, c.last, c.pixelsPerUnit, got, c.expected)
		}
	}
}
