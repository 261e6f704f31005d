package render

import (
	"bufio"
	"fmt"
	"io"
	"math/bits"
	"strconv"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
)

// selectCSVColumns returns the header of a table of cells, and its number of columns.
func (v *View) selectCSVColumns() (header string, columnCount int) {
	if v.dims == 2 {
		return "x,y\n", 2
	}
	return "x,y,z,w\n", 4
}

// checkCSVSize allows each active cell the longest row.
func (v *View) checkCSVSize() error {
	header, columnCount := v.selectCSVColumns()
	rowBytes := 0
	for _, span := range []bitgrid.Span{v.frame.X, v.frame.Y, v.frame.Z, v.frame.W}[:columnCount] {
		rowBytes += len(strconv.Itoa(findLongestCoordinate(span))) + len(",")
	}
	return v.checkStreamSize(float64(len(header)) + float64(v.population)*float64(rowBytes))
}

// writeCSV writes the active cells ordered by w, z, y and x.
func (v *View) writeCSV(w io.Writer) error {
	header, columnCount := v.selectCSVColumns()
	xFields := make([]string, v.frameSize().X) // each is formatted on first use
	out := bufio.NewWriterSize(w, writeBufferBytes)
	out.WriteString(header) // Flush returns the error
	var scanner bitmap.Scanner
	var suffix, rows []byte // the fields after x, and the rows of one word
	for key, layer := range v.frameLayers() {
		for origin, word := range scanner.Words(layer) {
			suffix = suffix[:0]
			for _, coordinate := range []int{origin.Y + v.bitmapOffset.Y, key.z, key.w}[:columnCount-1] {
				suffix = append(suffix, ',')
				suffix = strconv.AppendInt(suffix, int64(coordinate), 10)
			}
			suffix = append(suffix, '\n')
			rows = rows[:0]
			firstIndex := origin.X - v.frameOrigin().X
			for ; word != 0; word &= word - 1 {
				index := firstIndex + bits.TrailingZeros64(word)
				if xFields[index] == "" {
					xFields[index] = strconv.Itoa(v.frame.X.Min + index)
				}
				rows = append(rows, xFields[index]...)
				rows = append(rows, suffix...)
			}
			if _, err := out.Write(rows); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// writeProjectedCSV writes the nonzero counts ordered by y and x.
func (v *View) writeProjectedCSV(w io.Writer) error {
	out := bufio.NewWriterSize(w, writeBufferBytes)
	out.WriteString("x,y,active\n") // Flush returns the error
	for cell, count := range v.expandLastCycle().nonzeroCounts {
		if _, err := fmt.Fprintf(out, "%d,%d,%d\n", cell.X, cell.Y, count); err != nil {
			return err
		}
	}
	return out.Flush()
}
