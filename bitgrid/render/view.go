package render

import (
	"cmp"
	"fmt"
	"image"
	"io"
	"iter"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
)

// A View holds the selected layers of a run, or their projection, ready to be written.
type View struct {
	format      Format
	encoder     encoder
	theme       Theme
	dims        int
	lastCycle   int
	layers      bitgrid.Layers
	isProjected bool
	sizeLimit   SizeLimit

	// The cells are in projection if isProjected is true, and otherwise in bitmaps.
	projection *projection
	bitmaps    map[layerKey]*bitmap.Sparse // mirror images share one bitmap
	// bitmapOffset is the x and y of the point (0, 0) of a bitmap, whose coordinates have only 32 bits.
	bitmapOffset image.Point

	frame          bitgrid.Bounds
	hasActiveCells bool
	population     int64 // the number of active cells in all selected layers

	heapBytes   float64 // the memory of bitmaps or projection
	budgetBytes float64 // the limit on heapBytes plus the buffers of Write, which follows the run
}

// A layerKey identifies one layer of one cycle.
type layerKey struct{ cycle, z, w int }

// newView returns an empty view. It replaces a span along an axis that the run lacks with 0.
func newView(n int, layers bitgrid.Layers, format Format, dims int) *View {
	dims = cmp.Or(dims, 4)
	if dims <= 3 && layers.W.Contains(0) {
		layers.W = bitgrid.Only(0)
	}
	if dims == 2 && layers.Z.Contains(0) {
		layers.Z = bitgrid.Only(0)
	}
	return &View{
		format:    format,
		dims:      dims,
		lastCycle: n,
		layers:    layers,
		sizeLimit: NoSizeLimit(),
		bitmaps:   map[layerKey]*bitmap.Sparse{},
	}
}

// Bounds returns the frame that all layers are cropped to, or false if no selected
// cell is active. The frame is the bounding box of the active cells, with two
// exceptions along z and w: a GIF or a projection has the selected spans, and a NumPy
// array has each selected span that is not [bitgrid.All].
func (v *View) Bounds() (bitgrid.Bounds, bool) { return v.frame, v.hasActiveCells }

// SetTheme selects the colors of a picture. The default is [Dark].
func (v *View) SetTheme(theme Theme) { v.theme = theme }

// Write writes the view in its format. If no cell is active, text is empty, a
// picture is blank, an array has no elements, and CSV has only its header.
func (v *View) Write(w io.Writer) error { return v.encoder.write(v, w) }

func (v *View) selectsOneLayer() bool {
	return v.layers.Z.Min == v.layers.Z.Max && v.layers.W.Min == v.layers.W.Max
}

// isSpanFixed reports whether the frame has the selected span along z or w, whichever cells are active.
func (v *View) isSpanFixed(selected bitgrid.Span) bool {
	isArray := v.format == NPY || v.format == NPZ
	return v.isProjected || v.format == GIF || isArray && selected != bitgrid.All()
}

// applyFixedSpans returns b with its Z and W replaced by the selected spans, where those are fixed.
func (v *View) applyFixedSpans(b bitgrid.Bounds) bitgrid.Bounds {
	if v.isSpanFixed(v.layers.Z) {
		b.Z = v.layers.Z
	}
	if v.isSpanFixed(v.layers.W) {
		b.W = v.layers.W
	}
	return b
}

// expandFrame makes the frame contain area, which bounds some active cells, in the layer (z, w).
func (v *View) expandFrame(area image.Rectangle, z, w int) {
	bounds := v.applyFixedSpans(bitgrid.Bounds{
		X: bitgrid.Span{Min: area.Min.X, Max: area.Max.X - 1},
		Y: bitgrid.Span{Min: area.Min.Y, Max: area.Max.Y - 1},
		Z: bitgrid.Only(z),
		W: bitgrid.Only(w),
	})
	if v.hasActiveCells {
		bounds = bounds.Union(v.frame)
	}
	v.frame = bounds
	v.hasActiveCells = true
}

// clearFrame makes the frame that of a view without active cells.
func (v *View) clearFrame() {
	v.frame = v.applyFixedSpans(bitgrid.Bounds{})
	v.hasActiveCells = false
}

// frameOrigin returns the minimum x and y of the frame, in the coordinates of the bitmaps.
func (v *View) frameOrigin() image.Point {
	return image.Pt(v.frame.X.Min, v.frame.Y.Min).Sub(v.bitmapOffset)
}

// frameSize returns the width and height of the frame in cells.
func (v *View) frameSize() image.Point { return image.Pt(spanLength(v.frame.X), spanLength(v.frame.Y)) }

// frameLayers yields each layer of the frame in the last cycle, ordered by w and then z.
// The bitmap of an empty layer is nil. It yields nothing if no cell is active.
func (v *View) frameLayers() iter.Seq2[layerKey, *bitmap.Sparse] {
	return func(yield func(layerKey, *bitmap.Sparse) bool) {
		if !v.hasActiveCells {
			return
		}
		for w := v.frame.W.Min; w <= v.frame.W.Max; w++ {
			for z := v.frame.Z.Min; z <= v.frame.Z.Max; z++ {
				if key := (layerKey{v.lastCycle, z, w}); !yield(key, v.bitmaps[key]) {
					return
				}
			}
		}
	}
}

// findSingleLayer returns the bitmap of cycle in a view of one layer, or nil if it is empty.
func (v *View) findSingleLayer(cycle int) *bitmap.Sparse {
	return v.bitmaps[layerKey{cycle, v.layers.Z.Min, v.layers.W.Min}]
}

// formatCaption returns the puzzle's caption of the layer (z, w).
func (v *View) formatCaption(z, w int) string {
	return bitgrid.Layers{Z: bitgrid.Only(z), W: bitgrid.Only(w)}.Describe(v.dims)
}

// formatTitle returns the first line of a picture of cycle.
func (v *View) formatTitle(cycle int) string { return fmt.Sprintf("%dD, cycle %d", v.dims, cycle) }

// formatArea returns the ranges of x and y in bounds.
func formatArea(bounds bitgrid.Bounds) string {
	return bounds.X.Describe("x") + ", " + bounds.Y.Describe("y")
}

func spanLength(s bitgrid.Span) int { return s.Max - s.Min + 1 }
