// Package schedule orders the tasks of a sweep. It knows the dependencies
// between bands, blocks and cycles, and does not access cells.
//
// A [Scheduler] is only the dependency tracking, so that a simulation can drive
// it in virtual time. [Scheduler.Run] drives it with goroutines.
package schedule

import (
	"math"
	"math/bits"
	"slices"

	"conwaycubes/bitgrid/internal/geometry"
)

// MaxBandsInFlight is the limit of TaskGraph.BandsInFlight: the scheduler's masks have one bit for each.
const MaxBandsInFlight = 64

// A TaskGraph is the tasks that take every block of every band through FirstCycle..LastCycle.
type TaskGraph struct {
	Tiling                geometry.Tiling
	FirstCycle, LastCycle int
	CyclesPerTask         int // the cycles in a full task; no task crosses a multiple of it
	ColumnGroupCount      int // the number of tasks for the same cycles of a block, at least 1
	BandCount             int
	BandsInFlight         int // the maximum number of open bands
}

// blockCycles returns the cycles of block in a band that begins at bandFirstCycle. If there are none, first > last.
func (g *TaskGraph) blockCycles(block geometry.Block, bandFirstCycle int) (first, last int) {
	first, last = g.Tiling.CycleRange(block)
	return max(first, bandFirstCycle, g.FirstCycle), min(last, g.LastCycle)
}

// taskLastCycle returns the last cycle of the first task in the cycles first..last.
func (g *TaskGraph) taskLastCycle(first, last int) int {
	return min(last, first-first%g.CyclesPerTask+g.CyclesPerTask-1)
}

// A Task is FirstCycle..LastCycle of one block of one band, for one group of columns.
type Task struct {
	Band                  int
	Block                 geometry.Block
	FirstCycle, LastCycle int
	ColumnGroup           int
}

// A Scheduler dispatches tasks in constant time, with no barrier between cycles or bands.
//
// A block runs the column groups of some cycles in order, and then its next cycles. A task is
// ready once its cycles and column group are complete in the block's predecessors, which read
// what it overwrites, and in the same block of the previous band, which writes its row halos.
// Completing a task can make only five others ready, so only those are checked and enqueued.
//
// Bands open and close in order. A Scheduler is not safe for concurrent use.
type Scheduler struct {
	graph               TaskGraph
	grid                geometry.BlockGrid
	bands               []bandState // band i is at index i % len(bands)
	firstBand, nextBand int         // the open bands are firstBand ≤ band < nextBand

	// Bit i is set if band firstBand+i has a ready task, and if it has a running task.
	readyMask, runningMask uint64
}

type bandState struct {
	blocks            []blockState // the state of each block, indexed by grid.Index
	head, tail        int32        // the queue of ready blocks, valid if the band's bit in readyMask is set
	pendingBlockCount int
	runningTaskCount  int
}

type blockState struct {
	nextCycle, lastCycle int32  // the remaining cycles; nextCycle is blockDone if there are none
	nextInQueue          int32  // the index of the following block in the queue
	nextGroup            uint16 // the first incomplete column group of the task at nextCycle
	claimed              bool   // the block is in the queue, or running
}

// blockDone is greater than any cycle, so a completed block satisfies every dependency.
const blockDone = math.MaxInt32

// Reset initializes s for graph, with no band open. It reuses s's allocations.
func (s *Scheduler) Reset(graph TaskGraph) {
	*s = Scheduler{
		graph: graph,
		grid:  graph.Tiling.Grid(graph.FirstCycle, graph.LastCycle),
		bands: slices.Grow(s.bands[:0], graph.BandsInFlight)[:graph.BandsInFlight],
	}
	for i, b := range s.bands {
		s.bands[i] = bandState{blocks: slices.Grow(b.blocks[:0], s.grid.Size())[:s.grid.Size()]}
	}
}

// Done reports whether every band has been closed.
func (s *Scheduler) Done() bool { return s.firstBand == s.graph.BandCount }

// NextBandToOpen returns the next band, and whether it exists and BandsInFlight allows opening it.
func (s *Scheduler) NextBandToOpen() (band int, ok bool) {
	return s.nextBand, s.nextBand < min(s.graph.BandCount, s.firstBand+s.graph.BandsInFlight)
}

// OpenBand opens the result of NextBandToOpen. It has no task before
// firstCycle, which must not be less than that of the previous band.
func (s *Scheduler) OpenBand(firstCycle int) {
	band := s.nextBand
	b := s.bandState(band)
	s.nextBand++
	for i := range b.blocks {
		b.blocks[i] = blockState{nextCycle: blockDone}
		if first, last := s.graph.blockCycles(s.grid.Block(i), firstCycle); first <= last {
			b.blocks[i] = blockState{nextCycle: int32(first), lastCycle: int32(last)}
			b.pendingBlockCount++
			s.enqueueIfReady(band, s.grid.Block(i))
		}
	}
}

// NextBandToClose returns the first open band, and whether it exists and all its tasks are complete.
func (s *Scheduler) NextBandToClose() (band int, ok bool) {
	return s.firstBand, s.firstBand < s.nextBand && s.bandState(s.firstBand).pendingBlockCount == 0
}

// CloseBand closes the result of NextBandToClose.
func (s *Scheduler) CloseBand() {
	s.firstBand++
	s.readyMask >>= 1
	s.runningMask >>= 1
}

// HasReadyTask reports whether DequeueTask would return a task.
func (s *Scheduler) HasReadyTask() bool { return s.readyMask != 0 }

// DequeueTask returns a ready task for a worker whose previous task was in previousBand.
//
// A cache line can take longer to come from another core than from memory. So it prefers
// previousBand, and then any other band, if no task is running there. Otherwise it
// takes the first band with a ready task, on which all later bands depend.
func (s *Scheduler) DequeueTask(previousBand int) (Task, bool) {
	candidates := s.readyMask &^ s.runningMask
	if previousBand >= s.firstBand && candidates&s.bandBit(previousBand) != 0 {
		candidates = s.bandBit(previousBand)
	} else if candidates == 0 {
		candidates = s.readyMask
	}
	if candidates == 0 {
		return Task{}, false
	}
	band := s.firstBand + bits.TrailingZeros64(candidates)
	b := s.bandState(band)
	index := b.head
	b.head = b.blocks[index].nextInQueue
	if index == b.tail {
		s.readyMask &^= s.bandBit(band)
	}
	b.runningTaskCount++
	s.runningMask |= s.bandBit(band)
	return s.nextTask(band, s.grid.Block(int(index)), &b.blocks[index]), true
}

// CompleteTask records task as complete. If the next task of its block is ready, it
// returns that for the same worker, whose cache holds the block.
func (s *Scheduler) CompleteTask(task Task) (next Task, ok bool) {
	b := s.bandState(task.Band)
	state := s.findBlock(task.Band, task.Block)
	state.nextGroup++
	if int(state.nextGroup) == s.graph.ColumnGroupCount {
		state.nextCycle = int32(task.LastCycle + 1)
		state.nextGroup = 0
	}
	if state.nextCycle > state.lastCycle {
		state.nextCycle = blockDone
		b.pendingBlockCount--
	}
	for _, successor := range task.Block.Successors() {
		s.enqueueIfReady(task.Band, successor)
	}
	s.enqueueIfReady(task.Band+1, task.Block)
	next = s.nextTask(task.Band, task.Block, state)
	if state.nextCycle != blockDone && s.isReady(next) {
		return next, true
	}
	state.claimed = false
	b.runningTaskCount--
	if b.runningTaskCount == 0 {
		s.runningMask &^= s.bandBit(task.Band)
	}
	return task, false
}

// enqueueIfReady appends block to the queue of band, if its next task is ready and unclaimed.
func (s *Scheduler) enqueueIfReady(band int, block geometry.Block) {
	state := s.findBlock(band, block)
	if state == nil || state.claimed || state.nextCycle == blockDone || !s.isReady(s.nextTask(band, block, state)) {
		return
	}
	b := s.bandState(band)
	index, _ := s.grid.Index(block)
	if s.readyMask&s.bandBit(band) == 0 {
		b.head = int32(index)
	} else {
		b.blocks[b.tail].nextInQueue = int32(index)
	}
	b.tail = int32(index)
	state.claimed = true
	s.readyMask |= s.bandBit(band)
}

func (s *Scheduler) nextTask(band int, block geometry.Block, state *blockState) Task {
	return Task{
		Band:        band,
		Block:       block,
		FirstCycle:  int(state.nextCycle),
		LastCycle:   s.graph.taskLastCycle(int(state.nextCycle), int(state.lastCycle)),
		ColumnGroup: int(state.nextGroup),
	}
}

func (s *Scheduler) isReady(task Task) bool {
	isPending := func(dependency *blockState) bool {
		if dependency == nil || int(dependency.nextCycle) > task.LastCycle {
			return false
		}
		if int(dependency.nextGroup) <= task.ColumnGroup {
			return true
		}
		// The column group is complete, but possibly only for the cycles of an earlier task.
		return int(dependency.nextCycle)/s.graph.CyclesPerTask < task.LastCycle/s.graph.CyclesPerTask
	}
	for _, predecessor := range task.Block.Predecessors() {
		if isPending(s.findBlock(task.Band, predecessor)) {
			return false
		}
	}
	return !isPending(s.findBlock(task.Band-1, task.Block))
}

// findBlock returns nil unless band is open and block is in the grid.
func (s *Scheduler) findBlock(band int, block geometry.Block) *blockState {
	index, ok := s.grid.Index(block)
	if !ok || band < s.firstBand || band >= s.nextBand {
		return nil
	}
	return &s.bandState(band).blocks[index]
}

func (s *Scheduler) bandState(band int) *bandState { return &s.bands[band%len(s.bands)] }
func (s *Scheduler) bandBit(band int) uint64       { return 1 << (band - s.firstBand) }
