package gpu

import (
	"cmp"
	"context"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/opencl"
)

// A recordPipeline moves one boundary between its store and the device. Each slot holds
// a span: all records of one band between two multiples of boundary.CyclesPerRecord.
type recordPipeline struct {
	pipeline[stagedRecord]
	sweep    *sweep
	boundary *boundary.Boundary
	kernel   opencl.Kernel

	// These describe the span that the kernels are in.
	current        *slot[stagedRecord]
	usedTileCount  int   // the number of entries in its table
	nextTileOffset []int // for each record, the offset of its next cycle
}

// A stagedRecord is a record whose words are data[offset:end] of a slot.
type stagedRecord struct {
	boundary.Record
	offset, end int
}

func newRecordPipeline(
	a *allocator, s *sweep, b *boundary.Boundary, kind engine.BoundaryKind, kernelName string,
) *recordPipeline {
	size := s.computeRecordSlotSize(kind, b.Format.Column)
	return &recordPipeline{
		pipeline: newPipeline[stagedRecord](a, s.compute, size),
		sweep:    s,
		boundary: b,
		kernel:   a.newKernel(kernelName),
	}
}

// findSpanEnd returns the cycle after the last one of the span that contains t.
func (p *recordPipeline) findSpanEnd(t int) int {
	return min(t-t%boundary.CyclesPerRecord+boundary.CyclesPerRecord, p.sweep.Domain.Cycles+1)
}

// beginsSpan reports whether t is the first cycle of a span of band.
func (p *recordPipeline) beginsSpan(band, t int) bool {
	return t == p.boundary.Format.FirstCycle(band) || t%boundary.CyclesPerRecord == 0
}

// acquireSpan waits for a free slot, and lays out the records of the span of band that contains t.
func (p *recordPipeline) acquireSpan(ctx context.Context, band, t int) (*slot[stagedRecord], error) {
	s, err := receiveReadySlot(ctx, p.free)
	if err != nil {
		return nil, err
	}
	s.items = s.items[:0]
	s.usedWords = 0
	for record := range p.boundary.Format.Records(band, t) {
		end := s.usedWords + p.boundary.Format.WordCount(band, record)
		s.items = append(s.items, stagedRecord{record, s.usedWords, end})
		s.usedWords = end
	}
	return s, nil
}

// beginSpan makes s the current slot.
func (p *recordPipeline) beginSpan(s *slot[stagedRecord]) {
	p.current = s
	p.usedTileCount = 0
	p.nextTileOffset = p.nextTileOffset[:0]
	for _, record := range s.items {
		p.nextTileOffset = append(p.nextTileOffset, record.offset)
	}
}

// launchConversion runs the pipeline's kernel on cycle t of the current span.
// buffers follow the staging buffer in its arguments.
func (p *recordPipeline) launchConversion(band, t int, buffers ...opencl.Buffer) error {
	s := p.current
	tiling := p.boundary.Format.Tiling()
	rowCount := p.boundary.Format.RowCount(band, t)
	table := memory.Reinterpret[recordTile](s.table)
	firstTile := p.usedTileCount
	maxTileWords := 0
	for i, record := range s.items {
		if t < record.FirstCycle || t > record.LastCycle {
			continue
		}
		tile := tiling.Tile(record.Block, t)
		table[p.usedTileCount] = recordTile{
			zBegin: int32(tile.Z0),
			zEnd:   tile.ZEnd,
			wBegin: int32(tile.W0),
			wEnd:   tile.WEnd,
			offset: uint64(p.nextTileOffset[i]),
		}
		p.usedTileCount++
		p.nextTileOffset[i] += tile.SlabCount() * rowCount
		maxTileWords = max(maxTileWords, tile.SlabCount()*rowCount)
	}
	tileCount := p.usedTileCount - firstTile
	tableOffset, err := p.enqueueTableWrite(s, firstTile*recordTileWords, tileCount*recordTileWords)
	if err != nil {
		return err
	}
	parameters := boundaryParameters{
		layout:       p.sweep.layout,
		state:        p.sweep.cycles[t].state,
		tableOffset:  tableOffset,
		tileCount:    uint32(tileCount),
		itemsPerTile: uint32(maxTileWords),
		rowCount:     uint32(rowCount),
	}
	arguments := append([]opencl.Buffer{s.buffer}, buffers...)
	return opencl.Launch(p.compute, p.kernel, newGrid(tileCount*maxTileWords, 1), &parameters, arguments...)
}

// enqueueGather copies the last column's halo cells at cycle t to the current
// span, and downloads the span if that completes it.
func (p *recordPipeline) enqueueGather(ctx context.Context, band, t int) error {
	if t < p.boundary.Format.FirstCycle(band) {
		return nil
	}
	if p.beginsSpan(band, t) {
		s, err := p.acquireSpan(ctx, band, t)
		if err != nil {
			return err
		}
		p.beginSpan(s)
	}
	if err := p.launchConversion(band, t, p.sweep.bands[t%2]); err != nil || t+1 < p.findSpanEnd(t) {
		return err
	}
	return p.download(p.current)
}

// enqueueScatter copies the halo cells at cycle t from the current span to the
// first column, and frees the span if that completes it.
func (p *recordPipeline) enqueueScatter(ctx context.Context, band, t int) error {
	if p.beginsSpan(band, t) {
		s, err := receiveSlot(ctx, p.filled)
		if err == nil {
			err = p.compute.WaitFor(s.ready)
		}
		if err != nil {
			return err
		}
		p.beginSpan(s)
	}
	err := p.launchConversion(band, t, p.sweep.bands[t%2], p.sweep.cycles[t].rowHalo, p.sweep.extents[band%2])
	if err != nil || t+1 < p.findSpanEnd(t) {
		return err
	}
	return p.passOn(p.current, p.compute, p.free, nil)
}

// writeSegments encodes the downloaded spans of every band, and commits each band's segment.
func (p *recordPipeline) writeSegments(ctx context.Context) error {
	for band := range p.sweep.bandCount() {
		writer, err := p.boundary.Create(ctx, band)
		if err != nil {
			return err
		}
		if err := p.writeSpans(ctx, band, writer); err != nil {
			writer.Abort()
			return err
		}
		if err := writer.Commit(); err != nil {
			return err
		}
	}
	return nil
}

func (p *recordPipeline) writeSpans(ctx context.Context, band int, writer *boundary.Writer) error {
	for t := p.boundary.Format.FirstCycle(band); t <= p.sweep.Domain.Cycles; t = p.findSpanEnd(t) {
		s, err := receiveReadySlot(ctx, p.filled)
		if err == nil {
			err = p.forEachRecord(ctx, s, writer.Write)
		}
		if err != nil {
			return err
		}
		p.free <- s
	}
	return nil
}

// readSegments decodes and uploads the spans of every band.
func (p *recordPipeline) readSegments(ctx context.Context) error {
	for band := range p.sweep.bandCount() {
		reader, err := p.boundary.Open(ctx, band)
		if err != nil {
			return err
		}
		if err := cmp.Or(p.readSpans(ctx, band, reader), reader.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (p *recordPipeline) readSpans(ctx context.Context, band int, reader *boundary.Reader) error {
	for t := p.boundary.Format.FirstCycle(band); t <= p.sweep.Domain.Cycles; t = p.findSpanEnd(t) {
		s, err := p.acquireSpan(ctx, band, t)
		if err == nil {
			err = p.forEachRecord(ctx, s, reader.Read)
		}
		if err == nil {
			err = p.upload(s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// forEachRecord calls transcode concurrently for each record of s.
func (p *recordPipeline) forEachRecord(
	ctx context.Context, s *slot[stagedRecord], transcode func(boundary.Record, []uint64, *boundary.Codec) error,
) error {
	return p.sweep.workers.forEach(ctx, len(s.items), func(i int, codec *boundary.Codec) error {
		record := s.items[i]
		return transcode(record.Record, s.data[record.offset:record.end], codec)
	})
}
