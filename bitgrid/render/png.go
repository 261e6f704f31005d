package render

import (
	"image/png"
	"io"
)

// targetPNGSide is the size in pixels that the cells of a PNG are scaled up to.
const targetPNGSide = 1200

// hasOneLayer reports whether the frame is a single layer, which is drawn as a figure and not as a layerGrid.
func (v *View) hasOneLayer() bool {
	return v.frame.Z.Min == v.frame.Z.Max && v.frame.W.Min == v.frame.W.Max
}

// newPlotFigure returns a figure of the frame at scale pixels per cell, with the title of the last cycle.
func (v *View) newPlotFigure(scale int) figure {
	size := v.frameSize()
	// A length saturates far above maxImageSide, so that it cannot overflow an int of 32 bits.
	computeLength := func(cellCount int) int { return min(cellCount, 1<<20) * scale }
	return figure{
		title:    v.formatPlotTitle(v.lastCycle),
		subtitle: v.formatPlotSubtitle(),
		x:        axis{name: "x", span: v.frame.X, length: computeLength(size.X)},
		y:        axis{name: "y", span: v.frame.Y, length: computeLength(size.Y)},
		fits:     isImageSizeAllowed,
	}
}

// choosePlotScale returns the largest scale at which the frame is within targetSide pixels.
func (v *View) choosePlotScale(targetSide int) int {
	size := v.frameSize()
	return min(max(targetSide/max(size.X, size.Y), 1), maxScale)
}

func (v *View) checkPNGSize() error {
	if v.hasOneLayer() {
		return v.checkImageSize(v.newPlotFigure(1).computeLayout().imageSize, 1)
	}
	return v.checkImageSize(v.newLayerGrid(1).imageSize, 1)
}

func (v *View) writePNG(w io.Writer) error {
	var picture canvas
	if v.hasOneLayer() {
		picture = v.drawOneLayer()
	} else {
		picture = v.drawLayerGrid()
	}
	return png.Encode(w, picture.Paletted)
}

func (v *View) drawOneLayer() canvas {
	scale := v.choosePlotScale(targetPNGSide)
	layout := v.newPlotFigure(scale).computeLayout()
	picture := layout.newCanvas(v.theme.newCellPalette())
	for _, layer := range v.frameLayers() {
		picture.drawCells(layer, v.frameOrigin(), layout.plotOrigin, scale, cellColor)
	}
	return picture
}
