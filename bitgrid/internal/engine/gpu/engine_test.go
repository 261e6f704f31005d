package gpu

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/engine/enginetest"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/pattern"
)

var unlimited = engine.Limits{
	HostBytes:       engine.Unlimited,
	DeviceBytes:     engine.Unlimited,
	ThreadCount:     3,
	HostThreadCount: 3,
}

// A spy wraps the OpenCL library. It tracks the objects that exist, and can make a call fail.
type spy struct {
	library opencl.Library

	mutex           sync.Mutex
	liveObjectCount int
	deviceBytes     uint64 // the total size of the device buffers created
	largestBytes    uint64 // the maximum size of any buffer created
	readBytes       int64  // the total size of the transfers to the host
	callCount       int    // excluding polls, whose number depends on timing
	failingCall     int    // the value of callCount at which a call fails, or 0
	failingName     string // a function whose next call fails, or ""
	failedName      string // the function that was made to fail
}

const outOfResources opencl.Status = -5

func (s *spy) call(function string, arguments []uintptr) (uintptr, opencl.Status) {
	const readWrite = 1
	s.mutex.Lock()
	defer s.mutex.Unlock()
	isCounted := function != "clGetEventInfo"
	if isCounted {
		s.callCount++
	}
	fails := isCounted && s.callCount == s.failingCall || function == s.failingName
	if fails {
		s.failedName, s.failingName = function, ""
	}
	// A driver that fails to release an object or to finish a queue has lost both, so those calls still take effect.
	isRelease := strings.HasPrefix(function, "clRelease") || function == "clEnqueueUnmapMemObject"
	if fails && !isRelease && function != "clFinish" {
		return 0, outOfResources
	}
	result, status := s.library(function, arguments)
	switch {
	case status != 0:
	case isRelease:
		s.liveObjectCount--
	case strings.HasPrefix(function, "clCreate"), function == "clEnqueueMapBuffer",
		function == "clEnqueueMarkerWithWaitList":
		s.liveObjectCount++
	}
	if function == "clEnqueueReadBuffer" {
		s.readBytes += int64(arguments[4])
	}
	if function == "clCreateBuffer" {
		s.largestBytes = max(s.largestBytes, uint64(arguments[2]))
		if arguments[1] == readWrite {
			s.deviceBytes += uint64(arguments[2])
		}
	}
	if fails {
		return 0, outOfResources
	}
	return result, status
}

var (
	testTileSlabs = flag.Int("slabs", 0, "override the device's number of slabs for each work-item")
	useDriverOnly = flag.Bool("direct", false, "call the OpenCL driver without the discreteCard double")
)

// newTestEngine returns an engine on the first OpenCL device, which behaves as a discreteCard.
// When the test ends, no OpenCL object may remain.
func newTestEngine(t *testing.T) (*Engine, *spy) {
	t.Helper()
	library, err := opencl.Load()
	if !*useDriverOnly {
		library = newDiscreteCard(t, library).call
	}
	s := &spy{library: library}
	var devices []opencl.Device
	if err == nil {
		var driverErr error
		devices, driverErr = opencl.Library(s.call).ListDevices()
		if len(devices) == 0 {
			err = errors.Join(errors.New("OpenCL reports no device"), driverErr)
		}
	}
	fixture.RequireOpenCL(t, err)
	devices[0].SharesHostMemory = false
	e := New(devices[0], "0", fixture.Must(cpu.Select("")))
	e.tuning.tileSlabs = cmp.Or(*testTileSlabs, e.tuning.tileSlabs)
	t.Cleanup(func() {
		if err := e.Close(); err != nil || s.liveObjectCount != 0 {
			t.Errorf("Close() = %v with %d live OpenCL objects, expected nil with 0", err, s.liveObjectCount)
		}
	})
	return e, s
}

func newRequest(start *pattern.Pattern, dims, cycles int) engine.SweepRequest {
	domain := geometry.NewDomain(start.Bounds(), geometry.Symmetry{Is3D: dims == 3}, cycles)
	spec := engine.StripSpec{Domain: domain, Strip: domain.FullStrip()}
	return engine.SweepRequest{Start: start, Spec: spec, Limits: unlimited}
}

func sweepCounts(ctx context.Context, e engine.Engine, request engine.SweepRequest) (counts []int64, err error) {
	request.OnCount = func(_ int, active int64) error {
		counts = append(counts, active)
		return nil
	}
	err = e.SweepStrip(ctx, request)
	return counts, err
}

func TestConformance(t *testing.T) {
	e, _ := newTestEngine(t)
	enginetest.Run(t, spareBandEngine{e})
}

// A spareBandEngine always allows the spare band buffer. The other tests of taps run without it.
type spareBandEngine struct{ *Engine }

func (e spareBandEngine) SweepStrip(ctx context.Context, request engine.SweepRequest) error {
	request.Limits.HasTaps = true
	return e.Engine.SweepStrip(ctx, request)
}

func TestSmallLargestAllocation(t *testing.T) {
	e, s := newTestEngine(t)
	for dims, cycles := range map[int]int{3: fixture.ChooseSize(200, 100), 4: fixture.ChooseSize(70, 43)} {
		request := newRequest(fixture.ReadStart("cubes"), dims, cycles)
		fixture.Must(e.loadCheckedProgram(t.Context(), request.Spec.Domain.Symmetry))
		// The largest allocation is exactly the thinnest band buffer, so the row halos need several buffers.
		e.device.MaxAllocationBytes = engine.Unlimited
		thinnest := e.chooseConfig(request.Spec, engine.Limits{})
		limit := uint64(max(thinnest.bandWordCount(), thinnest.counterWordCount())) * wordBytes
		original := e.device.MaxAllocationBytes
		e.device.MaxAllocationBytes = limit
		s.largestBytes = 0
		counts, err := sweepCounts(t.Context(), e, request)
		expected := fixture.ReadKnownSeries("cubes", dims)[:cycles+1]
		if err != nil || !slices.Equal(counts, expected) {
			t.Errorf("%dD: SweepStrip() = %v, %v, expected %v", dims, counts, err, expected)
		}
		if largest := s.largestBytes; largest > limit || thinnest.sumRowHaloWords()*wordBytes < 2*float64(limit) {
			t.Errorf("%dD: allocated a buffer of %d bytes and %.0f words of row halos, "+
				"expected at most %d bytes and more than two buffers of them",
				dims, largest, thinnest.sumRowHaloWords(), limit)
		}
		e.device.MaxAllocationBytes = limit - 1
		if footprint := e.EstimateFootprint(request.Spec, unlimited); footprint.Fits(unlimited) {
			t.Errorf("%dD: EstimateFootprint() = %+v with allocations of at most %d bytes, expected it not to fit",
				dims, footprint, limit-1)
		}
		e.device.MaxAllocationBytes = original
	}
}

func TestKnownSeries(t *testing.T) {
	e, _ := newTestEngine(t)
	for _, name := range []string{"cubes", "soup8"} {
		for dims, cycles := range map[int]int{3: fixture.ChooseSize(200, 100), 4: fixture.ChooseSize(70, 35)} {
			counts, err := sweepCounts(t.Context(), e, newRequest(fixture.ReadStart(name), dims, cycles))
			expected := fixture.ReadKnownSeries(name, dims)[:cycles+1]
			if err != nil || !slices.Equal(counts, expected) {
				t.Errorf("%s in %dD: SweepStrip() = %v, %v, expected %v", name, dims, counts, err, expected)
			}
		}
	}
}

// newMiddleStripRequest returns a small request that has a tap and both
// boundaries, and so makes every kind of OpenCL call.
func newMiddleStripRequest(t *testing.T, e *Engine) engine.SweepRequest {
	t.Helper()
	left := newRequest(fixture.NewPattern(generateRandomCells(image.Rect(0, 0, 130, 110))), 3, 2)
	left.Spec.Sizes = boundary.Sizes{BandRows: 64, TileBricks: 4, TileSlabs: 4}
	middle := left
	left.Spec.Strip, left.Spec.Out = geometry.Strip{End: 1}, engine.FileBoundary
	left.Out = &boundary.Boundary{Store: new(boundary.MemoryStore), Format: left.Spec.Format(1)}
	if err := e.SweepStrip(t.Context(), left); err != nil {
		t.Fatal(err)
	}
	middle.Spec.Strip = geometry.Strip{First: 1, End: 2}
	middle.Spec.In = engine.FileBoundary
	middle.Spec.Out = engine.FileBoundary
	middle.In = left.Out
	middle.Out = &boundary.Boundary{Store: new(boundary.MemoryStore), Format: left.Spec.Format(2)}
	middle.Taps = []engine.Tap{{
		First:   1,
		Last:    2,
		Layers:  geometry.Tile{Extent: geometry.NewExtent(3, 1)},
		Receive: func(engine.Patch) error { return nil },
	}}
	middle.Limits.HasTaps = true
	return middle
}

func TestFootprintEqualsAllocations(t *testing.T) {
	e, s := newTestEngine(t)
	request := newMiddleStripRequest(t, e)
	s.deviceBytes, s.largestBytes = 0, 0
	fixture.Must(sweepCounts(t.Context(), e, request))
	if c := e.chooseConfig(request.Spec, request.Limits); c.estimateBufferBytes() != s.deviceBytes {
		t.Errorf("estimateBufferBytes() = %d, but the sweep allocated %d", c.estimateBufferBytes(), s.deviceBytes)
	}
	e.device.MaxAllocationBytes = s.largestBytes - 1
	if footprint := e.EstimateFootprint(request.Spec, unlimited); footprint.Fits(unlimited) {
		t.Errorf("EstimateFootprint() = %+v, expected it not to fit, since the sweep allocates a buffer of %d bytes",
			footprint, s.largestBytes)
	}
}

func TestFailureOfEachCall(t *testing.T) {
	e, s := newTestEngine(t)
	request := newMiddleStripRequest(t, e)
	idleObjectCount := s.liveObjectCount
	checkSweep := func() (failed bool) {
		s.callCount = 0
		s.failedName = ""
		_, err := sweepCounts(t.Context(), e, request)
		_, isOpenCLError := errors.AsType[*opencl.Error](err)
		openSegmentCount := request.In.Store.(*boundary.MemoryStore).OpenCount() +
			request.Out.Store.(*boundary.MemoryStore).OpenCount()
		hasLeak := s.liveObjectCount != idleObjectCount || openSegmentCount != 0 || e.reservedBytes.Load() != 0
		if isOpenCLError != (s.failedName != "") || hasLeak {
			t.Fatalf("call %d, %q, failed: SweepStrip() = %v with %d live objects, %d open segments "+
				"and %d reserved bytes; expected an OpenCL error, %d, 0 and 0",
				s.failingCall, s.failedName, err,
				s.liveObjectCount, openSegmentCount, e.reservedBytes.Load(), idleObjectCount)
		}
		return s.failedName != ""
	}
	for s.failingCall = 1; checkSweep(); s.failingCall++ {
	}
	s.failingCall, s.failingName = 0, "clGetEventInfo"
	if !checkSweep() {
		t.Error("SweepStrip() did not poll an event")
	}
}

func TestFailureOfEachSetUpCall(t *testing.T) {
	functions := []string{"clCreateContext", "clCreateProgramWithSource", "clBuildProgram", "clCreateKernel"}
	for _, function := range functions {
		e, s := newTestEngine(t)
		s.failingName = function
		counts, err := sweepCounts(t.Context(), e, newRequest(fixture.NewExample(), 3, 6))
		if err == nil || !strings.Contains(err.Error(), function) || counts != nil {
			t.Errorf("SweepStrip() = %v, %v, expected no counts and an error that names %s", counts, err, function)
		}
	}
	_, s := newTestEngine(t)
	allDevices, _ := s.library.ListDevices()
	deviceCount := len(allDevices)
	for s.failingCall = 1; s.failingCall == 1 || s.failedName != ""; s.failingCall++ {
		s.callCount = 0
		s.failedName = ""
		devices, err := opencl.Library(s.call).ListDevices()
		if s.failedName != "" && (len(devices) == deviceCount || !strings.Contains(fmt.Sprint(err), s.failedName)) {
			t.Fatalf("call %d, %q, failed: ListDevices() = %d of %d devices, %v; expected fewer, and that call's error",
				s.failingCall, s.failedName, len(devices), deviceCount, err)
		}
	}
	s.failingCall = 0
}

func TestConcurrentSweepsShareDeviceMemory(t *testing.T) {
	e, _ := newTestEngine(t)
	request := newRequest(fixture.NewExample(), 3, 6)
	c := e.chooseConfig(request.Spec, request.Limits)
	e.device.MemoryBytes = c.estimateBufferBytes() * 3 / 2
	outer := request
	outer.OnCount = func(int, int64) error { return e.SweepStrip(t.Context(), request) }
	err := e.SweepStrip(t.Context(), outer)
	if err == nil || !strings.Contains(err.Error(), "other runs of this process hold") {
		t.Errorf("a nested SweepStrip() = %v, expected an error about the reserved memory", err)
	}
	if err := e.SweepStrip(t.Context(), request); err != nil {
		t.Errorf("a later SweepStrip() = %v, expected nil", err)
	}
	fixture.Must(0, e.Close())
	if err := e.SweepStrip(t.Context(), request); !errors.Is(err, errClosed) {
		t.Errorf("SweepStrip() after Close = %v, expected %v", err, errClosed)
	}
}

func TestCloseWaitsForRetainedEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := New(simulatedDevice, "0", nil)
		fixture.Must(0, e.Retain())
		isClosed := false
		go func() { isClosed = e.Close() == nil }()
		synctest.Wait()
		// A run retains the engine again for each of its strips.
		if err := e.Retain(); err != nil || isClosed {
			t.Fatalf("Retain() during Close = %v with isClosed = %v, expected nil and false", err, isClosed)
		}
		e.Release()
		e.Release()
		synctest.Wait()
		if err := e.Retain(); !errors.Is(err, errClosed) || !isClosed {
			t.Errorf("Retain() after Close = %v with isClosed = %v, expected %v and true", err, isClosed, errClosed)
		}
	})
}

func TestAppleBudgetIsBelowTwoGiB(t *testing.T) {
	device := opencl.Device{Platform: "Apple", MemoryBytes: 48 << 30}
	if budget := New(device, "0", nil).Describe().DeviceBytes; budget >= 2<<30 || budget < 1<<30 {
		t.Errorf("Describe().DeviceBytes = %d, expected between 1 and 2 GiB", budget)
	}
}

func TestLastCycleOmitsEmptyPencils(t *testing.T) {
	const cycles = 60
	e, s := newTestEngine(t)
	request := newRequest(fixture.ReadStart("soup8"), 3, cycles)
	request.Spec.Sizes.BandRows = 16
	fixture.Must(e.loadCheckedProgram(t.Context(), request.Spec.Domain.Symmetry))
	for _, request.Limits.HasTaps = range []bool{false, true} {
		var activeCount atomic.Int64
		countPatch := func(patch engine.Patch) error {
			for z := patch.Z0; z < patch.ZEnd; z++ {
				for _, word := range patch.Rows(z) {
					activeCount.Add(int64(bits.OnesCount64(word) * request.Spec.Domain.Symmetry.Multiplicity(z, 0)))
				}
			}
			return nil
		}
		allLayers := geometry.Tile{Extent: geometry.NewExtent(cycles+1, 1)}
		request.Taps = []engine.Tap{{First: cycles, Last: cycles, Layers: allLayers, Receive: countPatch}}
		s.readBytes = 0
		fixture.Must(0, e.SweepStrip(t.Context(), request))
		expected := fixture.ReadKnownSeries("soup8", 3)[cycles]
		if activeCount.Load() != expected {
			t.Errorf("%+v: the tap received %d cells, expected %d", request.Limits, activeCount.Load(), expected)
		}
		if coneBytes := wordBytes * request.Spec.CycleWords(cycles); s.readBytes > coneBytes*2/3 {
			t.Errorf("%+v: read %d bytes, expected at most two thirds of %d", request.Limits, s.readBytes, coneBytes)
		}
	}
}
