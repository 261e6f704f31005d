package render

import (
	"encoding/binary"
	"fmt"
	"image"
	"io"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/internal/geometry"
)

// The state of a collector is a sequence of little-endian records, as docs/work-dir.md specifies.

// A storedLayer precedes the encoded bitmap of one canonical layer.
type storedLayer struct{ Cycle, Z, W int64 }

// A storedBlock precedes the digits of one projectionBlock.
type storedBlock struct {
	Cycle, X, Y, RowCount int32
	Transposed            bool
}

var _ bitgrid.StatefulObserver = (*collector)(nil)

// DescribeState omits the format, so a finished work directory answers every format that needs the same cells.
func (c *collector) DescribeState() (name, request string) {
	v := c.view
	name = "cells"
	if v.isProjected {
		name = "projection"
	}
	cycles := fmt.Sprint("at cycle ", v.lastCycle)
	if v.format == GIF {
		cycles = fmt.Sprint("in the cycles 0 to ", v.lastCycle)
	}
	return name, fmt.Sprintf("the %s of %s %s", name, v.layers.Describe(v.dims), cycles)
}

func (*collector) Settings() string { return "" }

func (c *collector) ResetState() {
	v := c.view
	if v.isProjected {
		for i := range v.projection.planes {
			v.projection.planes[i].clearCounts()
		}
		return
	}
	clear(c.canonicalBitmaps)
	clear(v.bitmaps)
	v.clearFrame()
	v.heapBytes = 0
	v.population = 0
	c.checkedBytes = 0
}

func (c *collector) WriteState(w io.Writer) error {
	origin := c.start.Bounds().Min
	if c.view.isProjected {
		return c.view.projection.writeBlocks(w, origin)
	}
	for key, layer := range c.canonicalBitmaps {
		header := storedLayer{Cycle: int64(key.cycle), Z: int64(key.z), W: int64(key.w)}
		if err := binary.Write(w, binary.LittleEndian, header); err != nil {
			return err
		}
		if err := layer.Encode(w, origin); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) MergeState(r io.Reader) error {
	origin := c.start.Bounds().Min
	if c.view.isProjected {
		return readRecords(r, func(header storedBlock) error { return c.view.projection.mergeBlock(header, r, origin) })
	}
	return readRecords(r, func(header storedLayer) error {
		var layer bitmap.Sparse
		if err := layer.Merge(r, origin); err != nil {
			return err
		}
		c.storeLayer(layerKey{int(header.Cycle), int(header.Z), int(header.W)}, layer.Words())
		return c.checkGrowth()
	})
}

// readRecords calls readBody after each header in r, until r ends.
func readRecords[Header any](r io.Reader, readBody func(Header) error) error {
	for {
		var header Header
		if err := binary.Read(r, binary.LittleEndian, &header); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := readBody(header); err != nil {
			return err
		}
	}
}

// writeBlocks writes all blocks of p, relative to origin.
func (p *projection) writeBlocks(w io.Writer, origin image.Point) error {
	for cycle := p.cycles.Min; cycle <= p.cycles.Max; cycle++ {
		plane := p.findPlane(cycle)
		for key, block := range plane.blocks {
			offset := key.origin.Sub(origin)
			header := storedBlock{
				Cycle:      int32(cycle),
				X:          int32(offset.X),
				Y:          int32(offset.Y),
				RowCount:   int32(key.rowCount),
				Transposed: key.isTransposed,
			}
			if err := binary.Write(w, binary.LittleEndian, header); err != nil {
				return err
			}
			digits := make([]uint64, len(block.digits))
			for i := range digits {
				digits[i] = block.readDigit(i/plane.digitCount, i%plane.digitCount)
			}
			if err := binary.Write(w, binary.LittleEndian, digits); err != nil {
				return err
			}
		}
	}
	return nil
}

// mergeBlock reads the digits of the block that header describes relative to origin, and adds them to p.
func (p *projection) mergeBlock(header storedBlock, r io.Reader, origin image.Point) error {
	if !p.cycles.Contains(int(header.Cycle)) || header.RowCount <= 0 {
		return fmt.Errorf("the state has the block %+v, expected rows in the cycles %d to %d",
			header, p.cycles.Min, p.cycles.Max)
	}
	plane := p.findPlane(int(header.Cycle))
	block := plane.findBlock(blockKey{
		origin:       origin.Add(image.Pt(int(header.X), int(header.Y))),
		rowCount:     int(header.RowCount),
		isTransposed: header.Transposed,
	})
	digits := make([]uint64, len(block.digits))
	if err := binary.Read(r, binary.LittleEndian, digits); err != nil {
		return err
	}
	rows := make([]uint64, header.RowCount)
	for digit := range plane.digitCount {
		for row := range rows {
			rows[row] = digits[row*plane.digitCount+digit] << geometry.HaloWidth
		}
		p.kernel.SumBricks(block.digits[digit*len(rows):], rows, 0, 1, len(rows))
	}
	return nil
}
