package render

import (
	"fmt"
	"image"
	"image/gif"
	"io"
	"slices"
)

const (
	maxGIFFrameCount = 2000
	// maxGIFPixels limits the plots of all frames together, because viewers keep them all in memory.
	maxGIFPixels = 1 << 28

	// targetGIFSide is the size in pixels that the cells of a GIF are scaled up to.
	targetGIFSide = 560

	frameDelay, lastFrameDelay = 10, 200 // hundredths of a second

	// maxProjectedCount is the count that the color bar of an animation has space for.
	maxProjectedCount = 999_999
)

// These are the texts of the legend of a single layer.
const activeLegend, previousLegend = "active", "active one cycle earlier"

func (v *View) newGIFLayout(scale int) figureLayout {
	f := v.newPlotFigure(scale)
	if v.isProjected {
		f.maxCount = maxProjectedCount
	}
	layout := f.computeLayout()
	if !v.isProjected {
		size := layout.fontSize
		legendWidth := size.estimateWidth(activeLegend+previousLegend) + 4*int(size)
		layout.imageSize.X = max(layout.imageSize.X, layout.plotOrigin.X+legendWidth)
		layout.imageSize.Y += size.lineHeight()
	}
	return layout
}

func (v *View) checkGIFSize() error { return v.checkScaledGIFSize(1) }

// checkScaledGIFSize checks the animation at scale pixels per cell.
func (v *View) checkScaledGIFSize(scale int) error {
	if v.lastCycle >= maxGIFFrameCount {
		return fmt.Errorf("%w: the animation has the cycles 0 to %d, and the limit is %d frames",
			ErrTooLarge, v.lastCycle, maxGIFFrameCount)
	}
	layout := v.newGIFLayout(scale)
	frameCount := v.lastCycle + 1
	if countPixels(image.Pt(layout.x.length, layout.y.length))*float64(frameCount) > maxGIFPixels {
		return fmt.Errorf("%w: the animation needs %d frames of at least %d×%d pixels, "+
			"and the limit is %d million in all",
			ErrTooLarge, frameCount, layout.x.length, layout.y.length, maxGIFPixels/1_000_000)
	}
	return v.checkImageSize(layout.imageSize, frameCount)
}

// chooseGIFScale returns the largest scale that is within targetGIFSide and the limits.
func (v *View) chooseGIFScale() int {
	targetScale := v.choosePlotScale(targetGIFSide)
	return findMaxScale(func(scale int) bool { return scale <= targetScale && v.checkScaledGIFSize(scale) == nil })
}

func (v *View) writeGIF(w io.Writer) error {
	scale := v.chooseGIFScale()
	layout := v.newGIFLayout(scale)
	layout.title = "" // each frame has its own
	var background canvas
	if v.isProjected {
		background = layout.newCanvas(v.theme.newCountPalette())
	} else {
		background = layout.newCanvas(v.theme.newCellPalette())
		layout.drawCellLegend(background)
	}
	frameCount := v.lastCycle + 1
	animation := gif.GIF{
		Delay:  slices.Repeat([]int{frameDelay}, frameCount),
		Config: image.Config{ColorModel: background.Palette, Width: layout.imageSize.X, Height: layout.imageSize.Y},
	}
	animation.Delay[v.lastCycle] = lastFrameDelay
	return encodeAnimation(w, animation, func() frameDrawer {
		var grid countGrid
		return func(cycle int) *image.Paletted {
			frame := newCanvas(layout.imageSize, background.Palette, layout.fontSize)
			copy(frame.Pix, background.Pix)
			v.drawFrame(frame, &layout, scale, cycle, &grid)
			return frame.Paletted
		}
	})
}

// drawFrame draws the title and the cells of cycle. grid is scratch space.
func (v *View) drawFrame(frame canvas, layout *figureLayout, scale, cycle int, grid *countGrid) {
	frame.drawText(layout.locateHeading(0), alignLeft, v.formatPlotTitle(cycle))
	if v.isProjected {
		// Each cycle has its own color scale, because the counts grow by orders of magnitude during a run.
		grid.expandPlane(v.projection.findPlane(cycle))
		layout.drawProjection(frame, grid)
		return
	}
	// Most cells are active for one cycle. Dimly drawing the previous cycle makes their motion visible.
	frame.drawCells(v.findSingleLayer(cycle-1), v.frameOrigin(), layout.plotOrigin, scale, previousCellColor)
	frame.drawCells(v.findSingleLayer(cycle), v.frameOrigin(), layout.plotOrigin, scale, cellColor)
}

// drawCellLegend names the two colors of a single layer, in the last line of the picture.
func (l *figureLayout) drawCellLegend(c canvas) {
	size := l.fontSize
	swatchSide := int(size) * 2 / 3
	anchor := image.Pt(l.plotOrigin.X, l.imageSize.Y-size.margin()-size.lineHeight()/2)
	for _, entry := range []struct {
		color paletteIndex
		text  string
	}{{cellColor, activeLegend}, {previousCellColor, previousLegend}} {
		c.fillRectangle(anchor.Sub(image.Pt(0, swatchSide/2)), image.Pt(swatchSide, swatchSide), entry.color)
		c.drawText(anchor.Add(image.Pt(int(size), 0)), alignLeft, entry.text)
		anchor.X += size.estimateWidth(entry.text) + 2*int(size)
	}
}
