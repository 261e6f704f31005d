package render

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"conwaycubes/bitgrid"
)

// These constants are from version 1.0 of the format, which the module numpy.lib.format specifies.
const (
	npyMagicAndVersion = "\x93NUMPY\x01\x00"
	npyDataAlignment   = 64
)

// maxNPYAxisLength keeps the shape valid on every platform, even for an array without elements.
const maxNPYAxisLength = math.MaxInt32

// computeNPYShape returns the length of each axis of the array, from the slowest-varying to x.
// The lengths are floating-point because a selected span may overflow an int.
func (v *View) computeNPYShape() []float64 {
	computeLength := func(s bitgrid.Span, isFixed bool) float64 {
		if s.Max < s.Min || !isFixed && !v.hasActiveCells {
			return 0
		}
		return float64(uint64(s.Max)-uint64(s.Min)) + 1
	}
	shape := []float64{computeLength(v.frame.W, v.isSpanFixed(v.layers.W)), computeLength(v.frame.Z, v.isSpanFixed(v.layers.Z)),
		computeLength(v.frame.Y, false), computeLength(v.frame.X, false)}
	if v.is3D {
		return shape[1:]
	}
	return shape
}

// encodeNPYHeader returns the bytes that precede the elements of a uint8 array of shape, which has several axes.
func encodeNPYHeader(shape []float64) []byte {
	var lengths []string
	for _, length := range shape {
		lengths = append(lengths, strconv.FormatFloat(length, 'f', 0, 64))
	}
	dictionary := fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (%s), }", strings.Join(lengths, ", "))
	const lengthFieldBytes = 2
	unpaddedBytes := len(npyMagicAndVersion) + lengthFieldBytes + len(dictionary) + len("\n")
	dictionary += strings.Repeat(" ", -unpaddedBytes&(npyDataAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(npyMagicAndVersion), uint16(len(dictionary))), dictionary...)
}

func (v *View) checkNPYSize() error {
	shape := v.computeNPYShape()
	elementCount := 1.0
	for _, length := range shape {
		if length > maxNPYAxisLength {
			return fmt.Errorf("%w: an axis of the array has %.0f elements, and the limit is %d", ErrTooLarge, length, maxNPYAxisLength)
		}
		elementCount *= length
	}
	return v.checkStreamSize(float64(len(encodeNPYHeader(shape))) + elementCount)
}

func (v *View) writeNPY(w io.Writer) error {
	out := bufio.NewWriterSize(w, writeBufferBytes)
	out.Write(encodeNPYHeader(v.computeNPYShape())) // Flush returns the error
	cells := v.newDenseWriter(out, 0, 1, "")
	for _, layer := range v.frameLayers() {
		if err := cells.writeLayer(layer); err != nil {
			return err
		}
	}
	return out.Flush()
}
