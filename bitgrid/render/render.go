// Package render writes the layers of a run as text, as a PNG picture, as a GIF
// animation, as RLE, or as data for NumPy and ParaView. It observes a sweep, so
// it stores only the selected layers and never the whole grid.
package render

import (
	"context"
	"fmt"
	"image"
	"io"
	"iter"
	"math"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/pattern"
)

// A Format is the file format that a [View] writes.
type Format int

const (
	Text Format = iota // the last cycle, as the puzzle prints it
	PNG                // the last cycle, tiled by z and w
	GIF                // a frame for each cycle: one layer, or several projected onto x and y
	RLE                // one layer of the last cycle, for Golly or as a start
	NPY                // the last cycle as a NumPy uint8 array of shape (w, z, y, x), or (z, y, x) in 3D
	CSV                // the last cycle as the header x,y,z,w and a row for each active cell
)

// An encoder implements a Format.
type encoder struct {
	// checkSize returns an error that wraps ErrTooLarge if the cells collected so far exceed a limit of the format.
	checkSize func(*View) error
	write     func(*View, io.Writer) error
}

var encoders = map[Format]encoder{
	Text: {(*View).checkTextSize, (*View).writeText},
	PNG:  {(*View).checkPNGSize, (*View).writePNG},
	GIF:  {(*View).checkGIFSize, (*View).writeGIF},
	RLE:  {(*View).checkRLESize, (*View).writeRLE},
	NPY:  {(*View).checkNPYSize, (*View).writeNPY},
	CSV:  {(*View).checkCSVSize, (*View).writeCSV},
}

// OneLayer reports whether the format requires a single layer.
func (f Format) OneLayer() bool { return f == RLE }

// writeBufferBytes is the size of the writes of the streamed formats: Text, NPY and CSV.
const writeBufferBytes = 256 << 10

// A View holds the selected layers of a run, ready to be written.
type View struct {
	format    Format
	is3D      bool
	lastCycle int
	layers    bitgrid.Layers
	sizeLimit SizeLimit

	// The cells are in projection for a GIF of several layers, and otherwise in bitmaps.
	projection *projection
	bitmaps    map[layerKey]*bitmap.Sparse // mirror images share one bitmap

	frame          bitgrid.Bounds
	hasActiveCells bool
	population     int64 // of the distinct bitmaps
	csvRowBytes    int64 // the length of all rows; counted only for CSV

	heapBytes      float64 // the memory of bitmaps or projection
	availableBytes float64 // the limit on heapBytes plus the pixel buffers
}

// A layerKey identifies one layer of one cycle.
type layerKey struct{ cycle, z, w int }

// Capture runs n cycles and stores the selected layers. It fails with
// [ErrTooLarge] as soon as the cells received so far exceed the format's limit or
// the part of the memory budget that the run leaves. It replaces o.Watch and o.Observer.
func Capture(ctx context.Context, start *pattern.Pattern, n int, layers bitgrid.Layers, format Format, o bitgrid.Options) (*View, error) {
	return CaptureWithin(ctx, start, n, layers, format, NoSizeLimit(), o)
}

// CaptureWithin is like [Capture], but also fails with [ErrTooLarge] as soon as
// the output of Text, NPY or CSV would exceed limit. The other formats are
// compressed, so their size is not known in advance.
func CaptureWithin(ctx context.Context, start *pattern.Pattern, n int, layers bitgrid.Layers, format Format, limit SizeLimit, o bitgrid.Options) (*View, error) {
	if o.Dims == 3 && layers.W.Contains(0) {
		layers.W = bitgrid.Only(0)
	}
	v := &View{format: format, is3D: o.Dims == 3, lastCycle: n, layers: layers, sizeLimit: limit,
		bitmaps: map[layerKey]*bitmap.Sparse{}, availableBytes: math.Inf(1)}
	if _, known := encoders[format]; !known {
		return nil, fmt.Errorf("unknown format %d: expected %d to %d", format, Text, CSV)
	}
	if format.OneLayer() && !v.selectsOneLayer() {
		return nil, fmt.Errorf("RLE requires a single layer, got %s", v.formatLayers(layers))
	}
	v.frame = v.applyFixedSpans(bitgrid.Bounds{})
	// The frame count of a GIF and the spans of an array are known before the run. Count reports a negative n.
	if err := v.checkSize(); err != nil && n >= 0 {
		return nil, err
	}
	observer := &viewObserver{view: v, start: start, reservation: memory.Reservation{Limit: o.MaxMemory, OnHeap: true}}
	defer observer.reservation.Release()
	o.Watch, o.Observer = nil, observer
	if _, err := bitgrid.Count(ctx, start, n, o); err != nil {
		return nil, err
	}
	if v.projection != nil {
		v.cropToProjection()
	}
	// The observer checks only at intervals.
	if err := v.checkSize(); err != nil {
		return nil, err
	}
	return v, nil
}

// Bounds returns the frame that all layers are cropped to, or false if no selected
// cell is active. The frame is the bounding box of the active cells, with two
// exceptions along z and w: a GIF has the selected spans, and an NPY array has
// each selected span that is not [bitgrid.All].
func (v *View) Bounds() (bitgrid.Bounds, bool) { return v.frame, v.hasActiveCells }

// Write writes the view in its format. If no cell is active, text is empty, a
// picture is blank, an array has no elements, and CSV has only its header.
func (v *View) Write(w io.Writer) error { return encoders[v.format].write(v, w) }

func (v *View) selectsOneLayer() bool {
	return v.layers.Z.Min == v.layers.Z.Max && v.layers.W.Min == v.layers.W.Max
}

// isSpanFixed reports whether the frame has the selected span along z or w, whichever cells are active.
func (v *View) isSpanFixed(selected bitgrid.Span) bool {
	return v.format == GIF || v.format == NPY && selected != bitgrid.All()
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

// expandFrame makes the frame contain the active cell.
func (v *View) expandFrame(cell bitgrid.Cell) {
	if !v.hasActiveCells {
		v.frame = v.applyFixedSpans(cell.Bounds())
		v.hasActiveCells = true
	}
	v.frame = v.frame.Union(cell.Bounds())
}

// frameOrigin returns the minimum x and y of the frame.
func (v *View) frameOrigin() image.Point { return image.Pt(v.frame.X.Min, v.frame.Y.Min) }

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
	return v.formatLayers(bitgrid.Layers{Z: bitgrid.Only(z), W: bitgrid.Only(w)})
}

// formatLayers returns a description such as "z=-2..3, w=5" or "all z, all w".
func (v *View) formatLayers(layers bitgrid.Layers) string {
	if v.is3D {
		return formatSpan("z", layers.Z)
	}
	return formatSpan("z", layers.Z) + ", " + formatSpan("w", layers.W)
}

func formatSpan(axis string, s bitgrid.Span) string {
	switch s {
	case bitgrid.All():
		return "all " + axis
	case bitgrid.Only(s.Min):
		return fmt.Sprintf("%s=%d", axis, s.Min)
	}
	return fmt.Sprintf("%s=%d..%d", axis, s.Min, s.Max)
}

func spanLength(s bitgrid.Span) int { return s.Max - s.Min + 1 }
