package render

import (
	"archive/zip"
	"bufio"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"conwaycubes/bitgrid"
)

// These constants are from version 1.0 of the format, which the module numpy.lib.format specifies.
const (
	npyMagicAndVersion = "\x93NUMPY\x01\x00"
	npyDataAlignment   = 64

	npyUint8, npyUint32, npyInt64 = "|u1", "<u4", "<i8"
)

// maxNPYAxisLength keeps the shape valid on every platform, even for an array without elements.
const maxNPYAxisLength = math.MaxInt32

// maxNPYHeaderBytes is the size of the header of four axes of maxNPYAxisLength.
const maxNPYHeaderBytes = 2 * npyDataAlignment

// selectAxes returns the elements of values, which are for w, z, y and x, that the view's array has.
func selectAxes[T any](v *View, values [4]T) []T {
	if v.isProjected {
		return values[2:]
	}
	return values[min(max(4-v.dims, 0), 2):]
}

// computeShape returns the length of each axis of the frame, from the slowest-varying to x.
// The lengths are floating-point because a selected span may overflow an int.
func (v *View) computeShape() []float64 {
	computeLength := func(s bitgrid.Span, isFixed bool) float64 {
		if s.Max < s.Min || !isFixed && !v.hasActiveCells {
			return 0
		}
		return float64(uint64(s.Max)-uint64(s.Min)) + 1
	}
	return selectAxes(v, [...]float64{
		computeLength(v.frame.W, v.isSpanFixed(v.layers.W)),
		computeLength(v.frame.Z, v.isSpanFixed(v.layers.Z)),
		computeLength(v.frame.Y, false),
		computeLength(v.frame.X, false),
	})
}

// encodeNPYHeader returns the bytes that precede the elements of an array of elementType and shape.
func encodeNPYHeader(elementType string, shape []float64) []byte {
	var lengths []string
	for _, length := range shape {
		lengths = append(lengths, strconv.FormatFloat(length, 'f', 0, 64))
	}
	tuple := strings.Join(lengths, ", ")
	if len(shape) == 1 {
		tuple += ","
	}
	dictionary := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", elementType, tuple)
	const lengthFieldBytes = 2
	unpaddedBytes := len(npyMagicAndVersion) + lengthFieldBytes + len(dictionary) + len("\n")
	dictionary += strings.Repeat(" ", -unpaddedBytes&(npyDataAlignment-1)) + "\n"
	header := binary.LittleEndian.AppendUint16([]byte(npyMagicAndVersion), uint16(len(dictionary)))
	return append(header, dictionary...)
}

func (v *View) checkNPYSize() error { return v.checkArraySize(1) }

// checkNPZSize refuses only an array that would exceed the limit at the highest ratio that DEFLATE has.
func (v *View) checkNPZSize() error {
	const maxCompressionRatio = 1032
	return v.checkArraySize(maxCompressionRatio)
}

func (v *View) checkArraySize(compressionRatio float64) error {
	if length := slices.Max(v.computeShape()); length > maxNPYAxisLength {
		return fmt.Errorf("%w: an axis of the array has %.0f elements, and the limit is %d",
			ErrTooLarge, length, maxNPYAxisLength)
	}
	return v.checkStreamSize(maxNPYHeaderBytes + v.countFrameCells()/compressionRatio)
}

func (v *View) writeNPY(w io.Writer) error {
	out := bufio.NewWriterSize(w, writeBufferBytes)
	writeArray := v.writeCellArray
	if v.isProjected {
		writeArray = v.writeCountArray
	}
	if err := writeArray(out); err != nil {
		return err
	}
	return out.Flush()
}

func (v *View) writeCellArray(out *bufio.Writer) error {
	out.Write(encodeNPYHeader(npyUint8, v.computeShape())) // Flush returns the error
	cells := v.newDenseWriter(out, 0, 1, "")
	for _, layer := range v.frameLayers() {
		if err := cells.writeLayer(layer); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) writeCountArray(out *bufio.Writer) error {
	out.Write(encodeNPYHeader(npyUint32, v.computeShape())) // Flush returns the error
	for counts := range slices.Chunk(v.expandLastCycle().counts, writeBufferBytes/4) {
		if err := binary.Write(out, binary.LittleEndian, counts); err != nil {
			return err
		}
	}
	return nil
}

// writeOriginArray writes the coordinates of the first element of the array, in the order of its axes.
func (v *View) writeOriginArray(w io.Writer) error {
	frame := v.frame
	origin := selectAxes(v, [...]int64{int64(frame.W.Min), int64(frame.Z.Min), int64(frame.Y.Min), int64(frame.X.Min)})
	if _, err := w.Write(encodeNPYHeader(npyInt64, []float64{float64(len(origin))})); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, origin)
}

// writeNPZ writes a ZIP archive of NPY files. It has no timestamps, so equal views give equal bytes.
func (v *View) writeNPZ(w io.Writer) error {
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(out io.Writer) (io.WriteCloser, error) {
		return flate.NewWriter(out, flate.BestSpeed)
	})
	for _, member := range []struct {
		name  string
		write func(io.Writer) error
	}{{"cells.npy", v.writeNPY}, {"origin.npy", v.writeOriginArray}} {
		out, err := archive.Create(member.name)
		if err != nil {
			return err
		}
		if err := member.write(out); err != nil {
			return err
		}
	}
	return archive.Close()
}
