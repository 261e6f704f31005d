package render

import (
	"image"
	"image/color"
	"sync"

	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"conwaycubes/bitgrid/bitmap"
)

// maxScale is the largest side of one cell, in pixels.
const maxScale = 64

// A fontSize is the size of the em square in pixels. All other lengths of a picture's labels follow from it.
type fontSize int

const minFontSize fontSize = 12

// chooseFontSize returns the size of idealPixels, or less if that is necessary for fits to be true.
func chooseFontSize(idealPixels int, fits func(fontSize) bool) fontSize {
	const preferredMinSize = 16
	size := fontSize(max(idealPixels, preferredMinSize))
	for size > minFontSize && !fits(size) {
		size = max(size*3/4, minFontSize)
	}
	return size
}

func (s fontSize) lineHeight() int { return int(s) * 13 / 10 }
func (s fontSize) margin() int     { return int(s) * 2 / 3 }
func (s fontSize) tickLength() int { return int(s) / 3 }
func (s fontSize) lineWidth() int  { return max(1, int(s)/16) }

// estimateWidth returns about the width of the ASCII text, and no less than that of digits and lower-case words.
func (s fontSize) estimateWidth(text string) int { return len(text) * int(s) * 56 / 100 }

var parseFont = sync.OnceValue(func() *opentype.Font {
	parsed, err := opentype.Parse(goregular.TTF)
	if err != nil {
		panic(err) // the font is a constant
	}
	return parsed
})

// A canvas is a paletted image whose minimum point is (0, 0), and a font. It is for one goroutine.
type canvas struct {
	*image.Paletted
	face font.Face
}

func newCanvas(size image.Point, palette color.Palette, textSize fontSize) canvas {
	const pixelsPerInch = 72 // a point is then one pixel
	options := opentype.FaceOptions{Size: float64(textSize), DPI: pixelsPerInch}
	face, _ := opentype.NewFace(parseFont(), &options) // it has no failure
	return canvas{image.NewPaletted(image.Rectangle{Max: size}, palette), face}
}

// fillRectangle fills the rectangle of size at origin, which must lie within the canvas.
func (c canvas) fillRectangle(origin, size image.Point, colorIndex paletteIndex) {
	for y := origin.Y; y < origin.Y+size.Y; y++ {
		row := c.Pix[y*c.Stride+origin.X:][:size.X]
		for x := range row {
			row[x] = uint8(colorIndex)
		}
	}
}

// drawCells draws the cells of layer, with the cell frameOrigin at the pixel layerOrigin.
// scale is in pixels per cell; from 4 on, one of them is a gap.
func (c canvas) drawCells(layer *bitmap.Sparse, frameOrigin, layerOrigin image.Point, scale int, color paletteIndex) {
	side := scale
	if scale >= 4 {
		side--
	}
	for cell := range layer.Cells() {
		c.fillRectangle(layerOrigin.Add(cell.Sub(frameOrigin).Mul(scale)), image.Pt(side, side), color)
	}
}

// An alignment is the number of half widths of a text that lie to the left of its anchor.
type alignment int

const (
	alignLeft alignment = iota
	alignCenter
	alignRight
)

// drawText draws text on the background. anchor is halfway up its digits.
func (c canvas) drawText(anchor image.Point, align alignment, text string) {
	bounds, advance := font.BoundString(c.face, text)
	mask := image.NewAlpha(image.Rect(
		bounds.Min.X.Floor(), bounds.Min.Y.Floor(), bounds.Max.X.Ceil(), bounds.Max.Y.Ceil()))
	drawer := font.Drawer{Dst: mask, Src: image.Opaque, Face: c.face, Dot: fixed.P(0, 0)}
	drawer.DrawString(text)
	digitBounds, _ := font.BoundString(c.face, "0")
	baseline := anchor.Add(image.Pt(-advance.Round()*int(align)/2, -digitBounds.Min.Y.Round()/2))
	for y := mask.Rect.Min.Y; y < mask.Rect.Max.Y; y++ {
		for x := mask.Rect.Min.X; x < mask.Rect.Max.X; x++ {
			if shade := (int(mask.AlphaAt(x, y).A)*textShadeCount + 0x80) / 0xff; shade > 0 {
				c.SetColorIndex(baseline.X+x, baseline.Y+y, uint8(firstTextColor)+uint8(shade-1))
			}
		}
	}
}

// findMaxScale returns the largest scale up to maxScale for which fits is true, or 1 if there is none.
func findMaxScale(fits func(scale int) bool) int {
	scale := maxScale
	for scale > 1 && !fits(scale) {
		scale--
	}
	return scale
}
