package gpu

import (
	"context"

	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/opencl"
)

// A lastCyclePipeline delivers the patches of the last cycle, of which taps often request every layer.
// It omits what the extents show to be empty. If the sweep has a spare band buffer,
// it works on one band while the kernels compute the next.
type lastCyclePipeline struct {
	*tapPipeline
	spareBand   opencl.Buffer // 0 if the sweep has none
	extentWords []uint64      // pinned memory for the extents of the last cycle
	delivered   chan struct{} // closed once the band of the latest call of deliverBand has been delivered
}

func newLastCyclePipeline(a *allocator, s *sweep) *lastCyclePipeline {
	p := &lastCyclePipeline{tapPipeline: newTapPipeline(a, s, a.newQueue()), delivered: make(chan struct{})}
	close(p.delivered)
	p.extentWords = a.newHostWords(p.transfer, s.lastExtentWordCount())
	if s.hasSpareBand {
		p.spareBand = a.newFilledBuffer(&s.filler, s.bandWordCount(), 0)
	}
	return p
}

// deliverBand begins to deliver the last cycle of band, which the device must have finished.
// On return the sweep's band buffers may be overwritten. For the last band, it waits for the delivery.
func (p *lastCyclePipeline) deliverBand(ctx context.Context, band int) error {
	if err := p.waitForDelivery(ctx); err != nil {
		return err
	}
	s := p.sweep
	parity := s.Domain.Cycles % 2
	buffer := s.bands[parity]
	delivered := make(chan struct{})
	p.delivered = delivered
	s.workers.group.Go(func() error {
		err := p.packBand(ctx, band, buffer)
		if err == nil {
			close(delivered)
		}
		return err
	})
	if p.spareBand == 0 || band == s.bandCount()-1 {
		return p.waitForDelivery(ctx)
	}
	s.bands[parity] = p.spareBand
	p.spareBand = buffer
	return nil
}

func (p *lastCyclePipeline) waitForDelivery(ctx context.Context) error {
	select {
	case <-p.delivered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// packBand returns when the taps have received the last cycle of band, which is in buffer.
func (p *lastCyclePipeline) packBand(ctx context.Context, band int, buffer opencl.Buffer) error {
	extents, err := p.readExtents(ctx, band)
	if err != nil {
		return err
	}
	source := packSource{band: band, cycle: p.sweep.Domain.Cycles, buffer: buffer, extents: extents}
	if err := p.enqueuePack(ctx, source); err != nil {
		return err
	}
	return p.drain(ctx)
}

// readExtents returns the extent table of the last cycle of band.
func (p *lastCyclePipeline) readExtents(ctx context.Context, band int) ([]extent, error) {
	s := p.sweep
	table := s.cycles[s.Domain.Cycles].state.extents
	// A transfer is of whole words, and every second extent begins at one.
	skippedCount := int(table.offset % 2)
	extentCount := skippedCount + int(table.tileCount)*s.groupCount()*s.maxDeviceColumnCount()
	firstWord := (int64(table.offset) - int64(skippedCount)) * extentBytes / wordBytes
	words := p.extentWords[:geometry.CeilDiv(extentCount*extentBytes, wordBytes)]
	if err := p.transfer.Read(s.extents[band%2], firstWord, words); err != nil {
		return nil, err
	}
	completion, err := p.transfer.Mark()
	if err == nil {
		err = completion.Wait(ctx)
	}
	return memory.Reinterpret[extent](words)[skippedCount:extentCount], err
}

// findZEnd returns a z from which slab w of hostColumn is empty, given the extent table of cycle t.
func (s *sweep) findZEnd(extents []extent, t, hostColumn, w int) (zEnd int) {
	table := s.cycles[t].state.extents
	tileIndex := (w+int(table.wSkew))/s.tileSlabs - int(table.firstTile)
	firstCell := geometry.HaloWidth + hostColumn*geometry.ColumnCells
	lastCell := firstCell + geometry.ColumnCells - 1
	for group := range s.groupCount() {
		columns := extents[(tileIndex*s.groupCount()+group)*s.maxDeviceColumnCount():]
		zEnd = max(zEnd, int(columns[firstCell/wordCells].all), int(columns[lastCell/wordCells].all))
	}
	return zEnd
}
