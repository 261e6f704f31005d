package gpu

import (
	"cmp"
	"math"

	"conwaycubes/bitgrid/internal/opencl"
)

// An allocator creates the objects of one sweep. After its first error it creates none.
type allocator struct {
	scope   *opencl.Scope
	program *opencl.Program
	err     error
}

func allocate[T any](a *allocator, create func() (T, error)) (object T) {
	if a.err == nil {
		object, a.err = create()
	}
	return object
}

func (a *allocator) newQueue() opencl.Queue { return allocate(a, a.scope.NewQueue) }

func (a *allocator) newKernel(name string) opencl.Kernel {
	return allocate(a, func() (opencl.Kernel, error) { return a.scope.NewKernel(a.program, name) })
}

func (a *allocator) newHostWords(queue opencl.Queue, wordCount float64) []uint64 {
	return allocate(a, func() ([]uint64, error) { return a.scope.NewHostWords(queue, int64(wordCount)) })
}

func (a *allocator) newBuffer(wordCount float64) opencl.Buffer {
	return allocate(a, func() (opencl.Buffer, error) { return a.scope.NewBuffer(int64(wordCount)) })
}

// newFilledBuffer also makes a driver that allocates lazily do so now, so that a
// lack of memory is reported before any work.
func (a *allocator) newFilledBuffer(f *filler, wordCount float64, value uint64) opencl.Buffer {
	buffer := a.newBuffer(wordCount)
	return allocate(a, func() (opencl.Buffer, error) { return buffer, f.enqueueFill(buffer, wordCount, value) })
}

// A filler initializes buffers.
type filler struct {
	queue          opencl.Queue
	kernel         opencl.Kernel
	maxLaunchWords int64
}

// enqueueFill sets the first wordCount words of buffer to value.
func (f *filler) enqueueFill(buffer opencl.Buffer, wordCount float64, value uint64) error {
	const wordsPerItem = 16
	for offset := int64(0); offset < int64(wordCount); offset += f.maxLaunchWords {
		launchWords := min(int64(wordCount)-offset, f.maxLaunchWords)
		parameters := fillParameters{offset: uint64(offset), wordCount: uint64(launchWords), value: value}
		grid := newGrid(int(launchWords/wordsPerItem)+1, 1)
		if err := opencl.Launch(f.queue, f.kernel, grid, &parameters, buffer); err != nil {
			return err
		}
	}
	return nil
}

// initialCounter is the value that every counter begins with. Its low half overflows on the
// first increment, so that the self-check takes the carry that otherwise only long runs would.
const initialCounter = math.MaxUint32

// deviceBuffers are the cells, extents and counts of a sweep.
type deviceBuffers struct {
	layout   bandLayout
	bands    [2]opencl.Buffer // the cells, indexed by the parity of the cycle
	extents  [2]opencl.Buffer // the extent tables, indexed by the parity of the band
	counters opencl.Buffer
	cycles   []cycleBuffers
}

// cycleBuffers locates the row halo and the extent table of one cycle.
type cycleBuffers struct {
	state   cycleState
	rowHalo opencl.Buffer // a placeholder if the cycle has none
}

func newDeviceBuffers(a *allocator, f *filler, c *config) deviceBuffers {
	b := deviceBuffers{
		layout: bandLayout{
			bandRows:     uint32(c.bandRows),
			groupRows:    uint32(c.groupRows()),
			groupCount:   uint32(c.groupCount()),
			columnCount:  uint32(c.maxDeviceColumnCount()),
			columnLayers: uint32(c.layerCount()),
			cellEnd:      uint32(c.cellEnd()),
		},
		counters: a.newFilledBuffer(f, c.counterWordCount(), initialCounter),
		cycles:   make([]cycleBuffers, c.Domain.Cycles+1),
	}
	for parity := range 2 {
		b.bands[parity] = a.newBuffer(c.bandWordCount())
		b.extents[parity] = a.newFilledBuffer(f, c.extentWordCount(), 0)
	}
	b.layOutExtents(c)
	b.allocateRowHalos(a, f, c)
	return b
}

func (b *deviceBuffers) layOutExtents(c *config) {
	symmetry := c.Domain.Symmetry
	tileSlabs := c.tileSlabs
	offset := uint32(0)
	for t := range b.cycles {
		wSkew := t
		if symmetry.Is3D {
			wSkew = 0
		}
		firstTile := wSkew / tileSlabs
		lastTile := (wSkew + symmetry.SlabCount(t) - 1) / tileSlabs
		table := extentTable{
			offset:    offset,
			firstTile: int32(firstTile),
			tileCount: int32(lastTile - firstTile + 1),
			wSkew:     int32(wSkew),
		}
		b.cycles[t].state = cycleState{
			extents:    table,
			hasHalo:    boolToUint(c.hasRowHalo(t)),
			layerCount: uint32(symmetry.LayerCount(t)),
			cycle:      int32(t),
		}
		offset += uint32(table.tileCount) * b.layout.groupCount * b.layout.columnCount
	}
}

// allocateRowHalos packs consecutive cycles into buffers that are at most the device's largest allocation.
func (b *deviceBuffers) allocateRowHalos(a *allocator, f *filler, c *config) {
	maxWords := c.device.MaxAllocationBytes / wordBytes
	for first, end := 0, 0; first < len(b.cycles); first = end {
		var wordCount uint64
		for ; end < len(b.cycles) && wordCount+uint64(c.rowHaloWordCount(end)) <= maxWords; end++ {
			b.cycles[end].state.haloOffset = wordCount
			wordCount += uint64(c.rowHaloWordCount(end))
		}
		var buffer opencl.Buffer
		if wordCount > 0 {
			buffer = a.newFilledBuffer(f, float64(wordCount), 0)
		}
		for t := first; t < end; t++ {
			b.cycles[t].rowHalo = cmp.Or(buffer, b.counters)
		}
	}
}
