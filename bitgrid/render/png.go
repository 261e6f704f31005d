package render

import (
	"image"
	"image/png"
	"io"
	"math"

	"conwaycubes/bitgrid"
)

const (
	// targetPNGSide is the size in pixels that a PNG is scaled up to.
	targetPNGSide = 1400

	// maxGridAspect is the largest ratio between the numbers of z and of w that is drawn without wrapping.
	maxGridAspect = 4
	// wrappedAspect is the approximate ratio of width to height of a wrapped picture, that of a screen.
	wrappedAspect = 1.6
)

// A layerGrid is the geometry of a PNG, in pixels. Layers are ordered by w and then z.
// In an unwrapped grid each row is one w, and the labels are on the top and left
// sides. In a wrapped grid a row has any number of layers, each below its own caption.
type layerGrid struct {
	origin, layerSize, pitch, imageSize image.Point
	scale, columnCount                  int
	isWrapped                           bool
}

// computeLayerOrigin returns the top left pixel of the layer at layerIndex.
func (g *layerGrid) computeLayerOrigin(layerIndex int) image.Point {
	return g.origin.Add(image.Pt(layerIndex%g.columnCount*g.pitch.X, layerIndex/g.columnCount*g.pitch.Y))
}

// findLongestCoordinate returns the end of s that is longer in decimal.
func findLongestCoordinate(s bitgrid.Span) int {
	if computeDecimalLength(s.Min) > computeDecimalLength(s.Max) {
		return s.Min
	}
	return s.Max
}

// measureAxisLabel returns the width of the widest label of an unwrapped grid, with a trailing space.
func (v *View) measureAxisLabel() int {
	return measureLabel("z= ") + glyphWidth*computeDecimalLength(findLongestCoordinate(v.frame.Z.Union(v.frame.W)))
}

func (v *View) newLayerGrid(scale int) layerGrid {
	zCount := spanLength(v.frame.Z)
	wCount := spanLength(v.frame.W)
	g := layerGrid{origin: image.Pt(borderWidth, borderWidth+labelHeight), layerSize: v.frameSize().Mul(scale), scale: scale, columnCount: zCount,
		isWrapped: min(zCount, wCount) == 1 || max(zCount, wCount) > maxGridAspect*min(zCount, wCount)}
	gap, rowCount := max(2, min(scale, borderWidth)), wCount
	if g.isWrapped {
		gap = max(gap, min(g.layerSize.X/16, borderWidth)) // with a narrower gap, large dense layers appear merged
	}
	g.pitch = g.layerSize.Add(image.Pt(gap, gap))
	trailingGap := image.Pt(gap, gap) // the part of pitch that the last column and row omit
	if g.isWrapped {
		caption := v.formatCaption(findLongestCoordinate(v.frame.Z), findLongestCoordinate(v.frame.W))
		g.pitch = image.Pt(max(g.pitch.X, measureLabel(caption+" ")+gap), g.pitch.Y+labelHeight)
		trailingGap.Y += labelHeight
		layerCount := float64(zCount) * float64(wCount)
		g.columnCount = int(min(layerCount, math.Ceil(math.Sqrt(wrappedAspect*layerCount*float64(g.pitch.Y)/float64(g.pitch.X)))))
		rowCount = int(math.Ceil(layerCount / float64(g.columnCount)))
	} else {
		g.origin.X += v.measureAxisLabel()
	}
	// The length saturates far above maxImageSide, so that it cannot overflow an int of 32 bits.
	computeLength := func(pitch, count int) int { return int(min(int64(pitch)*int64(count), 1<<30)) + borderWidth }
	g.imageSize = g.origin.Add(image.Pt(computeLength(g.pitch.X, g.columnCount), computeLength(g.pitch.Y, rowCount))).Sub(trailingGap)
	g.imageSize.X = max(g.imageSize.X, g.origin.X+v.measureAxisLabel())
	return g
}

// chooseLayerGrid returns the grid with the largest scale that is within targetPNGSide.
func (v *View) chooseLayerGrid() layerGrid {
	return v.newLayerGrid(findMaxScale(func(scale int) bool {
		size := v.newLayerGrid(scale).imageSize
		return max(size.X, size.Y) <= targetPNGSide
	}))
}

func (v *View) checkPNGSize() error { return v.checkImageSize(v.newLayerGrid(1).imageSize, 1) }

func (v *View) writePNG(w io.Writer) error {
	grid := v.chooseLayerGrid()
	frame := v.frame
	picture := newCanvas(grid.imageSize, newDistancePalette())
	maxDistance := max(frame.Z.Max, -frame.Z.Min, frame.W.Max, -frame.W.Min)
	layerIndex := 0
	for key, layer := range v.frameLayers() {
		origin := grid.computeLayerOrigin(layerIndex)
		shade := chooseDistanceShade(max(key.z, -key.z, key.w, -key.w), maxDistance)
		picture.fillRectangle(origin, grid.layerSize, layerColor)
		v.drawLayerLabels(picture, &grid, origin, key)
		for cell := range layer.Cells() {
			picture.drawCell(origin, cell.Sub(v.frameOrigin()), grid.scale, shade)
		}
		layerIndex++
	}
	return png.Encode(w, picture.Paletted)
}

// drawLayerLabels draws the labels, if any, of the layer of key, whose top left pixel is origin.
func (v *View) drawLayerLabels(picture canvas, grid *layerGrid, origin image.Point, key layerKey) {
	topLabelOrigin := origin.Sub(image.Pt(0, labelHeight))
	if grid.isWrapped {
		picture.drawLabel(topLabelOrigin, v.formatCaption(key.z, key.w))
		return
	}
	// If layers are smaller than their labels, only multiples of the interval have one.
	zInterval := (v.measureAxisLabel()-1)/grid.pitch.X + 1
	wInterval := glyphHeight/grid.pitch.Y + 1
	if key.w == v.frame.W.Min && key.z%zInterval == 0 {
		picture.drawLabel(topLabelOrigin, formatSpan("z", bitgrid.Only(key.z)))
	}
	if key.z == v.frame.Z.Min && key.w%wInterval == 0 {
		picture.drawLabel(image.Pt(borderWidth, origin.Y+(grid.layerSize.Y-glyphHeight)/2), formatSpan("w", bitgrid.Only(key.w)))
	}
}
