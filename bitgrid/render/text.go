package render

import (
	"bufio"
	"fmt"
	"io"

	"conwaycubes/bitgrid"
)

// computeTextBytes returns the exact length of the text.
func (v *View) computeTextBytes() float64 {
	if !v.hasActiveCells {
		return 0
	}
	zCount := float64(spanLength(v.frame.Z))
	wCount := float64(spanLength(v.frame.W))
	// Each layer has a caption and a blank line, except that the last has no blank line.
	fixedBytes := len("z=\n\n")
	coordinateBytes := sumDecimalLengths(v.frame.Z) * wCount
	if !v.is3D {
		fixedBytes += len(", w=")
		coordinateBytes += sumDecimalLengths(v.frame.W) * zCount
	}
	layerBytes := float64(fixedBytes) + float64(v.frameSize().X+1)*float64(v.frameSize().Y)
	return layerBytes*zCount*wCount + coordinateBytes - 1
}

// sumDecimalLengths returns the total length of the integers of s in decimal, including minus signs.
func sumDecimalLengths(s bitgrid.Span) float64 {
	totalLength := spanLength(s) + max(0, min(s.Max, -1)-s.Min+1)
	for power := 10; power <= max(s.Max, -s.Min); power *= 10 {
		totalLength += max(0, s.Max-max(s.Min, power)+1) + max(0, min(s.Max, -power)-s.Min+1)
	}
	return float64(totalLength)
}

func (v *View) checkTextSize() error { return v.checkStreamSize(v.computeTextBytes()) }

func (v *View) writeText(w io.Writer) error {
	out := bufio.NewWriterSize(w, writeBufferBytes)
	cells := v.newDenseWriter(out, '.', '#', "\n")
	separator := ""
	for key, layer := range v.frameLayers() {
		fmt.Fprint(out, separator, v.formatCaption(key.z, key.w), "\n")
		separator = "\n"
		if err := cells.writeLayer(layer); err != nil {
			return err
		}
	}
	return out.Flush()
}
