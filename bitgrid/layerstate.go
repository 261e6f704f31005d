package bitgrid

import (
	"encoding/binary"
	"fmt"
	"image"
	"io"
)

// A storedLayerSummary is one record of the state of a layerCounter: a canonical layer that has active cells.
// Its bounds are half-open, and relative to the minimum of the start's bounds.
type storedLayerSummary struct {
	Z, W                   int32
	Active                 int64
	MinX, MinY, EndX, EndY int32
}

var _ StatefulObserver = (*layerCounter)(nil)

func (c *layerCounter) DescribeState() (name, request string) {
	return "layers", fmt.Sprintf("the layer counts of %s at cycle %d", c.selected.Describe(c.dims), c.cycle)
}

func (*layerCounter) Settings() string { return "" }
func (c *layerCounter) ResetState()    { clear(c.table) }

func (c *layerCounter) WriteState(out io.Writer) error {
	for w := c.canonical.W.Min; w <= c.canonical.W.Max; w++ {
		for z := c.canonical.Z.Min; z <= c.canonical.Z.Max; z++ {
			summary := c.findSummary(z, w)
			if summary.active == 0 {
				continue
			}
			bounds := summary.bounds.Sub(c.start.Bounds().Min)
			record := storedLayerSummary{
				Z:      int32(z),
				W:      int32(w),
				Active: summary.active,
				MinX:   int32(bounds.Min.X),
				MinY:   int32(bounds.Min.Y),
				EndX:   int32(bounds.Max.X),
				EndY:   int32(bounds.Max.Y),
			}
			if err := binary.Write(out, binary.LittleEndian, &record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *layerCounter) MergeState(in io.Reader) error {
	for {
		var record storedLayerSummary
		if err := binary.Read(in, binary.LittleEndian, &record); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		z, w := int(record.Z), int(record.W)
		if !c.canonical.Z.Contains(z) || !c.canonical.W.Contains(w) {
			return fmt.Errorf("the state has the layer z=%d, w=%d, expected %s", z, w, c.canonical.Describe(c.dims))
		}
		bounds := image.Rect(int(record.MinX), int(record.MinY), int(record.EndX), int(record.EndY))
		c.findSummary(z, w).add(record.Active, bounds.Add(c.start.Bounds().Min))
	}
}
