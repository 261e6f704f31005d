package cpu

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/memory"
)

// A stripSweep is the memory and the state of one sweep. It implements schedule.Executor.
type stripSweep struct {
	request   engine.SweepRequest
	config    config
	arena     memory.Arena
	offsets   arenaOffsets
	scheduler schedule.Scheduler

	workers       []worker
	buffers       []bandBuffer // band i uses buffer i % len(buffers)
	rowHalos      rowHaloStore
	extentIndexes []extentIndex  // the index of each cycle's extents
	counts        []atomic.Int64 // the population of each cycle
	nextToReport  int            // the first cycle that OnCount has not received
}

func (e *Engine) sweepWithConfig(ctx context.Context, request *engine.SweepRequest, c *config) (err error) {
	s, err := e.newStripSweep(request, c)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := s.close(); closeErr != nil {
			err = errors.Join(err, closeErr)
		}
	}()
	pool := schedule.PoolConfig{WorkerCount: c.workerCount, AsyncIO: c.HasBoundary()}
	return s.runCycles(ctx, 0, c.Domain.Cycles, pool)
}

// sweepPool holds closed sweeps, to reuse their slices. Allocating those would take a tenth of a small run.
var sweepPool = sync.Pool{New: func() any { return new(stripSweep) }}

// newStripSweep allocates a sweep of request, which must be closed.
func (e *Engine) newStripSweep(request *engine.SweepRequest, c *config) (s *stripSweep, err error) {
	s = sweepPool.Get().(*stripSweep)
	s.request = *request
	s.config = *c
	s.offsets = c.computeOffsets()
	s.nextToReport = request.FirstCountedCycle
	offsets := &s.offsets
	// A mapping has huge pages, and so fewer page faults than the heap, which matters most with several threads.
	// In a run of several strips, a heap arena would also stay resident as garbage during the next strip.
	const maxHeapWords = 64 << 10
	if (c.workerCount > 1 || c.HasBoundary()) && !c.isBox && offsets.end > maxHeapWords {
		s.arena, err = memory.Map(int(offsets.end))
	} else {
		s.arena, err = memory.Allocate(int(offsets.end), int(offsets.workers))
	}
	if err != nil {
		return nil, err
	}
	s.extentIndexes = resizeSlice(s.extentIndexes, c.Domain.Cycles+1)
	s.counts = resizeSlice(s.counts, c.Domain.Cycles+1)
	clear(s.counts)
	extentCount := 0
	for t := range s.extentIndexes {
		index := &s.extentIndexes[t]
		index.tiles = c.tiling.Grid(t, t)
		index.offset = extentCount
		index.columnCount = c.ColumnCount(t)
		extentCount += index.tiles.Size() * index.columnCount
	}
	extentTable := func(i int) []geometry.Extent {
		tableOffset := offsets.extents + int64(i)*offsets.extentTableWords
		tableWords := s.arena.Words[tableOffset:][:offsets.extentTableWords]
		return memory.Reinterpret[geometry.Extent](tableWords)[:extentCount]
	}
	s.workers = resizeSlice(s.workers, c.workerCount)
	s.buffers = resizeSlice(s.buffers, c.bufferCount())
	for i := range s.workers {
		offset := offsets.workers + int64(i)*offsets.workerWords
		w := &s.workers[i]
		w.sweep = s
		w.partialSumsOffset = int(offset)
		w.columnHaloOffset = int(offset + offsets.partialSumWords)
	}
	for i := range s.buffers {
		b := &s.buffers[i] // zeroed by close
		b.config = &s.config
		b.kernel = &e.kernel
		b.symmetry = c.Domain.Symmetry
		b.index = i
		b.words = s.arena.Words
		b.extents = extentTable(i)
		b.offset = int(offsets.buffers + int64(i)*offsets.bufferWords)
		b.columnWords = int(offsets.columnWords)
		b.stride = c.stride()
	}
	s.rowHalos = newRowHaloStore(&s.config, int(offsets.rowHalos), extentTable(len(s.buffers)))
	return s, nil
}

// resizeSlice returns a slice of length elements, which reuses the array of slice if its capacity allows.
func resizeSlice[T any](slice []T, length int) []T { return slices.Grow(slice[:0], length)[:length] }

// runCycles takes every band through firstCycle..lastCycle.
func (s *stripSweep) runCycles(ctx context.Context, firstCycle, lastCycle int, pool schedule.PoolConfig) error {
	return s.scheduler.Run(ctx, s.config.newTaskGraph(firstCycle, lastCycle), pool, s)
}

// close releases the arena and the segments of unfinished bands, and returns s to sweepPool.
func (s *stripSweep) close() error {
	defer sweepPool.Put(s)
	for i := range s.buffers {
		if out := s.buffers[i].out; out != nil {
			out.Abort()
		}
		if in := s.buffers[i].in; in != nil {
			in.Close()
		}
	}
	// A pooled sweep must not refer to the arena or to the caller's objects.
	clear(s.buffers)
	for i := range s.workers {
		s.workers[i].taps = nil
		s.workers[i].codec = nil
	}
	s.rowHalos = rowHaloStore{}
	s.request = engine.SweepRequest{}
	return s.arena.Free()
}

func (s *stripSweep) buffer(band int) *bandBuffer { return &s.buffers[band%len(s.buffers)] }

// BeginBand assigns band to its buffer, which is zero, and opens its segments.
func (s *stripSweep) BeginBand(ctx context.Context, band int) (firstCycle int, err error) {
	b := s.buffer(band)
	b.index = band
	b.firstCycle = s.config.bandFirstCycle(band)
	if s.request.In != nil {
		b.in, err = s.request.In.Open(ctx, band)
	}
	if s.request.Out != nil && err == nil {
		b.out, err = s.request.Out.Create(ctx, band)
	}
	return b.firstCycle, err
}

// RunTask computes task with the scratch space of workerIndex, and reports its progress.
func (s *stripSweep) RunTask(ctx context.Context, workerIndex int, task schedule.Task) error {
	if err := s.workers[workerIndex].runTask(ctx, s.buffer(task.Band), task); err != nil {
		return err
	}
	if s.request.OnProgress != nil {
		s.request.OnProgress(s.config.countTaskWords(task))
	}
	return nil
}

// EndBand commits the segment of band, and reports the counts of the cycles that have no rows in later bands.
func (s *stripSweep) EndBand(band int) (err error) {
	b := s.buffer(band)
	if b.in != nil {
		err = b.in.Close()
		b.in = nil
	}
	if b.out != nil && err == nil {
		err = b.out.Commit()
		b.out = nil
	}
	if s.request.OnCount == nil {
		return err
	}
	finalCycleCount := s.config.Domain.CountCyclesBeforeRow((band + 1) * s.config.bandRows)
	for err == nil && s.nextToReport < finalCycleCount {
		err = s.request.OnCount(s.nextToReport, s.counts[s.nextToReport].Load())
		s.nextToReport++
	}
	return err
}
