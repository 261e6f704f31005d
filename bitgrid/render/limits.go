package render

import (
	"errors"
	"fmt"
	"image"
	"math"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pattern"
)

// ErrTooLarge is wrapped by the error for output that exceeds its format's limit, its [SizeLimit] or the memory budget.
var ErrTooLarge = errors.New("the output is too large")

// A RedundantLayersError is an error that wraps [ErrTooLarge], for a selection whose layers with z ≥ 0 and w ≥ 0
// would fit. By symmetry, those show every cell.
type RedundantLayersError struct {
	Sufficient bitgrid.Layers // the selection that would fit
	cause      error
}

func (e *RedundantLayersError) Error() string { return e.cause.Error() }
func (e *RedundantLayersError) Unwrap() error { return e.cause }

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

// FreeSpaceLimit returns the limit of a new file in directory.
func FreeSpaceLimit(directory string) (SizeLimit, error) {
	usage, err := workdir.OS{}.QueryUsage(directory)
	if usage.Free > NoSizeLimit().Bytes {
		return NoSizeLimit(), err // the file system reports no size
	}
	return SizeLimit{usage.Free, "the free disk space"}, err
}

func (v *View) checkSize() error { return v.encoder.checkSize(v) }

// addSufficientLayers returns sizeErr, as a *RedundantLayersError if that applies whichever cells are active.
func (v *View) addSufficientLayers(start *pattern.Pattern, sizeErr error) error {
	n := v.lastCycle
	if v.isProjected || n >= engine.MaxPlannableCycles {
		return sizeErr
	}
	quadrant := *v
	quadrant.clearFrame()
	for _, span := range []*bitgrid.Span{&quadrant.layers.Z, &quadrant.layers.W} {
		if *span == bitgrid.All() {
			*span = bitgrid.Span{Min: 0, Max: n}
		}
	}
	if quadrant.layers == v.layers {
		return sizeErr
	}
	lightCone := start.Bounds().Inset(-n)
	quadrant.expandFrame(lightCone, quadrant.layers.Z.Min, quadrant.layers.W.Min)
	quadrant.expandFrame(lightCone, quadrant.layers.Z.Max, quadrant.layers.W.Max)
	quadrant.heapBytes = quadrant.estimateBitmapBytes(start, n)
	// A typical start fills about 6% of its light cone.
	const maxDensity = 0.08
	quadrant.population = int64(min(maxDensity*quadrant.countFrameCells(), 1<<62))
	// The mirror images share their memory, so the quadrant cannot help if the run itself leaves too little.
	if errors.Is(sizeErr, errSharedMemory) || quadrant.checkSize() != nil {
		return sizeErr
	}
	return &RedundantLayersError{Sufficient: quadrant.layers, cause: sizeErr}
}

// errSharedMemory marks the error for cells that do not fit beside the run. It has the text of ErrTooLarge.
var errSharedMemory = fmt.Errorf("%w", ErrTooLarge)

// countFrameCells returns the number of cells in all layers of the frame, which may overflow an integer.
func (v *View) countFrameCells() float64 {
	cellCount := 1.0
	for _, length := range v.computeShape() {
		cellCount *= length
	}
	return cellCount
}

// checkStreamSize checks a streamed format whose output has about outputBytes.
func (v *View) checkStreamSize(outputBytes float64) error {
	if outputBytes > float64(v.sizeLimit.Bytes) {
		return fmt.Errorf("%w: the cells so far need %s, which exceeds %s of %s", ErrTooLarge,
			formatBytes("about ", outputBytes), v.sizeLimit.Name, bitgrid.FormatBytes(v.sizeLimit.Bytes))
	}
	return v.checkMemory(0)
}

func countPixels(size image.Point) float64 { return float64(size.X) * float64(size.Y) }

func isImageSizeAllowed(size image.Point) bool {
	return max(size.X, size.Y) <= maxImageSide && countPixels(size) <= maxImagePixels
}

// checkImageSize checks frameCount images of size pixels, which take one byte per pixel.
func (v *View) checkImageSize(size image.Point, frameCount int) error {
	if !isImageSizeAllowed(size) {
		return fmt.Errorf("%w: the picture needs at least %d×%d pixels, "+
			"and the limit is %d a side and %d million in all",
			ErrTooLarge, size.X, size.Y, maxImageSide, maxImagePixels/1_000_000)
	}
	return v.checkMemory(countPixels(size) * float64(frameCount))
}

// checkPlaneSize checks that the projection of the last cycle can be expanded and drawn.
func (v *View) checkPlaneSize() error {
	const countBytes = 4
	bufferBytes := countBytes * countPixels(v.frameSize())
	if v.format == PNG {
		bufferBytes += countPixels(v.newProjectedFigure(maxProjectedCount).computeLayout().imageSize)
	}
	return v.checkMemory(bufferBytes)
}

// checkMemory checks that the stored cells and a buffer of bufferBytes fit the budget.
func (v *View) checkMemory(bufferBytes float64) error {
	if v.heapBytes+bufferBytes > v.budgetBytes {
		return fmt.Errorf("%w: it needs more than the %s that remains of the memory budget",
			ErrTooLarge, formatBytes("", v.budgetBytes))
	}
	return nil
}

// formatBytes is bitgrid.QualifyBytes for a size that may exceed the range of uint64.
func formatBytes(qualifier string, size float64) string {
	return bitgrid.QualifyBytes(qualifier, uint64(min(size, 1<<63)))
}
