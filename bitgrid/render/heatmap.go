package render

import (
	"image"
	"image/png"
	"io"

	"conwaycubes/bitgrid"
)

// Sizes in pixels.
const (
	// targetHeatMapSide is the size that the plot is scaled up to, by a whole factor.
	targetHeatMapSide = 820
	// maxHeatMapSide is the size that the plot is scaled down to.
	maxHeatMapSide = 4096
	maxHeatMapCell = 64
)

// A heatMapAxis maps the coordinates of span to pixel offsets from 0 to length.
type heatMapAxis struct {
	span   bitgrid.Span
	length int
}

// newHeatMapAxis returns an axis with scale pixels per coordinate, unless its length would then be outside minLength..maxHeatMapSide.
func newHeatMapAxis(span bitgrid.Span, scale, minLength int) heatMapAxis {
	scale = max(scale, (minLength-1)/spanLength(span)+1)
	return heatMapAxis{span, min(scale*spanLength(span), maxHeatMapSide)}
}

// locate returns the offset and the number of the pixels of coordinate. It has at least one.
func (a heatMapAxis) locate(coordinate int) (offset, pixelCount int) {
	computeOffset := func(coordinate int) int {
		return int(int64(coordinate-a.span.Min) * int64(a.length) / int64(spanLength(a.span)))
	}
	offset = computeOffset(coordinate)
	return offset, max(1, computeOffset(coordinate+1)-offset)
}

// measureTickLabel returns the width of the widest tick label in pixels.
func (a heatMapAxis) measureTickLabel() int {
	return glyphWidth * max(computeDecimalLength(a.span.Min), computeDecimalLength(a.span.Max))
}

// forEachTick calls draw with the pixel offset and the label of each tick.
func (a heatMapAxis) forEachTick(draw func(offset int, label string)) {
	pixelsPerUnit := float64(a.length) / float64(spanLength(a.span))
	for tick := range generateTicks(int64(a.span.Min), int64(a.span.Max), pixelsPerUnit, a.measureTickLabel()+4*glyphWidth) {
		offset, pixelCount := a.locate(int(tick))
		draw(offset+pixelCount/2, formatTick(tick))
	}
}

// A heatMapLayout is the geometry of a heat map.
type heatMapLayout struct {
	z, w       heatMapAxis
	plotOrigin image.Point
	maxCount   int64
}

func newHeatMapLayout(counts []bitgrid.LayerCount) heatMapLayout {
	var zSpan, wSpan bitgrid.Span
	var maxCount int64
	for i, layer := range counts {
		if i == 0 {
			zSpan = bitgrid.Only(layer.Z)
			wSpan = bitgrid.Only(layer.W)
		}
		zSpan = zSpan.Union(bitgrid.Only(layer.Z))
		wSpan = wSpan.Union(bitgrid.Only(layer.W))
		maxCount = max(maxCount, layer.Active)
	}
	scale := min(maxHeatMapCell, max(1, targetHeatMapSide/max(spanLength(zSpan), spanLength(wSpan))))
	z := newHeatMapAxis(zSpan, scale, minLegendHeight)
	w := newHeatMapAxis(wSpan, scale, minLegendHeight)
	left := borderWidth + measureLabel("w ") + w.measureTickLabel() + tickLabelGap + tickLength
	return heatMapLayout{z, w, image.Pt(left, borderWidth+2*labelHeight), maxCount}
}

// WriteHeatMap writes a PNG of counts, a result of [bitgrid.CountLayers], with z
// across and w down. title is one line of ASCII text. The color scale is linear, and
// its luminance increases with the count. An axis of more than 4,096 layers is subsampled.
func WriteHeatMap(w io.Writer, counts []bitgrid.LayerCount, title string) error {
	const legendTitle = "active cells"
	layout := newHeatMapLayout(counts)
	origin := layout.plotOrigin
	plotSize := image.Pt(layout.z.length, layout.w.length)
	legendOrigin := origin.Add(image.Pt(plotSize.X+2*borderWidth, 0))
	right := max(legendOrigin.X+max(measureLegend(layout.maxCount), measureLabel(legendTitle)), origin.X+measureLabel(title))
	picture := newCanvas(image.Pt(right+borderWidth, origin.Y+plotSize.Y+tickLength+2*labelHeight+borderWidth), newCountPalette())

	picture.drawLabel(image.Pt(origin.X, borderWidth), title)
	picture.fillRectangle(origin, plotSize, layerColor)
	for _, layer := range counts {
		x, width := layout.z.locate(layer.Z)
		y, height := layout.w.locate(layer.W)
		picture.fillRectangle(origin.Add(image.Pt(x, y)), image.Pt(width, height), chooseCountShade(layer.Active, layout.maxCount))
	}
	picture.drawAxes(layout)
	picture.drawLabel(legendOrigin.Sub(image.Pt(0, labelHeight+glyphHeight/2)), legendTitle)
	picture.drawLegend(legendOrigin, plotSize.Y, layout.maxCount)
	return png.Encode(w, picture.Paletted)
}

// drawAxes draws the ticks and names of the z axis below the plot, and of the w axis to its left.
func (c canvas) drawAxes(layout heatMapLayout) {
	left, top := layout.plotOrigin.X, layout.plotOrigin.Y
	bottom := top + layout.w.length
	layout.z.forEachTick(func(offset int, label string) {
		c.fillRectangle(image.Pt(left+offset, bottom), image.Pt(1, tickLength), labelColor)
		c.drawLabel(image.Pt(left+offset-measureLabel(label)/2, bottom+tickLength+tickLabelGap), label)
	})
	c.drawLabel(image.Pt(left+(layout.z.length-glyphWidth)/2, bottom+tickLength+tickLabelGap+labelHeight), "z")
	layout.w.forEachTick(func(offset int, label string) {
		c.fillRectangle(image.Pt(left-tickLength, top+offset), image.Pt(tickLength, 1), labelColor)
		c.drawLabel(image.Pt(left-tickLength-tickLabelGap-measureLabel(label), top+offset-glyphHeight/2), label)
	})
	c.drawLabel(image.Pt(borderWidth, top+(layout.w.length-glyphHeight)/2), "w")
}
