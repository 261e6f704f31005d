package render

import (
	"image"
	"iter"
	"math"
	"strconv"
)

// Sizes in pixels.
const (
	tickLength     = 4
	tickLabelGap   = 3
	legendBarWidth = 16
	// minLegendHeight leaves room for a few labels.
	minLegendHeight = 120
)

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
			if tick >= first && !yield(tick) {
				return
			}
		}
	}
}

func formatTick(value int64) string { return strconv.FormatInt(value, 10) }

// measureLegend returns the width in pixels of a legend whose counts are at most maxCount.
func measureLegend(maxCount int64) int {
	return legendBarWidth + tickLength + tickLabelGap + measureLabel(formatTick(maxCount))
}

// drawLegend draws the color scale of chooseCountShade as a vertical bar of height pixels at origin,
// with maxCount at the top. The labels extend half a line past both ends. It draws nothing if maxCount is 0.
func (c canvas) drawLegend(origin image.Point, height int, maxCount int64) {
	if maxCount == 0 {
		return
	}
	bottom := origin.Y + height - 1
	pixelsPerCount := float64(height-1) / float64(maxCount)
	for offset := range height {
		count := int64(math.Round(float64(offset) / pixelsPerCount))
		c.fillRectangle(image.Pt(origin.X, bottom-offset), image.Pt(legendBarWidth, 1), chooseCountShade(count, maxCount))
	}
	drawTick := func(count int64, y int) {
		c.fillRectangle(image.Pt(origin.X+legendBarWidth, y), image.Pt(tickLength, 1), labelColor)
		c.drawLabel(image.Pt(origin.X+legendBarWidth+tickLength+tickLabelGap, y-glyphHeight/2), formatTick(count))
	}
	drawTick(maxCount, origin.Y)
	for count := range generateTicks(0, maxCount, pixelsPerCount, 3*glyphHeight) {
		if y := bottom - int(float64(count)*pixelsPerCount); y-origin.Y > glyphHeight {
			drawTick(count, y)
		}
	}
}
