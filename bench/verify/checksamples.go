package verify

import (
	"cmp"
	"context"
	"errors"
	"image"
	"maps"
	"math/bits"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
)

// A layer is checked in square windows, so that empty regions are skipped. A
// window has an interior, which is checked, and a halo of one cell on each side.
const (
	windowSide   = 64
	interiorSide = windowSide - 2
)

// checkSamples applies the reference's rule to every sample within findArea of its cycle, on at most threadCount
// threads if that is nonzero. It adds the cells to totals, and returns the indexes of the samples that have any there.
func (s *sampleSet) checkSamples(
	ctx context.Context, findArea func(cycle int) image.Rectangle, threadCount int, totals *bitgrid.CheckTotals,
) (checkedIndexes []int, _ error) {
	var group errgroup.Group
	group.SetLimit(min(cmp.Or(threadCount, sampleCount), runtime.GOMAXPROCS(0)))
	errs := make([]error, len(s.samples))
	activeCounts := make([]int64, len(s.samples))
	for i, sample := range s.samples {
		area := findArea(sample.cycle)
		if cone := s.start.Bounds().Inset(-sample.cycle).Intersect(area); !cone.Empty() {
			checkedIndexes = append(checkedIndexes, i)
			totals.CellCount += int64(cone.Dx()) * int64(cone.Dy())
		}
		group.Go(func() error {
			activeCounts[i], errs[i] = s.checkSample(ctx, sample, area)
			return nil
		})
	}
	_ = group.Wait() // errs is in the order of the samples, so a seed always gives the same error
	for _, count := range activeCounts {
		totals.ActiveCellCount += count
	}
	// A cancellation must not hide a mismatch, which a later call might miss.
	for _, err := range errs {
		if errors.Is(err, bitgrid.ErrMismatch) {
			return nil, err
		}
	}
	return checkedIndexes, cmp.Or(errs...)
}

// checkSample compares the cells of sample within area with the rule, and returns the number of active ones.
func (s *sampleSet) checkSample(ctx context.Context, sample layerID, area image.Rectangle) (int64, error) {
	var activeCount int64
	var bitmaps []*bitmap.Sparse
	var windows [][]byte
	for _, id := range append(sample.neighborhood(s.is3D), sample) {
		bitmaps = append(bitmaps, &s.layers[id].cells)
		windows = append(windows, make([]byte, windowSide*windowSide))
	}
	inputs := windows[:len(windows)-1]
	got := windows[len(windows)-1]
	expected := make([]byte, windowSide*windowSide)
	for _, corner := range findOccupiedWindows(bitmaps, area) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		for i, cells := range bitmaps {
			unpackWindow(windows[i], cells.Reader(), corner)
		}
		reference.NextLayer(expected, inputs, windowSide)
		checked := image.Rect(0, 0, windowSide, windowSide).Inset(1).Intersect(area.Sub(corner))
		for y := checked.Min.Y; y < checked.Max.Y; y++ {
			for x := checked.Min.X; x < checked.Max.X; x++ {
				state := got[y*windowSide+x]
				if state != expected[y*windowSide+x] {
					cell := bitgrid.Cell{X: corner.X + x, Y: corner.Y + y, Z: sample.z, W: sample.w}
					return 0, newCellMismatch(sample.cycle, "", formatCell(cell), state == 1)
				}
				activeCount += int64(state)
			}
		}
	}
	return activeCount, nil
}

// findOccupiedWindows returns the corners, in row-major order, of the windows that
// overlap area and that may have an active cell of bitmaps in their interior or halo.
func findOccupiedWindows(bitmaps []*bitmap.Sparse, area image.Rectangle) []image.Point {
	roundDown := func(v int) int { return v - (v%interiorSide+interiorSide)%interiorSide }
	isOccupied := map[image.Point]bool{}
	for _, cells := range bitmaps {
		var previous image.Rectangle
		for point := range cells.Words() {
			// The corners of the windows that contain one of the word's 64 cells.
			corners := image.Rect(
				roundDown(point.X-2), roundDown(point.Y-2),
				roundDown(point.X+63)+1, roundDown(point.Y)+1,
			)
			for y := corners.Min.Y; y < corners.Max.Y && corners != previous; y += interiorSide {
				for x := corners.Min.X; x < corners.Max.X; x += interiorSide {
					if area.Overlaps(image.Rect(x, y, x+windowSide, y+windowSide)) {
						isOccupied[image.Pt(x, y)] = true
					}
				}
			}
			previous = corners
		}
	}
	return slices.SortedFunc(maps.Keys(isOccupied), func(a, b image.Point) int {
		return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X))
	})
}

// unpackWindow sets window to one byte for each cell of the square of reader at corner.
func unpackWindow(window []byte, reader bitmap.Reader, corner image.Point) {
	clear(window)
	for y := range windowSide {
		for word := reader.Word(corner.Add(image.Pt(0, y))); word != 0; word &= word - 1 {
			window[y*windowSide+bits.TrailingZeros64(word)] = 1
		}
	}
}
