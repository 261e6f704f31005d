package gpu

import (
	"context"
	"image"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/opencl"
)

// maxPencilBricks is the maximum number of layers in a patch, which one work-group copies.
const maxPencilBricks = 128

// A tapPipeline copies the layers that taps request to the host, and delivers them as patches.
type tapPipeline struct {
	pipeline[pendingPatch]
	sweep  *sweep
	kernel opencl.Kernel

	source      packSource
	current     *slot[pendingPatch] // the slot that is being filled, or nil
	packedCount int                 // the number of its items whose copy has been enqueued
}

// A pendingPatch is a patch whose Data has not arrived yet.
type pendingPatch struct {
	engine.Patch
	tap *engine.Tap
}

// A packSource is one cycle of one band, and the buffer that holds it.
type packSource struct {
	band, cycle int
	buffer      opencl.Buffer
	extents     []extent // the cycle's extent table, or nil if the host has not read it
}

// newTapPipeline returns a pipeline that enqueues its kernels on compute.
func newTapPipeline(a *allocator, s *sweep, compute opencl.Queue) *tapPipeline {
	return &tapPipeline{
		pipeline: newPipeline[pendingPatch](a, compute, s.computeTapSlotSize()),
		sweep:    s,
		kernel:   a.newKernel("pack_pencils"),
	}
}

// enqueuePack copies the requested layers of source to staging buffers.
func (p *tapPipeline) enqueuePack(ctx context.Context, source packSource) error {
	p.source = source
	taps := p.sweep.request.Taps
	for i := range taps {
		if source.cycle < taps[i].First || source.cycle > taps[i].Last {
			continue
		}
		if err := p.addPatches(ctx, &taps[i]); err != nil {
			return err
		}
	}
	return p.launchPack()
}

// addPatches calls addPatch for each pencil of p.source that tap requests and that may have active cells.
func (p *tapPipeline) addPatches(ctx context.Context, tap *engine.Tap) error {
	s := p.sweep
	t := p.source.cycle
	symmetry := s.Domain.Symmetry
	rowCount := s.bandRowCount(p.source.band, t)
	if rowCount == 0 {
		return nil
	}
	patch := pendingPatch{
		Cycle:      t,
		Transposed: s.Domain.Transposed,
		ZeroHalo:   true,
		Stride:     rowCount,
		RowCount:   rowCount,
		tap:        tap,
	}
	layers := tap.Layers.Intersect(geometry.NewExtent(t+1, symmetry.SlabCount(t)))
	for column := range s.ColumnCount(t) {
		skewedX := (s.Strip.First + column) * geometry.ColumnCells
		patch.Origin = image.Pt(s.Domain.Unskew(t, skewedX, p.source.band*s.bandRows))
		for patch.W = layers.W0; patch.W < int(layers.WEnd); patch.W++ {
			zEnd := symmetry.ClipZ(int(layers.ZEnd), patch.W)
			if p.source.extents != nil {
				zEnd = min(zEnd, s.findZEnd(p.source.extents, t, column, patch.W))
			}
			for patch.Z0 = layers.Z0; patch.Z0 < zEnd; patch.Z0 = patch.ZEnd {
				patch.ZEnd = min(patch.Z0+maxPencilBricks, zEnd)
				if err := p.addPatch(ctx, &patch, column); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// addPatch gives patch a range of the current slot, after submitting that slot if it is full.
func (p *tapPipeline) addPatch(ctx context.Context, patch *pendingPatch, column int) (err error) {
	wordCount := (patch.ZEnd - patch.Z0) * patch.Stride
	if s := p.current; s != nil && (s.usedWords+wordCount > len(s.data) || len(s.items)*pencilWords == len(s.table)) {
		if err := p.submit(); err != nil {
			return err
		}
	}
	if p.current == nil {
		p.current, err = receiveSlot(ctx, p.free)
		if err != nil {
			return err
		}
		p.current.items = p.current.items[:0]
		p.current.usedWords = 0
		p.packedCount = 0
	}
	s := p.current
	firstLayer := p.sweep.Domain.Symmetry.CountLayersBelow(patch.Cycle, patch.W) + int64(patch.Z0)
	memory.Reinterpret[pencil](s.table)[len(s.items)] = pencil{
		hostColumn:    uint32(column),
		firstLayer:    uint32(firstLayer),
		layerCount:    uint32(patch.ZEnd - patch.Z0),
		stagingOffset: uint32(s.usedWords),
	}
	patch.Data = s.data[s.usedWords:][:wordCount]
	s.items = append(s.items, *patch)
	s.usedWords += wordCount
	return nil
}

// launchPack enqueues the copy of the items added since its last call, which are all of p.source.
func (p *tapPipeline) launchPack() error {
	s := p.current
	if s == nil || p.packedCount == len(s.items) {
		return nil
	}
	first := p.packedCount
	count := len(s.items) - p.packedCount
	p.packedCount = len(s.items)
	tableOffset, err := p.enqueueTableWrite(s, first*pencilWords, count*pencilWords)
	if err != nil {
		return err
	}
	parameters := packParameters{
		layout:      p.sweep.layout,
		tableOffset: tableOffset,
		rowCount:    uint32(s.items[first].RowCount),
	}
	return opencl.Launch(p.compute, p.kernel, newGrid(count*groupSize, 1), &parameters, s.buffer, p.source.buffer)
}

// submit downloads the current slot, if there is one.
func (p *tapPipeline) submit() error {
	if err := p.launchPack(); err != nil || p.current == nil {
		return err
	}
	s := p.current
	p.current = nil
	return p.download(s)
}

// drain returns when all patches so far have been delivered.
func (p *tapPipeline) drain(ctx context.Context) (err error) {
	if err := p.submit(); err != nil {
		return err
	}
	var slots [slotCount]*slot[pendingPatch]
	for i := range slots {
		slots[i], err = receiveSlot(ctx, p.free)
		if err != nil {
			return err
		}
	}
	for _, s := range slots {
		p.free <- s
	}
	return nil
}

// deliverPatches calls the taps for each downloaded slot, until p.filled is closed.
func (p *tapPipeline) deliverPatches(ctx context.Context) error {
	for {
		s, err := receiveReadySlot(ctx, p.filled)
		if s == nil || err != nil {
			return err
		}
		if err := p.sweep.workers.forEach(ctx, len(s.items), func(i int, _ *boundary.Codec) error {
			if patch := &s.items[i]; !patch.Empty() {
				return patch.tap.Receive(patch.Patch)
			}
			return nil
		}); err != nil {
			return err
		}
		p.free <- s
	}
}
