package render

import (
	"fmt"
	"image"
	"image/gif"
	"io"
	"math"
)

const (
	maxGIFFrames = 2000
	// maxGIFPixels limits all frames together, because the encoder and viewers keep them all in memory.
	maxGIFPixels = 1 << 28

	// targetGIFSide is the size in pixels that the cells of a GIF are scaled up to.
	targetGIFSide = 560

	frameDelay, lastFrameDelay = 10, 200 // hundredths of a second

	// maxProjectedCount bounds the counts of a projection: all layers of the last possible frame.
	maxProjectedCount = (2*maxGIFFrames - 1) * (2*maxGIFFrames - 1)
)

// A gifLayout is the geometry of every frame of a GIF, in pixels.
type gifLayout struct {
	scale                   int
	layerOrigin, layerSize  image.Point
	legendOrigin, imageSize image.Point // only a projection has a legend
	legendHeight            int
}

func (v *View) newGIFLayout(scale int) gifLayout {
	layout := gifLayout{scale: scale, layerOrigin: image.Pt(borderWidth, borderWidth+labelHeight), layerSize: v.frameSize().Mul(scale)}
	contentSize := layout.layerSize
	if !v.selectsOneLayer() {
		layout.layerOrigin.Y += glyphHeight / 2 // for the legend's top label
		layout.legendOrigin = layout.layerOrigin.Add(image.Pt(contentSize.X+borderWidth, 0))
		layout.legendHeight = max(contentSize.Y, minLegendHeight)
		contentSize = image.Pt(contentSize.X+borderWidth+measureLegend(maxProjectedCount), layout.legendHeight)
	}
	contentSize.X = max(contentSize.X, measureLabel(v.formatFrameCaption(v.lastCycle)))
	layout.imageSize = layout.layerOrigin.Add(contentSize).Add(image.Pt(borderWidth, borderWidth))
	return layout
}

func (v *View) formatFrameCaption(cycle int) string {
	subject := v.formatLayers(v.layers)
	if !v.selectsOneLayer() {
		subject = "active cells in " + subject
	}
	return fmt.Sprintf("%s   cycle %d", subject, cycle)
}

func (v *View) checkGIFSize() error { return v.checkScaledGIFSize(1) }

// checkScaledGIFSize checks the animation at scale pixels per cell.
func (v *View) checkScaledGIFSize(scale int) error {
	if v.lastCycle >= maxGIFFrames {
		return fmt.Errorf("%w: the animation has the cycles 0 to %d, and the limit is %d frames", ErrTooLarge, v.lastCycle, maxGIFFrames)
	}
	size := v.newGIFLayout(scale).imageSize
	frameCount := v.lastCycle + 1
	if float64(size.X)*float64(size.Y)*float64(frameCount) > maxGIFPixels {
		return fmt.Errorf("%w: the animation needs %d frames of at least %d×%d pixels, and the limit is %d million in all",
			ErrTooLarge, frameCount, size.X, size.Y, maxGIFPixels/1_000_000)
	}
	return v.checkImageSize(size, frameCount)
}

// chooseGIFLayout returns the layout with the largest scale that is within targetGIFSide and the limits.
func (v *View) chooseGIFLayout() gifLayout {
	size := v.frameSize()
	return v.newGIFLayout(findMaxScale(func(scale int) bool {
		return max(size.X, size.Y)*scale <= targetGIFSide && v.checkScaledGIFSize(scale) == nil
	}))
}

func (v *View) writeGIF(w io.Writer) error {
	layout := v.chooseGIFLayout()
	palette := newDistancePalette()
	drawCycle := v.drawSingleLayer
	if v.projection != nil {
		palette = newCountPalette()
		drawCycle = v.drawProjection
	}
	animation := gif.GIF{Config: image.Config{ColorModel: palette, Width: layout.imageSize.X, Height: layout.imageSize.Y}}
	for cycle := range v.lastCycle + 1 {
		frame := newCanvas(layout.imageSize, palette)
		frame.fillRectangle(layout.layerOrigin, layout.layerSize, layerColor)
		frame.drawLabel(image.Pt(borderWidth, borderWidth), v.formatFrameCaption(cycle))
		drawCycle(frame, layout, cycle)
		animation.Image = append(animation.Image, frame.Paletted)
		animation.Delay = append(animation.Delay, frameDelay)
	}
	animation.Delay[v.lastCycle] = lastFrameDelay
	return gif.EncodeAll(w, &animation)
}

// drawSingleLayer draws the cells of cycle, shaded by their distance from the center of the frame.
func (v *View) drawSingleLayer(frame canvas, layout gifLayout, cycle int) {
	// Most cells are active for one cycle. Dimly drawing the previous cycle makes their motion visible.
	for cell := range v.findSingleLayer(cycle - 1).Cells() {
		frame.drawCell(layout.layerOrigin, cell.Sub(v.frameOrigin()), layout.scale, previousCellColor)
	}
	center := v.frameSize().Div(2)
	for cell := range v.findSingleLayer(cycle).Cells() {
		offset := cell.Sub(v.frameOrigin())
		distance := int(math.Hypot(float64(offset.X-center.X), float64(offset.Y-center.Y)))
		frame.drawCell(layout.layerOrigin, offset, layout.scale, chooseDistanceShade(distance, max(center.X, center.Y)))
	}
}

// drawProjection draws the counts of cycle and their legend. Each cycle has its own
// color scale, because the counts grow by orders of magnitude during a run.
func (v *View) drawProjection(frame canvas, layout gifLayout, cycle int) {
	grid := v.projection.findGrid(cycle)
	maxCount := grid.findMaxCount()
	cellSize := image.Pt(layout.scale, layout.scale)
	for cell, count := range grid.nonzeroCounts() {
		frame.fillRectangle(layout.layerOrigin.Add(cell.Sub(v.frameOrigin()).Mul(layout.scale)), cellSize, chooseCountShade(count, maxCount))
	}
	frame.drawLegend(layout.legendOrigin, layout.legendHeight, maxCount)
}
