package render

import (
	"bufio"
	"io"
	"math/bits"
	"strconv"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
)

const csvHeader = "x,y,z,w\n"

// computeDecimalLength returns len(strconv.Itoa(value)).
func computeDecimalLength(value int) int {
	length := 1
	if value < 0 {
		length++
	}
	for value /= 10; value != 0; value /= 10 {
		length++
	}
	return length
}

// countCSVRowBytes returns the exact length of the rows for all selected mirror images of the canonical layer z of patch.
func countCSVRowBytes(patch *bitgrid.Patch, z int) (totalBytes int64) {
	var cellCount, xyBytes int64
	for origin, word := range patch.Words(z) {
		yLength := computeDecimalLength(origin.Y)
		for ; word != 0; word &= word - 1 {
			cellCount++
			xyBytes += int64(computeDecimalLength(origin.X+bits.TrailingZeros64(word)) + yLength)
		}
	}
	for imageZ, imageW := range patch.Images(z) {
		totalBytes += xyBytes + cellCount*int64(computeDecimalLength(imageZ)+computeDecimalLength(imageW)+len(",,,\n"))
	}
	return totalBytes
}

func (v *View) checkCSVSize() error {
	return v.checkStreamSize(float64(len(csvHeader)) + float64(v.csvRowBytes))
}

// writeCSV writes the active cells ordered by w, z, y and x.
func (v *View) writeCSV(w io.Writer) error {
	xFields := make([]string, v.frameSize().X)
	for i := range xFields {
		xFields[i] = strconv.Itoa(v.frame.X.Min + i)
	}
	out := bufio.NewWriterSize(w, writeBufferBytes)
	out.WriteString(csvHeader) // Flush returns the error
	var scanner bitmap.Scanner
	var suffix, rows []byte // the fields after x, and the rows of one word
	for key, layer := range v.frameLayers() {
		for origin, word := range scanner.Words(layer) {
			suffix, rows = suffix[:0], rows[:0]
			for _, coordinate := range [...]int{origin.Y, key.z, key.w} {
				suffix = strconv.AppendInt(append(suffix, ','), int64(coordinate), 10)
			}
			suffix = append(suffix, '\n')
			for ; word != 0; word &= word - 1 {
				rows = append(append(rows, xFields[origin.X+bits.TrailingZeros64(word)-v.frame.X.Min]...), suffix...)
			}
			if _, err := out.Write(rows); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}
