package render

import (
	"image"
	"image/color"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"
)

// Sizes in pixels.
const (
	borderWidth = 12
	glyphWidth  = 7 // of basicfont.Face7x13
	glyphHeight = 13
	labelHeight = glyphHeight + 4 // a line of text and the gap below it
	maxScale    = 24              // the side of one cell
)

// A canvas is a paletted image whose minimum point is (0, 0).
type canvas struct{ *image.Paletted }

func newCanvas(size image.Point, palette color.Palette) canvas {
	return canvas{image.NewPaletted(image.Rectangle{Max: size}, palette)}
}

// fillRectangle fills the rectangle of size at origin, which must lie within the canvas.
func (c canvas) fillRectangle(origin, size image.Point, colorIndex paletteIndex) {
	for y := origin.Y; y < origin.Y+size.Y; y++ {
		row := c.Pix[c.PixOffset(origin.X, y):][:size.X]
		for x := range row {
			row[x] = uint8(colorIndex)
		}
	}
}

// drawCell draws cell, relative to the frame, of the layer at the pixel layerOrigin.
// scale is in pixels per cell; from 4 on, one of them is a gap.
func (c canvas) drawCell(layerOrigin, cell image.Point, scale int, colorIndex paletteIndex) {
	side := scale
	if scale >= 4 {
		side--
	}
	c.fillRectangle(layerOrigin.Add(cell.Mul(scale)), image.Pt(side, side), colorIndex)
}

// drawLabel draws text with its top left corner at origin.
func (c canvas) drawLabel(origin image.Point, text string) {
	face := basicfont.Face7x13
	drawer := font.Drawer{Dst: c, Src: image.NewUniform(c.Palette[labelColor]), Face: face, Dot: fixed.P(origin.X, origin.Y+face.Ascent)}
	drawer.DrawString(text)
}

// measureLabel returns the width of the ASCII text in pixels.
func measureLabel(text string) int { return len(text) * glyphWidth }

// findMaxScale returns the largest scale up to maxScale for which fits is true, or 1 if there is none.
func findMaxScale(fits func(scale int) bool) int {
	scale := maxScale
	for scale > 1 && !fits(scale) {
		scale--
	}
	return scale
}
