package render

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"image"

	"conwaycubes/bitgrid/bitmap"
)

const lowBitOfEachByte = 0x0101010101010101

// spreadBits returns the word whose byte i is bit i of cells.
func spreadBits(cells uint8) uint64 {
	// Byte i of the product keeps only bit i, and the addition carries that into the byte's highest bit.
	isolated := uint64(cells) * lowBitOfEachByte & 0x8040201008040201
	return (isolated + 0x7f*lowBitOfEachByte) >> 7 & lowBitOfEachByte
}

// A denseWriter writes layers at one byte per cell of a frame, in row-major order.
type denseWriter struct {
	out              *bufio.Writer
	origin, size     image.Point // the frame's minimum and its size in cells
	inactive, active byte
	rowSuffix        string

	scanner bitmap.Scanner
	// paddedRow has rowPadding bytes on both sides of the frame, because the words of a bitmap may extend past it.
	paddedRow, inactiveRow []byte
}

const rowPadding = 64

// newDenseWriter returns a writer for the layers of v that ends each row with rowSuffix.
func (v *View) newDenseWriter(out *bufio.Writer, inactive, active byte, rowSuffix string) *denseWriter {
	inactiveRow := bytes.Repeat([]byte{inactive}, v.frameSize().X+2*rowPadding)
	return &denseWriter{
		out:         out,
		origin:      v.frameOrigin(),
		size:        v.frameSize(),
		inactive:    inactive,
		active:      active,
		rowSuffix:   rowSuffix,
		paddedRow:   bytes.Clone(inactiveRow),
		inactiveRow: inactiveRow,
	}
}

// writeLayer writes all rows of the frame. layer may be nil.
func (w *denseWriter) writeLayer(layer *bitmap.Sparse) error {
	inactiveBytes := uint64(w.inactive) * lowBitOfEachByte
	difference := uint64(w.inactive ^ w.active)
	row := 0 // the index of the row in paddedRow
	for origin, word := range w.scanner.Words(layer) {
		offset := origin.Sub(w.origin)
		if err := w.flushRows(offset.Y - row); err != nil {
			return err
		}
		row = offset.Y
		cells := w.paddedRow[rowPadding+offset.X:][:64]
		for i := 0; i < 64; i += 8 {
			binary.LittleEndian.PutUint64(cells[i:], inactiveBytes^spreadBits(uint8(word>>i))*difference)
		}
	}
	return w.flushRows(w.size.Y - row)
}

// flushRows writes rowCount rows: the buffered one, and then inactive ones.
func (w *denseWriter) flushRows(rowCount int) error {
	for range rowCount {
		w.out.Write(w.paddedRow[rowPadding:][:w.size.X]) // a bufio.Writer returns the error again from the next call
		if _, err := w.out.WriteString(w.rowSuffix); err != nil {
			return err
		}
		copy(w.paddedRow, w.inactiveRow)
	}
	return nil
}
