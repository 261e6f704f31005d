package pattern

import (
	"bufio"
	"fmt"
	"image"
	"io"
	"iter"
	"strconv"
)

// WriteRLE writes the active cells to w as Life RLE. cells must be in row-major
// order, with x in [0, size.X) and y in [0, size.Y).
func WriteRLE(w io.Writer, size image.Point, cells iter.Seq[image.Point]) error {
	rle := rleWriter{output: bufio.NewWriter(w)}
	fmt.Fprintf(rle.output, "x = %d, y = %d, rule = B3/S23\n", size.X, size.Y)
	var cursor image.Point // one past the previous cell
	for cell := range cells {
		if cell.Y > cursor.Y {
			rle.appendSymbols('$', cell.Y-cursor.Y)
			cursor.X = 0
		}
		rle.appendSymbols('b', cell.X-cursor.X)
		rle.appendSymbols('o', 1)
		cursor = cell.Add(image.Pt(1, 0))
	}
	rle.appendSymbols('!', 1)
	rle.flushRun()
	rle.output.WriteByte('\n')
	return rle.output.Flush() // also returns the error of any earlier write
}

// An rleWriter merges consecutive equal symbols into runs, and wraps lines between runs.
type rleWriter struct {
	output     *bufio.Writer
	symbol     byte // the symbol of the pending run
	runLength  int  // the length of the pending run
	lineLength int  // the number of characters written to the current line
}

func (w *rleWriter) appendSymbols(symbol byte, count int) {
	if count > 0 && symbol != w.symbol {
		w.flushRun()
		w.symbol = symbol
	}
	w.runLength += count
}

func (w *rleWriter) flushRun() {
	const maxLineLength = 70 // the format's convention
	if w.runLength == 0 {
		return
	}
	digits := ""
	if w.runLength > 1 {
		digits = strconv.Itoa(w.runLength)
	}
	if w.lineLength+len(digits) >= maxLineLength {
		w.output.WriteByte('\n')
		w.lineLength = 0
	}
	w.output.WriteString(digits)
	w.output.WriteByte(w.symbol)
	w.lineLength += len(digits) + 1
	w.runLength = 0
}
