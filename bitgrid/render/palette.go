package render

import "image/color"

// A paletteIndex selects a color of a palette. All palettes begin with the same fixed colors.
type paletteIndex uint8

const (
	backgroundColor paletteIndex = iota
	layerColor                   // inactive cells, and counts of zero
	labelColor
	previousCellColor // cells of a GIF that were active only in the previous cycle
	firstCellColor    // the first shade of the gradient for active cells
)

// The lengths of the gradients. With the fixed colors, they fill palettes of 4 and 6 bits.
const (
	distanceShadeCount = 12
	countShadeCount    = 60
)

// newDistancePalette returns the palette for single cells, whose gradient runs from warm to cool.
func newDistancePalette() color.Palette {
	return newPalette(distanceShadeCount, [][3]int{{0xff, 0xd8, 0x66}, {0xff, 0x7a, 0x90}, {0x5c, 0xc8, 0xff}})
}

// newCountPalette returns the palette for counts. The luminance of its
// gradient increases from above that of layerColor, so it also reads in grayscale.
func newCountPalette() color.Palette {
	return newPalette(countShadeCount, [][3]int{{0x46, 0x32, 0x96}, {0x23, 0x80, 0xa5}, {0x35, 0xb7, 0x79}, {0xb5, 0xde, 0x2b}, {0xff, 0xfa, 0xc0}})
}

// newPalette returns the fixed colors followed by shadeCount shades that interpolate
// the RGB values of stops. shadeCount must be a multiple of len(stops)-1.
func newPalette(shadeCount int, stops [][3]int) color.Palette {
	palette := color.Palette{
		backgroundColor:   color.RGBA{0x0d, 0x11, 0x1c, 0xff},
		layerColor:        color.RGBA{0x18, 0x1f, 0x31, 0xff},
		labelColor:        color.RGBA{0xa8, 0xb3, 0xc9, 0xff},
		previousCellColor: color.RGBA{0x2c, 0x3a, 0x5e, 0xff},
	}
	shadesPerStop := shadeCount / (len(stops) - 1)
	for shade := range shadeCount {
		from, to := stops[shade/shadesPerStop], stops[shade/shadesPerStop+1]
		interpolate := func(channel int) uint8 {
			return uint8(from[channel] + (to[channel]-from[channel])*(shade%shadesPerStop)/shadesPerStop)
		}
		palette = append(palette, color.RGBA{interpolate(0), interpolate(1), interpolate(2), 0xff})
	}
	return palette
}

// chooseDistanceShade returns the color of the distance palette for a cell at distance from the center. It saturates at maxDistance.
func chooseDistanceShade(distance, maxDistance int) paletteIndex {
	return firstCellColor + paletteIndex(min(distanceShadeCount-1, distance*distanceShadeCount/(maxDistance+1)))
}

// chooseCountShade returns the color of the count palette for count, on a linear scale up to maxCount.
// A count of 0 has layerColor.
func chooseCountShade(count, maxCount int64) paletteIndex {
	if count <= 0 {
		return layerColor
	}
	return firstCellColor + paletteIndex(min(countShadeCount-1, countShadeCount*float64(count)/float64(maxCount)))
}
