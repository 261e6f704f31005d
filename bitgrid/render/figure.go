package render

import (
	"image"
	"image/color"
	"iter"
	"math"
	"slices"
	"strconv"

	"conwaycubes/bitgrid"
)

// A figure is a picture of one plot: two lines of heading, two axes, and a color bar if it shows counts.
type figure struct {
	title, subtitle string
	x, y            axis
	maxCount        int64 // the largest count that the color bar has space for, or 0 without one
	// fits, if non-nil, reports whether an image size is allowed. The font shrinks until it is.
	fits func(image.Point) bool
}

// An axis maps the coordinates of span to pixel offsets from 0 to length.
type axis struct {
	name   string
	span   bitgrid.Span
	length int
}

// locate returns the offset and the number of the pixels of coordinate. It has at least one.
func (a axis) locate(coordinate int) (offset, pixelCount int) {
	computeOffset := func(index int) int { return int(int64(index) * int64(a.length) / int64(spanLength(a.span))) }
	offset = computeOffset(coordinate - a.span.Min)
	return offset, max(1, computeOffset(coordinate-a.span.Min+1)-offset)
}

func (a axis) estimateLabelWidth(size fontSize) int {
	return size.estimateWidth(strconv.Itoa(findLongestCoordinate(a.span)))
}

// generateLabels yields the pixel offset and the label of each tick, at least minSpacing pixels apart.
func (a axis) generateLabels(minSpacing int) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		pixelsPerUnit := float64(a.length) / float64(spanLength(a.span))
		for _, tick := range listTicks(a.span, pixelsPerUnit, minSpacing) {
			offset, pixelCount := a.locate(int(tick))
			if !yield(offset+pixelCount/2, strconv.FormatInt(tick, 10)) {
				return
			}
		}
	}
}

// listTicks returns the result of generateTicks for span, or the minimum of span if that is empty.
func listTicks(span bitgrid.Span, pixelsPerUnit float64, minSpacing int) []int64 {
	ticks := slices.Collect(generateTicks(int64(span.Min), int64(span.Max), pixelsPerUnit, minSpacing))
	if len(ticks) == 0 {
		return []int64{int64(span.Min)}
	}
	return ticks
}

// generateTicks yields the multiples of a step within first..last. The step is the
// smallest of 1, 2, 5, 10, 20, ... that is at least minSpacing pixels long at pixelsPerUnit.
func generateTicks(first, last int64, pixelsPerUnit float64, minSpacing int) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		step := int64(1)
		for i, power := 0, int64(1); float64(step)*pixelsPerUnit < float64(minSpacing); i++ {
			step = power * [...]int64{2, 5, 10}[i%3]
			if i%3 == 2 {
				power = step
			}
		}
		for tick := first / step * step; tick <= last; tick += step {
			if tick >= first && !yield(tick) || tick > last-step {
				return
			}
		}
	}
}

// A figureLayout is a figure and its geometry, in pixels.
type figureLayout struct {
	figure
	fontSize              fontSize
	plotOrigin, imageSize image.Point
	barOrigin, barSize    image.Point
}

const colorBarTitle = "active cells"

// computeLayout makes the font a fixed fraction of the plot, so that it can be read at any printed size of it.
func (f figure) computeLayout() figureLayout {
	const plotSideInEms = 28
	fits := func(size fontSize) bool { return f.fits == nil || f.fits(f.layOutWithFont(size).imageSize) }
	return f.layOutWithFont(chooseFontSize(max(f.x.length, f.y.length)/plotSideInEms, fits))
}

func (f figure) layOutWithFont(size fontSize) figureLayout {
	const minBarLineCount = 6
	margin := size.margin()
	lineHeight := size.lineHeight()
	l := figureLayout{figure: f, fontSize: size}
	// The first label of the x axis may be centered on the plot's left side.
	leftWidth := max(lineHeight+f.y.estimateLabelWidth(size)+2*size.tickLength(), f.x.estimateLabelWidth(size)/2)
	l.plotOrigin = image.Pt(margin+leftWidth, 2*margin+2*lineHeight)
	end := l.plotOrigin.Add(image.Pt(
		f.x.length+f.x.estimateLabelWidth(size)/2, f.y.length+size.tickLength()+2*lineHeight))
	headingWidth := max(size.estimateWidth(f.title), size.estimateWidth(f.subtitle))
	end.X = max(end.X, l.plotOrigin.X+headingWidth)
	if f.maxCount > 0 {
		l.barOrigin = image.Pt(max(l.plotOrigin.X+f.x.length+int(size), end.X), l.plotOrigin.Y)
		l.barSize = image.Pt(int(size), max(f.y.length, minBarLineCount*lineHeight))
		labelWidth := size.estimateWidth(strconv.FormatInt(f.maxCount, 10))
		end.X = l.barOrigin.X + max(l.barSize.X+2*size.tickLength()+labelWidth, size.estimateWidth(colorBarTitle)*4/5)
		end.Y = max(end.Y, l.barOrigin.Y+l.barSize.Y+lineHeight/2)
	}
	l.imageSize = end.Add(image.Pt(margin, margin))
	return l
}

// locateHeading returns the anchor of the line of the heading that has lineIndex.
func (l *figureLayout) locateHeading(lineIndex int) image.Point {
	lineHeight := l.fontSize.lineHeight()
	return image.Pt(l.plotOrigin.X, l.fontSize.margin()+lineIndex*lineHeight+lineHeight/2)
}

// newCanvas returns a canvas with the heading, the axes and an empty plot.
func (l *figureLayout) newCanvas(palette color.Palette) canvas {
	size := l.fontSize
	c := newCanvas(l.imageSize, palette, size)
	c.drawText(l.locateHeading(0), alignLeft, l.title)
	c.drawText(l.locateHeading(1), alignLeft, l.subtitle)
	c.fillRectangle(l.plotOrigin, image.Pt(l.x.length, l.y.length), layerColor)

	tickLength := size.tickLength()
	lineHeight := size.lineHeight()
	left, top := l.plotOrigin.X, l.plotOrigin.Y
	bottom := top + l.y.length
	for offset, label := range l.x.generateLabels(l.x.estimateLabelWidth(size) + 2*int(size)) {
		c.fillRectangle(image.Pt(left+offset, bottom), image.Pt(size.lineWidth(), tickLength), textColor)
		c.drawText(image.Pt(left+offset, bottom+tickLength+lineHeight/2), alignCenter, label)
	}
	c.drawText(image.Pt(left+l.x.length/2, bottom+tickLength+lineHeight*3/2), alignCenter, l.x.name)
	for offset, label := range l.y.generateLabels(2 * lineHeight) {
		c.fillRectangle(image.Pt(left-tickLength, top+offset), image.Pt(tickLength, size.lineWidth()), textColor)
		c.drawText(image.Pt(left-2*tickLength, top+offset), alignRight, label)
	}
	nameX := left - 2*tickLength - l.y.estimateLabelWidth(size) - lineHeight
	c.drawText(image.Pt(nameX, top+l.y.length/2), alignLeft, l.y.name)
	return c
}

// drawCount fills the plot at the coordinates of cell with the color of count.
func (l *figureLayout) drawCount(c canvas, cell image.Point, count, maxCount int64) {
	x, width := l.x.locate(cell.X)
	y, height := l.y.locate(cell.Y)
	c.fillRectangle(l.plotOrigin.Add(image.Pt(x, y)), image.Pt(width, height), chooseCountShade(count, maxCount))
}

// drawColorBar draws the scale of chooseCountShade, with maxCount at the top. It draws nothing if maxCount is 0.
func (l *figureLayout) drawColorBar(c canvas, maxCount int64) {
	if maxCount == 0 {
		return
	}
	size := l.fontSize
	left, top := l.barOrigin.X, l.barOrigin.Y
	bottom := top + l.barSize.Y - 1
	c.drawText(image.Pt(left, l.locateHeading(1).Y), alignLeft, colorBarTitle)
	// Each count has an equal part of the bar, with its tick in the middle.
	pixelsPerCount := float64(l.barSize.Y) / float64(maxCount+1)
	for offset := range l.barSize.Y {
		count := int64(math.Floor(float64(offset) / pixelsPerCount))
		c.fillRectangle(image.Pt(left, bottom-offset), image.Pt(l.barSize.X, 1), chooseCountShade(count, maxCount))
	}
	locateTick := func(count int64) int { return bottom - int((float64(count)+0.5)*pixelsPerCount) }
	drawTick := func(count int64) {
		tick := image.Pt(left+l.barSize.X, locateTick(count))
		c.fillRectangle(tick, image.Pt(size.tickLength(), size.lineWidth()), textColor)
		c.drawText(tick.Add(image.Pt(2*size.tickLength(), 0)), alignLeft, strconv.FormatInt(count, 10))
	}
	drawTick(maxCount)
	for count := range generateTicks(0, maxCount, pixelsPerCount, 2*size.lineHeight()) {
		if locateTick(count)-locateTick(maxCount) >= size.lineHeight() {
			drawTick(count)
		}
	}
}
