package render

import (
	"errors"
	"fmt"
	"image"
	"math"

	"conwaycubes/bitgrid"
)

// ErrTooLarge is wrapped by the error for output that exceeds its format's limit, its [SizeLimit] or the memory budget.
var ErrTooLarge = errors.New("the output is too large")

// Common viewers fail or become very slow on larger pictures.
const (
	maxImageSide = 1 << 14
	// maxImagePixels is just below the size at which Python's Pillow warns of a decompression bomb.
	maxImagePixels = 89_000_000
)

// A SizeLimit is the maximum length of a view's output.
type SizeLimit struct {
	Bytes uint64
	Name  string // describes the limit in an error, as in "the free disk space"
}

// NoSizeLimit returns the limit of [Capture], which only file offsets impose.
func NoSizeLimit() SizeLimit { return SizeLimit{math.MaxInt64, "the maximum file size"} }

func (v *View) checkSize() error { return encoders[v.format].checkSize(v) }

// checkStreamSize checks a streamed format whose output has outputBytes.
func (v *View) checkStreamSize(outputBytes float64) error {
	if outputBytes > float64(v.sizeLimit.Bytes) {
		return fmt.Errorf("%w: it needs at least %s, which exceeds %s of %s", ErrTooLarge,
			formatBytes(outputBytes), v.sizeLimit.Name, bitgrid.FormatBytes(v.sizeLimit.Bytes))
	}
	return v.checkMemory(0)
}

// checkImageSize checks frameCount images of size pixels, which take one byte per pixel.
func (v *View) checkImageSize(size image.Point, frameCount int) error {
	pixelCount := float64(size.X) * float64(size.Y)
	if max(size.X, size.Y) > maxImageSide || pixelCount > maxImagePixels {
		return fmt.Errorf("%w: the picture needs at least %d×%d pixels, and the limit is %d a side and %d million in all",
			ErrTooLarge, size.X, size.Y, maxImageSide, maxImagePixels/1_000_000)
	}
	return v.checkMemory(pixelCount * float64(frameCount))
}

// checkMemory checks that the stored cells and a buffer of bufferBytes fit in availableBytes.
func (v *View) checkMemory(bufferBytes float64) error {
	if v.heapBytes+bufferBytes > v.availableBytes {
		return fmt.Errorf("%w: it needs more than the %s that the run leaves of the memory budget",
			ErrTooLarge, formatBytes(v.availableBytes))
	}
	return nil
}

// formatBytes formats a size that may exceed the range of uint64.
func formatBytes(size float64) string { return bitgrid.FormatBytes(uint64(min(size, 1<<63))) }
