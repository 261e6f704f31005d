// Package render writes the layers of a run as text, as a PNG picture, as a GIF
// animation, as RLE, or as data for NumPy and ParaView. It observes a sweep, so
// it stores only the selected layers and never the whole grid.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"conwaycubes/bitgrid"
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
	NPY                // the last cycle as a NumPy uint8 array of shape (w, z, y, x), without the axes that a run lacks
	CSV                // the last cycle as the header x,y,z,w, or x,y in 2D, and a row for each active cell
	NPZ                // a compressed NumPy archive: cells as in NPY, and origin, the coordinates of its first element
)

// An encoder implements a Format.
type encoder struct {
	// checkSize returns an error that wraps ErrTooLarge if the cells collected so far exceed a limit of the format.
	checkSize func(*View) error
	write     func(*View, io.Writer) error
}

var layerEncoders = map[Format]encoder{
	Text: {(*View).checkTextSize, (*View).writeText},
	PNG:  {(*View).checkPNGSize, (*View).writePNG},
	GIF:  {(*View).checkGIFSize, (*View).writeGIF},
	RLE:  {(*View).checkRLESize, (*View).writeRLE},
	NPY:  {(*View).checkNPYSize, (*View).writeNPY},
	CSV:  {(*View).checkCSVSize, (*View).writeCSV},
	NPZ:  {(*View).checkNPZSize, (*View).writeNPZ},
}

var projectionEncoders = map[Format]encoder{
	PNG: {(*View).checkPlaneSize, (*View).writeProjectedPNG},
	NPY: {(*View).checkPlaneSize, (*View).writeNPY},
	CSV: {(*View).checkPlaneSize, (*View).writeProjectedCSV},
	NPZ: {(*View).checkPlaneSize, (*View).writeNPZ},
}

// OneLayer reports whether the format requires a single layer.
func (f Format) OneLayer() bool { return f == RLE }

// writeBufferBytes is the size of the writes of the streamed formats.
const writeBufferBytes = 256 << 10

// Capture runs n cycles and stores the selected layers. It fails with [ErrTooLarge] as soon as the cells
// received so far exceed the format's limit or the part of the memory budget that the run leaves.
// It replaces o.Watch and o.Observer.
//
// A work directory saves the layers with each checkpoint, so that the same call resumes, or is answered at once
// if the run is finished. With ranks, only rank 0 gets the cells. o.Dims may also be 2, which runs package hyper:
// there is then only the zero [bitgrid.Layers], and of the options only MaxMemory and Progress apply.
func Capture(
	ctx context.Context, start *pattern.Pattern, n int, layers bitgrid.Layers, format Format, o bitgrid.Options,
) (*View, error) {
	return CaptureWithin(ctx, start, n, layers, format, NoSizeLimit(), o)
}

// CaptureWithin is like [Capture], but also fails with [ErrTooLarge] as soon as an upper estimate of the output of
// Text, NPY or CSV exceeds limit. The other formats are compressed, so their size is not known in advance.
func CaptureWithin(
	ctx context.Context, start *pattern.Pattern, n int, layers bitgrid.Layers,
	format Format, limit SizeLimit, o bitgrid.Options,
) (*View, error) {
	formatEncoder, isKnown := layerEncoders[format]
	if !isKnown {
		return nil, fmt.Errorf("unknown format %d: expected %d to %d", format, Text, NPZ)
	}
	v := newView(n, layers, format, o.Dims)
	v.encoder = formatEncoder
	v.sizeLimit = limit
	v.isProjected = format == GIF && !v.selectsOneLayer()
	if format.OneLayer() && !v.selectsOneLayer() {
		return nil, fmt.Errorf("RLE requires a single layer, got %s", v.layers.Describe(v.dims))
	}
	err := v.collect(ctx, start, o)
	if errors.Is(err, ErrTooLarge) {
		err = v.addSufficientLayers(start, err)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

// Project is like [Capture], but stores the projection of the last cycle: the number of active cells
// in the selected layers at each x and y. It needs memory for that one plane only. The formats are:
//
//   - PNG, a heat map;
//   - NPY and NPZ, a uint32 array of shape (y, x);
//   - CSV, the header x,y,active and a row for each nonzero number.
func Project(
	ctx context.Context, start *pattern.Pattern, n int, layers bitgrid.Layers, format Format, o bitgrid.Options,
) (*View, error) {
	formatEncoder, isKnown := projectionEncoders[format]
	if !isKnown {
		return nil, fmt.Errorf("a projection cannot be written in format %d: expected PNG, NPY, NPZ or CSV", format)
	}
	if o.Dims == 2 {
		return nil, errors.New("a projection needs 3 or 4 dimensions, not 2")
	}
	v := newView(n, layers, format, o.Dims)
	v.encoder = formatEncoder
	v.isProjected = true
	if err := v.collect(ctx, start, o); err != nil {
		return nil, err
	}
	return v, nil
}

// collect runs start, and stores its cells in v.
func (v *View) collect(ctx context.Context, start *pattern.Pattern, o bitgrid.Options) error {
	if start == nil {
		return errors.New("the start is nil")
	}
	if v.lastCycle < 0 {
		return fmt.Errorf("the number of cycles is %d, expected at least 0", v.lastCycle)
	}
	budget, err := o.Budget()
	if err != nil {
		return err
	}
	v.budgetBytes = max(0, float64(budget)-memory.ProcessOverheadBytes) + unreservedBytes
	// The frame count of a GIF and the spans of an array are known before the run.
	v.frame = v.applyFixedSpans(bitgrid.Bounds{})
	if err := v.checkSize(); err != nil {
		return err
	}
	c := &collector{view: v, start: start, reservation: memory.Reservation{Limit: o.MaxMemory, OnHeap: true}}
	defer c.reservation.Release()
	if v.dims == 2 {
		err = c.collectLifeGrid(ctx, o)
	} else {
		err = c.collectSweep(ctx, o)
	}
	// The run's error would add the advice to resume, which cannot help.
	if err := cmp.Or(c.sizeErr, err); err != nil {
		return err
	}
	return v.checkSize() // the collector checks only at intervals
}
