package render

import (
	"fmt"
	"image"
	"io"

	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/pattern"
)

// checkRLESize checks that package pattern could read the output.
func (v *View) checkRLESize() error {
	size := v.frameSize()
	if max(size.X, size.Y) > pattern.MaxSide {
		return fmt.Errorf("%w: the layer has at least %d×%d cells, and the limit of RLE is %d a side",
			ErrTooLarge, size.X, size.Y, pattern.MaxSide)
	}
	// RLE takes at most one byte per cell of the frame, and at most maxRunBytes per active cell or row.
	const maxRunBytes, lineBreakFactor = len("65535bo"), 1.05
	denseBytes := float64(size.X+1) * float64(size.Y)
	sparseBytes := float64(maxRunBytes) * float64(v.population+int64(size.Y))
	maxBytes := lineBreakFactor * min(denseBytes, sparseBytes)
	if maxBytes > pattern.MaxBytes {
		return fmt.Errorf("%w: the RLE may need %s, and the limit is %d MiB",
			ErrTooLarge, formatBytes("", maxBytes), pattern.MaxBytes>>20)
	}
	return v.checkMemory(0)
}

func (v *View) writeRLE(w io.Writer) error {
	var size image.Point
	if v.hasActiveCells {
		size = v.frameSize()
	}
	return pattern.WriteRLE(w, size, func(yield func(image.Point) bool) {
		for cell := range new(bitmap.Scanner).Cells(v.findSingleLayer(v.lastCycle)) {
			if !yield(cell.Sub(v.frameOrigin())) {
				return
			}
		}
	})
}
