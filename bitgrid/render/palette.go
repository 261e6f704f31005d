package render

import "image/color"

// A Theme is the colors of a picture. In both, the luminance of a count's color is
// monotonic in the count, so a picture also reads in grayscale.
type Theme int

const (
	Dark  Theme = iota // light on dark, for a screen: lighter means more
	Light              // dark on white, for paper: darker means more
)

// A paletteIndex selects a color of a palette.
type paletteIndex uint8

// textShadeCount is the number of levels of coverage with which text is antialiased.
const textShadeCount = 8

// The colors before firstCountColor fill a palette of 4 bits, and all together one of 6 bits.
const (
	backgroundColor   paletteIndex = iota
	layerColor                     // inactive cells, and counts of zero
	previousCellColor              // cells of a GIF that were active only in the previous cycle
	cellColor
	firstTextColor // the faintest shade of text

	textColor       = firstTextColor + textShadeCount - 1
	firstCountColor = textColor + 1
)

const countShadeCount = 52

// An rgb is a color as 0xRRGGBB.
type rgb uint32

// themeColors are the colors of one Theme.
type themeColors struct {
	background, layer, previousCell, cell, text rgb
	countStops                                  [5]rgb // from the lowest count to the highest
}

func (t Theme) selectColors() themeColors {
	if t == Light {
		return themeColors{
			background:   0xffffff,
			layer:        0xf1f2f4,
			previousCell: 0xb4c3de,
			cell:         0x14213d,
			text:         0x111111,
			countStops:   [...]rgb{0xe3dd7a, 0x7cc467, 0x2a998a, 0x34548f, 0x250a45},
		}
	}
	return themeColors{
		background:   0x0d111c,
		layer:        0x181f31,
		previousCell: 0x3a4c7c,
		cell:         0xffd866,
		text:         0xd5dbe8,
		countStops:   [...]rgb{0x463296, 0x2380a5, 0x35b779, 0xb5de2b, 0xfffac0},
	}
}

// mixColors returns the color that is step/stepCount of the way from first to last.
func mixColors(first, last rgb, step, stepCount int) color.Color {
	mixChannel := func(shift int) uint8 {
		from, to := int(first>>shift&0xff), int(last>>shift&0xff)
		return uint8(from + (to-from)*step/stepCount)
	}
	return color.RGBA{R: mixChannel(16), G: mixChannel(8), B: mixChannel(0), A: 0xff}
}

// newCellPalette returns the colors before firstCountColor.
func (t Theme) newCellPalette() (palette color.Palette) {
	colors := t.selectColors()
	for _, fixed := range []rgb{colors.background, colors.layer, colors.previousCell, colors.cell} {
		palette = append(palette, mixColors(fixed, fixed, 0, 1))
	}
	for shade := range textShadeCount {
		palette = append(palette, mixColors(colors.background, colors.text, shade+1, textShadeCount))
	}
	return palette
}

// newCountPalette returns all colors.
func (t Theme) newCountPalette() color.Palette {
	palette := t.newCellPalette()
	stops := t.selectColors().countStops
	const shadesPerStop = countShadeCount / (len(stops) - 1)
	for shade := range countShadeCount {
		stop := shade / shadesPerStop
		palette = append(palette, mixColors(stops[stop], stops[stop+1], shade%shadesPerStop, shadesPerStop))
	}
	return palette
}

// chooseCountShade returns the color of count, on a linear scale up to maxCount. A count of 0 has layerColor.
func chooseCountShade(count, maxCount int64) paletteIndex {
	if count <= 0 {
		return layerColor
	}
	shade := int(countShadeCount * float64(count) / float64(maxCount))
	return firstCountColor + paletteIndex(min(shade, countShadeCount-1))
}
