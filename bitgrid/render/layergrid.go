package render

import (
	"image"
	"math"
	"slices"

	"conwaycubes/bitgrid"
)

const (
	// maxGridAspect is the largest ratio between the numbers of z and of w that is drawn without wrapping.
	maxGridAspect = 4
	// wrappedAspect is the approximate ratio of width to height of a wrapped picture, that of a screen.
	wrappedAspect = 1.6
	// gridSideInEms is the ratio of the longer side of all layers together to the font size.
	gridSideInEms = 44
)

// A labelStyle is the way in which a layerGrid identifies its layers.
type labelStyle int

const (
	axisLabels labelStyle = iota // each row is one w; z is on the top side, and w on the left
	captions                     // the layers wrap into rows, and each is below its caption
	rowLabels                    // the layers wrap, and are too small for captions; the first of a row has one
)

// A layerGrid is the geometry of a PNG of several layers, in pixels. Layers are ordered by w and then z.
type layerGrid struct {
	origin, layerSize, pitch, imageSize image.Point
	scale, columnCount                  int
	style                               labelStyle
	fontSize                            fontSize
}

// computeLayerOrigin returns the top left pixel of the layer at layerIndex.
func (g *layerGrid) computeLayerOrigin(layerIndex int) image.Point {
	return g.origin.Add(image.Pt(layerIndex%g.columnCount*g.pitch.X, layerIndex/g.columnCount*g.pitch.Y))
}

func (v *View) formatLongestCaption() string {
	return v.formatCaption(findLongestCoordinate(v.frame.Z), findLongestCoordinate(v.frame.W))
}

func formatLongestLabel(axisName string, span bitgrid.Span) string {
	return bitgrid.Only(findLongestCoordinate(span)).Describe(axisName)
}

func (v *View) formatGridSubtitle(style labelStyle) string {
	if style == rowLabels {
		return "each layer: " + formatArea(v.frame) + "; a label names the first of its row"
	}
	return "each layer: " + formatArea(v.frame)
}

// newLayerGrid returns the grid at scale pixels per cell.
func (v *View) newLayerGrid(scale int) layerGrid {
	unlabeled := v.layOutGrid(scale, 0).imageSize
	fits := func(size fontSize) bool { return isImageSizeAllowed(v.layOutGrid(scale, size).imageSize) }
	return v.layOutGrid(scale, chooseFontSize(max(unlabeled.X, unlabeled.Y)/gridSideInEms, fits))
}

func (v *View) layOutGrid(scale int, size fontSize) layerGrid {
	const maxGap = 12
	zCount := spanLength(v.frame.Z)
	wCount := spanLength(v.frame.W)
	margin := size.margin()
	lineHeight := size.lineHeight()
	g := layerGrid{layerSize: v.frameSize().Mul(scale), scale: scale, columnCount: zCount, fontSize: size}
	g.origin = image.Pt(margin, margin+2*lineHeight+margin/2)
	gap := max(2, min(scale, maxGap))
	rowCount := wCount
	if min(zCount, wCount) > 1 && max(zCount, wCount) <= maxGridAspect*min(zCount, wCount) {
		g.pitch = g.layerSize.Add(image.Pt(gap, gap))
		g.origin = g.origin.Add(image.Pt(size.estimateWidth(formatLongestLabel("w", v.frame.W))+margin, lineHeight))
	} else {
		gap = max(gap, min(g.layerSize.X/16, maxGap)) // with a narrower gap, large dense layers appear merged
		g.pitch = g.layerSize.Add(image.Pt(gap, gap))
		captionWidth := size.estimateWidth(v.formatLongestCaption()) + margin
		if captionWidth <= g.pitch.X {
			g.style = captions
			g.origin.Y += lineHeight
			g.pitch.Y += lineHeight
		} else {
			g.style = rowLabels
			g.origin.X += captionWidth
		}
		layerCount := float64(zCount) * float64(wCount)
		idealColumnCount := math.Sqrt(wrappedAspect * layerCount * float64(g.pitch.Y) / float64(g.pitch.X))
		g.columnCount = int(min(layerCount, math.Ceil(idealColumnCount)))
		rowCount = int(math.Ceil(layerCount / float64(g.columnCount)))
	}
	// The length saturates far above maxImageSide, so that it cannot overflow an int of 32 bits.
	computeLength := func(pitch, count int) int { return int(min(int64(pitch)*int64(count-1), 1<<28)) }
	lastOrigin := g.origin.Add(image.Pt(computeLength(g.pitch.X, g.columnCount), computeLength(g.pitch.Y, rowCount)))
	end := lastOrigin.Add(g.layerSize)
	end.X = max(end.X, margin+size.estimateWidth(v.formatGridSubtitle(g.style)))
	g.imageSize = end.Add(image.Pt(margin, margin))
	if g.style == axisLabels { // the last label may be wider than its layer
		g.imageSize.X += max(0, size.estimateWidth(formatLongestLabel("z", v.frame.Z))-g.layerSize.X) / 2
	}
	return g
}

// chooseLayerGrid returns the grid with the largest scale at which the layers are within targetPNGSide.
func (v *View) chooseLayerGrid() layerGrid {
	return v.newLayerGrid(findMaxScale(func(scale int) bool {
		size := v.layOutGrid(scale, 0).imageSize
		return max(size.X, size.Y) <= targetPNGSide
	}))
}

func (v *View) drawLayerGrid() canvas {
	grid := v.chooseLayerGrid()
	size := grid.fontSize
	picture := newCanvas(grid.imageSize, v.theme.newCellPalette(), size)
	titleAnchor := image.Pt(size.margin(), size.margin()+size.lineHeight()/2)
	picture.drawText(titleAnchor, alignLeft, v.formatTitle(v.lastCycle))
	picture.drawText(titleAnchor.Add(image.Pt(0, size.lineHeight())), alignLeft, v.formatGridSubtitle(grid.style))
	layerIndex := 0
	for key, layer := range v.frameLayers() {
		origin := grid.computeLayerOrigin(layerIndex)
		picture.fillRectangle(origin, grid.layerSize, layerColor)
		picture.drawCells(layer, v.frameOrigin(), origin, grid.scale, cellColor)
		v.drawLayerLabels(picture, &grid, layerIndex, key)
		layerIndex++
	}
	return picture
}

// drawLayerLabels draws the labels, if any, of the layer of key, which is at layerIndex.
func (v *View) drawLayerLabels(picture canvas, grid *layerGrid, layerIndex int, key layerKey) {
	size := grid.fontSize
	origin := grid.computeLayerOrigin(layerIndex)
	above := origin.Add(image.Pt(grid.layerSize.X/2, -size.lineHeight()/2))
	left := origin.Add(image.Pt(-size.margin()/2, grid.layerSize.Y/2))
	isFirstColumn := layerIndex%grid.columnCount == 0
	switch grid.style {
	case captions:
		picture.drawText(above, alignCenter, v.formatCaption(key.z, key.w))
	case rowLabels:
		rowInterval := size.lineHeight()/grid.pitch.Y + 1
		if isFirstColumn && layerIndex/grid.columnCount%rowInterval == 0 {
			picture.drawText(left, alignRight, v.formatCaption(key.z, key.w))
		}
	case axisLabels:
		labelWidth := size.estimateWidth(formatLongestLabel("z", v.frame.Z)) + size.margin()
		if key.w == v.frame.W.Min && hasLabel(key.z, v.frame.Z, grid.pitch.X, labelWidth) {
			picture.drawText(above, alignCenter, bitgrid.Only(key.z).Describe("z"))
		}
		if isFirstColumn && hasLabel(key.w, v.frame.W, grid.pitch.Y, size.lineHeight()) {
			picture.drawText(left, alignRight, bitgrid.Only(key.w).Describe("w"))
		}
	}
}

// hasLabel reports whether coordinate is a tick of span, if layers are pitch pixels apart and labels minSpacing.
func hasLabel(coordinate int, span bitgrid.Span, pitch, minSpacing int) bool {
	return slices.Contains(listTicks(span, float64(pitch), minSpacing), int64(coordinate))
}
