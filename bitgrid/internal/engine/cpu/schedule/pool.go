package schedule

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/workgroup"
)

// An Executor runs the tasks of a TaskGraph. No method is called with the
// scheduler's lock held, so any of them may block or call user code.
type Executor interface {
	// BeginBand precedes the tasks of band, and returns its first cycle. Calls are sequential, in band order.
	BeginBand(ctx context.Context, band int) (firstCycle int, err error)
	// RunTask runs task. Concurrent calls have different values of workerIndex.
	RunTask(ctx context.Context, workerIndex int, task Task) error
	// EndBand follows the tasks of band. Calls are sequential, in band order.
	EndBand(band int) error
}

// A PoolConfig is the goroutines of a [Scheduler.Run].
type PoolConfig struct {
	WorkerCount int

	// AsyncIO adds two I/O workers for BeginBand and EndBand, which may then block on a
	// disk or a network. Otherwise the workers call those methods between tasks.
	AsyncIO bool
}

// Run executes all tasks of graph, and returns the first error. The calling goroutine is worker 0. If a method of
// executor panics or calls runtime.Goexit, the calling goroutine does the same, after all the others have stopped.
func (s *Scheduler) Run(ctx context.Context, graph TaskGraph, config PoolConfig, executor Executor) error {
	if config.WorkerCount == 1 && !config.AsyncIO {
		return runSerial(ctx, &graph, executor)
	}
	s.Reset(graph)
	p := &workerPool{scheduler: s, executor: executor, asyncIO: config.AsyncIO}
	p.taskReady.L = &p.mutex
	p.bandReady.L = &p.mutex
	p.runWorkers(ctx, config.WorkerCount)
	return p.err
}

// runSerial needs no dependency tracking, because a grid's index order is a topological order of its blocks.
func runSerial(ctx context.Context, graph *TaskGraph, executor Executor) error {
	grid := graph.Tiling.Grid(graph.FirstCycle, graph.LastCycle)
	for band := range graph.BandCount {
		firstCycle, err := executor.BeginBand(ctx, band)
		for i := 0; i < grid.Size() && err == nil; i++ {
			err = runBlock(ctx, graph, executor, band, grid.Block(i), firstCycle)
		}
		if err == nil {
			err = executor.EndBand(band)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func runBlock(
	ctx context.Context, graph *TaskGraph, executor Executor, band int, block geometry.Block, bandFirstCycle int,
) error {
	first, last := graph.blockCycles(block, bandFirstCycle)
	for first <= last {
		task := Task{
			Band:       band,
			Block:      block,
			FirstCycle: first,
			LastCycle:  graph.taskLastCycle(first, last),
		}
		for task.ColumnGroup = range graph.ColumnGroupCount {
			if err := executor.RunTask(ctx, 0, task); err != nil {
				return err
			}
		}
		first = task.LastCycle + 1
	}
	return nil
}

// A workerPool is the goroutines that share one Scheduler.
type workerPool struct {
	executor  Executor
	asyncIO   bool
	group     *workgroup.Group
	wakeCount atomic.Uint32 // incremented whenever a worker is woken

	mutex                  sync.Mutex // guards the fields below
	taskReady, bandReady   sync.Cond  // the conditions that workers and I/O workers wait on, respectively
	scheduler              *Scheduler
	inBeginBand, inEndBand bool // a call of that method is in progress
	spinning               bool // a worker is spinning in waitForTask
	stopped                bool // fail must not read scheduler any more, because its owner may reuse it
	err                    error
}

// ioWorkerIndex is the worker index of both I/O workers.
const ioWorkerIndex = -1

func (p *workerPool) runWorkers(ctx context.Context, workerCount int) {
	p.group, ctx = workgroup.New(ctx)
	defer p.group.Wait()               // its error is p.err
	defer p.stop(workgroup.ErrAborted) // has an effect only if this goroutine panics or exits
	unregisterStop := context.AfterFunc(ctx, func() { p.stop(ctx.Err()) })
	defer unregisterStop()
	startWorker := func(workerIndex int) {
		p.group.Go(func() error {
			p.runWorkerLoop(ctx, workerIndex)
			return nil
		})
	}
	for workerIndex := 1; workerIndex < workerCount; workerIndex++ {
		startWorker(workerIndex)
	}
	if p.asyncIO {
		startWorker(ioWorkerIndex)
		startWorker(ioWorkerIndex)
	}
	p.runWorkerLoop(ctx, 0)
}

func (p *workerPool) runWorkerLoop(ctx context.Context, workerIndex int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var task Task
	var hasTask bool
	for p.err == nil && !p.scheduler.Done() {
		isIOWorker := workerIndex == ioWorkerIndex
		if !hasTask && (isIOWorker || !p.asyncIO) && p.advanceBands(ctx) {
			continue
		}
		if isIOWorker {
			p.bandReady.Wait()
			continue
		}
		if !hasTask {
			next, ok := p.scheduler.DequeueTask(task.Band)
			if !ok {
				p.waitForTask()
				continue
			}
			task = next
		}
		if p.callUnlocked(func() error { return p.executor.RunTask(ctx, workerIndex, task) }) {
			task, hasTask = p.scheduler.CompleteTask(task)
			p.wakeIOWorker()
		}
	}
	p.wakeAll()
}

// waitForTask returns when a task may be ready. Waking a thread can take longer than a
// short task, so at most one worker spins for up to spinTimeout before it blocks.
func (p *workerPool) waitForTask() {
	const spinTimeout = time.Millisecond
	wakeCount := p.wakeCount.Load()
	if !p.spinning {
		p.spinning = true
		p.mutex.Unlock()
		// The clock of testing/synctest does not advance during a spin,
		// so the iterations are bounded too. Each takes over 1 ns.
		startTime := time.Now()
		maxIterations := spinTimeout.Nanoseconds()
		for maxIterations > 0 && p.wakeCount.Load() == wakeCount && time.Since(startTime) < spinTimeout {
			maxIterations--
		}
		p.mutex.Lock()
		p.spinning = false
	}
	if p.wakeCount.Load() == wakeCount {
		p.taskReady.Wait()
	}
}

// advanceBands ends or begins one band if the scheduler allows it, and reports whether it did.
func (p *workerPool) advanceBands(ctx context.Context) bool {
	if band, ok := p.scheduler.NextBandToClose(); ok && !p.inEndBand {
		p.inEndBand = true
		if p.callUnlocked(func() error { return p.executor.EndBand(band) }) {
			p.inEndBand = false
			p.scheduler.CloseBand()
		}
		return true
	}
	band, ok := p.scheduler.NextBandToOpen()
	if !ok || p.inBeginBand {
		return false
	}
	p.inBeginBand = true
	var firstCycle int
	beginBand := func() (err error) {
		firstCycle, err = p.executor.BeginBand(ctx, band)
		return err
	}
	if p.callUnlocked(beginBand) {
		p.inBeginBand = false
		p.scheduler.OpenBand(firstCycle)
		p.wakeWorker()
	}
	return true
}

// callUnlocked calls f with p.mutex released, and reports whether f returned nil.
func (p *workerPool) callUnlocked(f func() error) (ok bool) {
	var err error
	p.wakeWorker()
	p.wakeIOWorker()
	p.mutex.Unlock()
	defer func() {
		p.mutex.Lock()
		if err != nil {
			p.fail(err)
		}
	}()
	err = f()
	return err == nil
}

// wakeWorker wakes one worker if a task is ready. That worker wakes the next, if more are.
func (p *workerPool) wakeWorker() {
	if !p.scheduler.HasReadyTask() {
		return
	}
	p.wakeCount.Add(1)
	if !p.spinning {
		p.taskReady.Signal()
	}
}

func (p *workerPool) wakeIOWorker() {
	if !p.asyncIO {
		return
	}
	_, canClose := p.scheduler.NextBandToClose()
	_, canOpen := p.scheduler.NextBandToOpen()
	if canClose && !p.inEndBand || canOpen && !p.inBeginBand {
		p.bandReady.Signal()
	}
}

func (p *workerPool) wakeAll() {
	p.wakeCount.Add(1)
	p.taskReady.Broadcast()
	p.bandReady.Broadcast()
}

// stop is fail for a caller that does not hold p.mutex.
func (p *workerPool) stop(err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.fail(err)
}

// fail makes all workers return, and Run return err. It has no
// effect after an earlier failure, or once all bands are closed.
func (p *workerPool) fail(err error) {
	if p.stopped {
		return
	}
	p.stopped = true
	if p.scheduler.Done() {
		return
	}
	p.err = err
	p.group.Fail(err)
	p.wakeAll()
}
