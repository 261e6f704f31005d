package gpu

import (
	"cmp"
	"context"
	"slices"
	"time"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/internal/workgroup"
)

// A sweep is one call of SweepStrip. The calling goroutine enqueues all kernels on
// the compute queue. Each transfer pipeline has a goroutine and a queue of its own.
type sweep struct {
	*config
	deviceBuffers
	request *engine.SweepRequest

	compute                opencl.Queue
	throttle               throttle
	filler                 filler
	stepKernel, loadKernel opencl.Kernel

	startBuffer              opencl.Buffer
	startWords, counterWords []uint64 // pinned host memory for startBuffer and counters
	nextCountedCycle         int

	workers     *workerPool
	taps        *tapPipeline       // nil unless a tap requests a cycle before the last
	lastCycle   *lastCyclePipeline // nil unless a tap requests the last cycle
	boundaryIn  *recordPipeline    // nil without a strip on the left
	boundaryOut *recordPipeline    // nil without a strip on the right
}

// runSweep computes request in configuration c, and closes scope. It returns the time that the bands took.
func runSweep(
	ctx context.Context, scope *opencl.Scope, program *opencl.Program, c *config, request *engine.SweepRequest,
) (_ time.Duration, err error) {
	defer func() { err = cmp.Or(err, scope.Close()) }()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	a := &allocator{scope: scope, program: program}
	s := &sweep{config: c, request: request, compute: a.newQueue(), nextCountedCycle: request.FirstCountedCycle}
	s.throttle = throttle{queue: s.compute, maxBatchWords: c.maxLaunchWords, onProgress: request.OnProgress}
	s.stepKernel = a.newKernel("step_band")
	s.loadKernel = a.newKernel("load_start")
	s.startBuffer = a.newBuffer(c.startWordCount())
	s.startWords = a.newHostWords(s.compute, c.startWordCount())
	s.counterWords = a.newHostWords(s.compute, c.counterWordCount())
	s.filler = filler{s.compute, a.newKernel("fill_words"), c.maxLaunchWords}
	s.deviceBuffers = newDeviceBuffers(a, &s.filler, c)
	if s.hasTapInCycles(0, c.Domain.Cycles-1) {
		s.taps = newTapPipeline(a, s, s.compute)
	}
	if s.hasTapInCycles(c.Domain.Cycles, c.Domain.Cycles) {
		s.lastCycle = newLastCyclePipeline(a, s)
	}
	if request.In != nil {
		s.boundaryIn = newRecordPipeline(a, s, request.In, c.In, "scatter_boundary")
	}
	if request.Out != nil {
		s.boundaryOut = newRecordPipeline(a, s, request.Out, c.Out, "gather_boundary")
	}
	if a.err != nil {
		return 0, a.err
	}
	startTime := time.Now()
	err = s.run(ctx)
	return time.Since(startTime), err
}

// hasTapInCycles reports whether a tap requests any of the cycles first..last.
func (s *sweep) hasTapInCycles(first, last int) bool {
	return slices.ContainsFunc(s.request.Taps, func(tap engine.Tap) bool {
		return max(first, tap.First) <= min(last, tap.Last)
	})
}

// listTapPipelines returns the pipelines that deliver patches.
func (s *sweep) listTapPipelines() (pipelines []*tapPipeline) {
	if s.taps != nil {
		pipelines = append(pipelines, s.taps)
	}
	if s.lastCycle != nil {
		pipelines = append(pipelines, s.lastCycle.tapPipeline)
	}
	return pipelines
}

// run starts the pipelines and sweeps all bands. It returns the first error of any goroutine.
func (s *sweep) run(parent context.Context) (err error) {
	group, ctx := workgroup.New(parent)
	// The goroutines must end before their memory is released, even if a callback panics in this one.
	sweepErr := workgroup.ErrAborted
	defer func() {
		group.Fail(sweepErr)
		err = group.Wait()
	}()
	s.workers = newWorkerPool(group, s.threadCount)
	for _, pipeline := range s.listTapPipelines() {
		group.Go(func() error { return pipeline.deliverPatches(ctx) })
	}
	if s.boundaryIn != nil {
		group.Go(func() error { return s.boundaryIn.readSegments(ctx) })
	}
	if s.boundaryOut != nil {
		group.Go(func() error { return s.boundaryOut.writeSegments(ctx) })
	}
	sweepErr = s.sweepBands(ctx)
	return sweepErr
}

func (s *sweep) sweepBands(ctx context.Context) error {
	for band := range s.bandCount() {
		if err := s.sweepBand(ctx, band); err != nil {
			return err
		}
	}
	// After an error, the pipelines end with ctx instead.
	for _, pipeline := range s.listTapPipelines() {
		close(pipeline.filled)
	}
	return nil
}

// sweepBand takes band through all cycles, and returns when the device has finished them.
func (s *sweep) sweepBand(ctx context.Context, band int) error {
	for _, buffer := range s.bands {
		if err := s.filler.enqueueFill(buffer, s.bandWordCount(), 0); err != nil {
			return err
		}
	}
	if err := s.filler.enqueueFill(s.extents[band%2], s.extentWordCount(), 0); err != nil {
		return err
	}
	for t := s.firstCycle(band); t <= s.Domain.Cycles; t++ {
		if err := s.enqueueCycle(ctx, band, t); err != nil {
			return err
		}
	}
	return s.finishBand(ctx, band)
}

func (s *sweep) enqueueCycle(ctx context.Context, band, t int) (err error) {
	if t == 0 {
		err = s.enqueueLoad(band)
	} else {
		err = s.enqueueStep(ctx, band, t)
	}
	if err == nil && s.boundaryIn != nil {
		err = s.boundaryIn.enqueueScatter(ctx, band, t)
	}
	if err == nil && s.boundaryOut != nil {
		err = s.boundaryOut.enqueueGather(ctx, band, t)
	}
	if err == nil && s.taps != nil && t < s.Domain.Cycles {
		err = s.taps.enqueuePack(ctx, packSource{band: band, cycle: t, buffer: s.bands[t%2]})
	}
	s.throttle.addProgress(s.countBandWords(band, t))
	return err
}

// enqueueLoad writes cycle 0 of band.
func (s *sweep) enqueueLoad(band int) error {
	hostColumnCount := s.ColumnCount(0)
	columnCount := s.deviceColumnCount(0)
	brickWords := s.brickWordCount()
	if columnCount == 0 {
		return nil
	}
	for column := range hostColumnCount {
		firstRow := band*s.bandRows - geometry.HaloWidth
		brick := s.startWords[column*brickWords:][:brickWords]
		engine.LoadStart(s.request.Start, &s.Domain, s.Strip.First+column, firstRow, brick)
	}
	if err := s.compute.Write(s.startBuffer, 0, s.startWords[:hostColumnCount*brickWords]); err != nil {
		return err
	}
	parameters := loadParameters{
		layout:          s.layout,
		state:           s.cycles[0].state,
		columnCount:     uint32(columnCount),
		hostColumnCount: uint32(hostColumnCount),
	}
	return opencl.Launch(s.compute, s.loadKernel, newGrid(columnCount*brickWords, 1), &parameters,
		s.startBuffer, s.bands[0], s.extents[band%2], s.counters)
}

// enqueueStep computes cycle t of band from cycle t-1.
func (s *sweep) enqueueStep(ctx context.Context, band, t int) error {
	const maxGridCountY = 1<<16 - 1 // the limit of NVIDIA's devices
	current := &s.cycles[t]
	old := &s.cycles[t-1].state
	parameters := stepParameters{
		layout:        s.layout,
		state:         current.state,
		oldExtents:    old.extents,
		oldLayerCount: old.layerCount,
		columnCount:   uint32(s.deviceColumnCount(t)),
		chunkLength:   uint32(s.chunkLength),
	}
	if t >= 2 {
		parameters.staleExtents = s.cycles[t-2].state.extents
	}
	itemCount := s.deviceColumnCount(t) * s.groupCount() * s.groupRows()
	if itemCount == 0 {
		return nil
	}
	taskCount := int(current.state.extents.tileCount) * (2*t/s.chunkLength - t/s.chunkLength + 1)
	taskWords := int64(itemCount) * int64(s.tileSlabs*min(s.chunkLength, t+1))
	launchCount := geometry.CeilDiv(taskCount, int(min(max(s.maxLaunchWords/taskWords, 1), maxGridCountY)))
	for launch := range launchCount {
		first, end := taskCount*launch/launchCount, taskCount*(launch+1)/launchCount
		parameters.firstTask = uint32(first)
		err := opencl.Launch(s.compute, s.stepKernel, newGrid(itemCount, end-first), &parameters,
			s.bands[(t-1)%2], s.bands[t%2], current.rowHalo, s.extents[band%2], s.extents[1-band%2], s.counters)
		if err != nil {
			return err
		}
		if err := s.throttle.addLaunch(ctx, taskWords*int64(end-first)); err != nil {
			return err
		}
	}
	return nil
}

// newGrid returns a grid with at least itemCount work-items along x.
func newGrid(itemCount, countY int) opencl.Grid {
	return opencl.Grid{GroupSize: groupSize, CountX: geometry.CeilDiv(itemCount, groupSize), CountY: countY}
}

// finishBand waits for the device and for the taps of the cycles before the last,
// and reports the cycles that have no cells in a later band.
func (s *sweep) finishBand(ctx context.Context, band int) error {
	first, end := s.nextCountedCycle, s.nextCountedCycle
	if s.request.OnCount != nil {
		end = max(first, s.Domain.CountCyclesBeforeRow((band+1)*s.bandRows))
	}
	if first < end {
		words := s.counterWords[first*groupSize : end*groupSize]
		if err := s.compute.Read(s.counters, int64(first*groupSize), words); err != nil {
			return err
		}
	}
	if s.taps != nil {
		if err := s.taps.drain(ctx); err != nil {
			return err
		}
	}
	if err := s.throttle.drain(ctx); err != nil {
		return err
	}
	// A driver may complete an event although an earlier command failed.
	if err := s.compute.Finish(); err != nil {
		return err
	}
	if s.lastCycle != nil {
		if err := s.lastCycle.deliverBand(ctx, band); err != nil {
			return err
		}
	}
	for t := first; t < end; t++ {
		var active uint64
		for _, count := range s.counterWords[t*groupSize:][:groupSize] {
			active += count - initialCounter
		}
		if err := s.request.OnCount(t, int64(active)); err != nil {
			return err
		}
	}
	s.nextCountedCycle = end
	return nil
}
