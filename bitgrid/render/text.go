package render

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"conwaycubes/bitgrid"
)

// checkTextSize allows each layer the longest caption, and each row its newline.
func (v *View) checkTextSize() error {
	if !v.hasActiveCells {
		return v.checkStreamSize(0)
	}
	size := v.frameSize()
	caption := v.formatCaption(findLongestCoordinate(v.frame.Z), findLongestCoordinate(v.frame.W))
	layerBytes := float64(len(caption+"\n\n")) + float64(size.X+1)*float64(size.Y)
	return v.checkStreamSize(layerBytes * float64(spanLength(v.frame.Z)) * float64(spanLength(v.frame.W)))
}

// findLongestCoordinate returns the end of s that is longer in decimal.
func findLongestCoordinate(s bitgrid.Span) int {
	if len(strconv.Itoa(s.Min)) > len(strconv.Itoa(s.Max)) {
		return s.Min
	}
	return s.Max
}

func (v *View) writeText(w io.Writer) error {
	out := bufio.NewWriterSize(w, writeBufferBytes)
	cells := v.newDenseWriter(out, '.', '#', "\n")
	separator := ""
	for key, layer := range v.frameLayers() {
		if v.dims > 2 {
			fmt.Fprint(out, separator, v.formatCaption(key.z, key.w), "\n")
		}
		separator = "\n"
		if err := cells.writeLayer(layer); err != nil {
			return err
		}
	}
	return out.Flush()
}
