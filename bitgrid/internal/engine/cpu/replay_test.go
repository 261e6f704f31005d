package cpu

import (
	"container/heap"
	"fmt"
	"slices"
	"testing"
	"time"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu/schedule"
	"conwaycubes/bitgrid/internal/partition"
	"conwaycubes/kernel"
)

// This file is a discrete-event simulation of the real scheduler with the real tuning. It computes no cells.

const (
	coreCellsPerSecond  = 120e9
	lockTransferSeconds = 200e-9 // time for the lock's cache line to reach another core
	wakeSeconds         = 20e-6  // time for a blocked worker to run again
	linkBytesPerSecond  = 12.5e9 // 100 Gbit/s
	linkLatencySeconds  = 5e-3   // time for both ranks to poll a segment's transfer
	copyBytesPerSecond  = 5e9    // rate at which a worker copies and checksums a record
)

// An eventQueue is a heap of events by virtual time.
type eventQueue struct {
	now    float64
	events []event
}

type event struct {
	time float64
	run  func()
}

func (q *eventQueue) Len() int           { return len(q.events) }
func (q *eventQueue) Less(i, j int) bool { return q.events[i].time < q.events[j].time }
func (q *eventQueue) Swap(i, j int)      { q.events[i], q.events[j] = q.events[j], q.events[i] }
func (q *eventQueue) Push(e any)         { q.events = append(q.events, e.(event)) }

func (q *eventQueue) Pop() any {
	last := q.events[len(q.events)-1]
	q.events = q.events[:len(q.events)-1]
	return last
}

func (q *eventQueue) addEvent(time float64, run func()) { heap.Push(q, event{time, run}) }

// A simulatedRank is the scheduler and the workers of one strip.
type simulatedRank struct {
	*eventQueue
	config       *config
	scheduler    schedule.Scheduler
	relativeCost float64 // cost of a word of this strip, relative to the mean of all strips
	left, right  *simulatedRank
	idleWorkers  []int   // the band of each idle worker's previous task
	unlockTime   float64 // the time at which the scheduler's lock is next free

	// A segment's buffer is freed on the left when it has been received, and on the right when its band has ended.
	endedBandCount, receivedBandCount int
	isReceiving                       bool
}

// runLocked calls f, holds the simulated lock for its real duration, and returns the time of the unlock.
func (r *simulatedRank) runLocked(f func()) float64 {
	const maxDuration = 50 * time.Microsecond // a longer call means that the benchmark was preempted
	startTime := time.Now()
	f()
	r.unlockTime = max(r.unlockTime, r.now) + min(time.Since(startTime), maxDuration).Seconds() + lockTransferSeconds
	return r.unlockTime
}

// estimateTaskSeconds returns the time for the cells of task, and
// for the halo of one layer on each side that it also reads.
func (r *simulatedRank) estimateTaskSeconds(task schedule.Task) (seconds float64) {
	c := r.config
	for t := task.FirstCycle; t <= task.LastCycle; t++ {
		tile := c.tiling.Tile(task.Block, t)
		rowCount := float64(c.bandRowCount(task.Band, t))
		haloLayerCount := 2*tile.SlabCount() + 2*(int(tile.ZEnd)-tile.Z0) + 4
		layerCount := countLayersInTile(c.Domain.Symmetry, tile) + haloLayerCount
		brickCount := float64(layerCount * c.taskColumnCount(task, t))
		seconds += r.relativeCost * brickCount * rowCount * kernel.WordCells / coreCellsPerSecond
		for _, kind := range []engine.BoundaryKind{c.In, c.Out} {
			if kind == engine.MessageBoundary {
				seconds += 8 * float64(tile.SlabCount()) * rowCount / copyBytesPerSecond
			}
		}
	}
	return seconds
}

func (r *simulatedRank) startTask(task schedule.Task, startTime float64) {
	r.addEvent(startTime+r.estimateTaskSeconds(task), func() {
		var hasNext bool
		unlockTime := r.runLocked(func() { task, hasNext = r.scheduler.CompleteTask(task) })
		r.advanceBands()
		if hasNext {
			r.startTask(task, unlockTime)
		} else if !r.dequeueTask(task.Band, 0) {
			r.idleWorkers = append(r.idleWorkers, task.Band)
		}
		r.wakeWorkers()
	})
}

func (r *simulatedRank) dequeueTask(previousBand int, delaySeconds float64) (found bool) {
	var task schedule.Task
	unlockTime := r.runLocked(func() { task, found = r.scheduler.DequeueTask(previousBand) })
	if found {
		r.startTask(task, unlockTime+delaySeconds)
	}
	return found
}

func (r *simulatedRank) wakeWorkers() {
	for len(r.idleWorkers) > 0 && r.scheduler.HasReadyTask() {
		r.dequeueTask(r.idleWorkers[0], wakeSeconds)
		r.idleWorkers = r.idleWorkers[1:]
	}
}

func (r *simulatedRank) bufferCount() int { return r.config.SegmentsInFlight(r.config.bandsInFlight) }

func (r *simulatedRank) advanceBands() {
	for _, ok := r.scheduler.NextBandToClose(); ok; _, ok = r.scheduler.NextBandToClose() {
		r.runLocked(r.scheduler.CloseBand)
		r.endedBandCount++
		r.receiveSegment()
		if r.right != nil {
			r.right.receiveSegment()
		}
	}
	for band, ok := r.scheduler.NextBandToOpen(); ok; band, ok = r.scheduler.NextBandToOpen() {
		lacksInput := r.left != nil && band >= r.receivedBandCount
		lacksOutputBuffer := r.right != nil && band >= r.right.receivedBandCount+r.bufferCount()
		if lacksInput || lacksOutputBuffer {
			return
		}
		r.runLocked(func() { r.scheduler.OpenBand(r.config.bandFirstCycle(band)) })
	}
}

// receiveSegment starts the transfer of the next segment from r.left, if it is complete and r has a free buffer.
func (r *simulatedRank) receiveSegment() {
	c := r.config
	if r.left == nil || r.isReceiving {
		return
	}
	lacksSegment := r.receivedBandCount == r.left.endedBandCount
	lacksBuffer := r.receivedBandCount == r.endedBandCount+r.bufferCount()
	if lacksSegment || lacksBuffer {
		return
	}
	r.isReceiving = true
	bytes := 8 * c.tiling.MaxPencilCount(c.bandFirstCycle(r.receivedBandCount), c.Domain.Cycles) * float64(c.bandRows)
	r.addEvent(r.now+linkLatencySeconds+bytes/linkBytesPerSecond, func() {
		r.isReceiving = false
		r.receivedBandCount++
		r.receiveSegment()
		for _, endpoint := range []*simulatedRank{r.left, r} {
			endpoint.advanceBands()
			endpoint.wakeWorkers()
		}
	})
}

// simulateRound returns the virtual seconds of a round that has one config for each rank.
func simulateRound(configs ...config) float64 {
	queue := new(eventQueue)
	ranks := make([]simulatedRank, len(configs))
	domain := configs[0].Domain
	// The sweep skips most in the outer columns, as the partitioner assumes.
	work := costmodel.NewCumulativeWork(&domain)
	runWords := (&engine.StripSpec{Domain: domain, Strip: domain.FullStrip()}).TotalWords()
	for i := range ranks {
		c := &configs[i]
		ranks[i] = simulatedRank{
			eventQueue:   queue,
			config:       c,
			idleWorkers:  make([]int, c.workerCount),
			relativeCost: work.Fraction(c.Strip) * runWords / c.TotalWords(),
		}
		ranks[i].scheduler.Reset(c.newTaskGraph(0, domain.Cycles))
		if i > 0 {
			ranks[i].left = &ranks[i-1]
			ranks[i-1].right = &ranks[i]
		}
	}
	ranks[0].advanceBands()
	ranks[0].wakeWorkers()
	for queue.Len() > 0 {
		next := heap.Pop(queue).(event)
		queue.now = next.time
		next.run()
	}
	if slices.ContainsFunc(ranks, func(r simulatedRank) bool { return !r.scheduler.Done() }) {
		panic("deadlock: the event queue is empty before all bands are closed")
	}
	return queue.now
}

func simulateUnlimited(spec engine.StripSpec, workerCount int) float64 {
	return simulateRound(modelEngine.newConfig(spec, workerCount, engine.Unlimited))
}

// BenchmarkSchedule reports the simulated speedup over one worker, with 64 GiB.
func BenchmarkSchedule(b *testing.B) {
	for _, n := range []int{200, 400, 750} {
		spec := newFullSpec(3, 3, false, n)
		serialSeconds := simulateUnlimited(spec, 1)
		for _, workerCount := range []int{2, 16, 64, 128} {
			b.Run(fmt.Sprintf("n=%d/workers=%d", n, workerCount), func(b *testing.B) {
				c := modelEngine.newConfig(spec, workerCount, 62<<30)
				seconds := 0.0
				for b.Loop() {
					seconds = simulateRound(c)
				}
				b.ReportMetric(serialSeconds/seconds, "speedup")
				b.ReportMetric(float64(c.tiling.TileSlabs), "slabs")
				b.ReportMetric(float64(c.bandsInFlight), "buffers")
				b.ReportMetric(float64(c.hostBytes())/(1<<30), "GiB")
				// A task reads and writes each brick of its tile once, and each row halo once for each cycle.
				wordsPerBrick := 2 * (float64(c.stride())/defaultCyclesPerTask + kernel.Margin)
				b.ReportMetric(8*wordsPerBrick/float64(c.bandRows*kernel.WordCells), "B/update")
			})
		}
	}
}

// BenchmarkShortRuns is BenchmarkSchedule for large starts and few cycles.
func BenchmarkShortRuns(b *testing.B) {
	for _, c := range []struct{ width, height, n int }{{4096, 4096, 6}, {1000, 700, 30}} {
		spec := newFullSpec(c.width, c.height, false, c.n)
		for _, workerCount := range []int{2, 8, 16} {
			b.Run(fmt.Sprintf("start=%dx%d/n=%d/workers=%d", c.width, c.height, c.n, workerCount), func(b *testing.B) {
				var speedup float64
				for b.Loop() {
					speedup = simulateUnlimited(spec, 1) / simulateUnlimited(spec, workerCount)
				}
				b.ReportMetric(speedup, "speedup")
			})
		}
	}
}

// BenchmarkCluster reports the simulated parallel efficiency of hosts with 64 cores and 256 GiB each. It takes minutes.
func BenchmarkCluster(b *testing.B) {
	const (
		n         = 2000
		coreCount = 64
	)
	spec := newFullSpec(3, 3, false, n)
	serialSeconds := simulateUnlimited(spec, 1)
	rank := partition.Rank{
		Limits:     engine.Limits{HostBytes: 248 << 30, ThreadCount: coreCount},
		Throughput: coreCount * coreCellsPerSecond,
	}
	for _, hostCount := range []int{8, 16} {
		b.Run(fmt.Sprintf("n=%d/hosts=%d", n, hostCount), func(b *testing.B) {
			p := partition.Partitioner{
				Engine: modelEngine,
				Domain: spec.Domain,
				Sizes:  modelEngine.ChooseSizes(spec.Domain, boundary.Sizes{}, rank.Limits),
				Ranks:  slices.Repeat([]partition.Rank{rank}, hostCount),
			}
			var configs []config
			for _, strip := range p.Partition()[0] {
				configs = append(configs, modelEngine.newConfig(strip, coreCount, rank.Limits.HostBytes))
			}
			var seconds float64
			for b.Loop() {
				seconds = simulateRound(configs...)
			}
			b.ReportMetric(100*serialSeconds/seconds/float64(hostCount*coreCount), "%efficiency")
			b.ReportMetric(seconds, "simulated-s")
		})
	}
}
