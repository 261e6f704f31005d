package render

import (
	"image"
	"image/png"
	"io"

	"conwaycubes/bitgrid"
)

// The longer side of a heat map's plot has one pixel for each coordinate, within these limits.
const minHeatMapSide, maxHeatMapSide = 1200, 4096

// newHeatMap returns a figure whose axes have the names and the spans of x and y.
func newHeatMap(x, y axis, maxCount int64) figure {
	longerLength := max(spanLength(x.span), spanLength(y.span))
	side := min(max(longerLength, minHeatMapSide), maxHeatMapSide)
	// The cells are square, unless that would make the plot too narrow for its labels.
	const maxAspect = 4
	for _, a := range []*axis{&x, &y} {
		a.length = max(int(int64(side)*int64(spanLength(a.span))/int64(longerLength)), side/maxAspect)
	}
	return figure{x: x, y: y, maxCount: maxCount}
}

// WriteHeatMap is [Theme.WriteHeatMap] with the theme [Dark].
func WriteHeatMap(w io.Writer, counts []bitgrid.LayerCount, title string) error {
	return Dark.WriteHeatMap(w, counts, title)
}

// WriteHeatMap writes a PNG of counts, a result of [bitgrid.CountLayers], with z across and w down. title is one
// line of ASCII text, which should name the cycle. The color scale is linear.
// An axis of more than 4,096 layers is subsampled.
func (t Theme) WriteHeatMap(w io.Writer, counts []bitgrid.LayerCount, title string) error {
	layout := newLayerHeatMap(counts, title).computeLayout()
	picture := layout.newCanvas(t.newCountPalette())
	for _, layer := range counts {
		layout.drawCount(picture, image.Pt(layer.Z, layer.W), layer.Active, layout.maxCount)
	}
	layout.drawColorBar(picture, layout.maxCount)
	return png.Encode(w, picture.Paletted)
}

func newLayerHeatMap(counts []bitgrid.LayerCount, title string) figure {
	var bounds bitgrid.Bounds
	var maxCount int64
	for i, layer := range counts {
		layerBounds := bitgrid.Bounds{X: layer.X, Y: layer.Y, Z: bitgrid.Only(layer.Z), W: bitgrid.Only(layer.W)}
		if i == 0 {
			bounds = layerBounds
		}
		bounds = bounds.Union(layerBounds)
		maxCount = max(maxCount, layer.Active)
	}
	f := newHeatMap(axis{name: "z", span: bounds.Z}, axis{name: "w", span: bounds.W}, maxCount)
	f.title = title
	f.subtitle = noCellsSubtitle
	if len(counts) > 0 {
		f.subtitle = "summed over " + formatArea(bounds)
	}
	return f
}

const noCellsSubtitle = "nothing is active"

func (v *View) newProjectedFigure(maxCount int64) figure {
	f := newHeatMap(axis{name: "x", span: v.frame.X}, axis{name: "y", span: v.frame.Y}, maxCount)
	f.title = v.formatPlotTitle(v.lastCycle)
	f.subtitle = v.formatPlotSubtitle()
	return f
}

func (v *View) writeProjectedPNG(w io.Writer) error {
	grid := v.expandLastCycle()
	layout := v.newProjectedFigure(grid.findMaxCount()).computeLayout()
	picture := layout.newCanvas(v.theme.newCountPalette())
	layout.drawProjection(picture, grid)
	return png.Encode(w, picture.Paletted)
}

// drawProjection draws the counts of grid, and their color bar.
func (l *figureLayout) drawProjection(c canvas, grid *countGrid) {
	maxCount := grid.findMaxCount()
	// This is drawCount for each cell, without its divisions.
	type pixelRange struct{ offset, length int }
	columns := make([]pixelRange, grid.bounds.Dx())
	for i := range columns {
		columns[i].offset, columns[i].length = l.x.locate(grid.bounds.Min.X + i)
	}
	for row := range grid.bounds.Dy() {
		y, height := l.y.locate(grid.bounds.Min.Y + row)
		for i, count := range grid.counts[row*len(columns):][:len(columns)] {
			if count != 0 {
				origin := l.plotOrigin.Add(image.Pt(columns[i].offset, y))
				c.fillRectangle(origin, image.Pt(columns[i].length, height), chooseCountShade(int64(count), maxCount))
			}
		}
	}
	l.drawColorBar(c, maxCount)
}

// formatPlotTitle returns the title of a plot over x and y.
func (v *View) formatPlotTitle(cycle int) string {
	switch {
	case v.dims == 2:
		return v.formatTitle(cycle)
	case v.isProjected:
		return v.formatTitle(cycle) + ", summed over " + v.layers.Describe(v.dims)
	case v.hasActiveCells:
		return v.formatTitle(cycle) + ", " + v.formatCaption(v.frame.Z.Min, v.frame.W.Min)
	}
	return v.formatTitle(cycle) + ", " + v.layers.Describe(v.dims)
}

func (v *View) formatPlotSubtitle() string {
	if !v.hasActiveCells {
		return noCellsSubtitle
	}
	return formatArea(v.frame)
}
