package gpu

import (
	"cmp"
	"flag"
	"fmt"
	"image"
	"runtime"
	"slices"
	"testing"

	"github.com/dustin/go-humanize"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
)

var (
	benchmarkDeviceIndex = flag.Int("device", -1, "the index of the device to benchmark (default the largest GPU)")
	benchmarkRunSeconds  = flag.Float64("run-seconds", 2, "the approximate time of each run of BenchmarkDevice")
)

// BenchmarkDevice measures one device: its bandwidth, its rate with each plausible
// tuning, and the rate of the CPU engine on all cores. It reads no files. docs/gpu.md explains its output.
func BenchmarkDevice(b *testing.B) {
	device := selectBenchmarkDevice(b)
	fmt.Printf("device: %s, %s, %d compute units at %d MHz\ndriver: %s\n", device.Name,
		humanize.IBytes(device.MemoryBytes), device.ComputeUnitCount, device.ClockMegahertz, device.DescribeDriver())
	benchmarkBandwidth(b, &device)
	cpuEngine := fixture.Must(cpu.Select(""))
	e := New(device, "0", cpuEngine)
	defer e.Close()
	for _, dims := range []int{4, 3} {
		benchmarkSweep(b, "engine=cpu", cpuEngine, newTimedRequest(b, cpuEngine, dims))
		request := newTimedRequest(b, e, dims)
		defaults := e.chooseConfig(request.Spec, request.Limits)
		expectedCount := benchmarkSweep(b, "engine=gpu/default/"+formatTuning(&defaults), e, request)
		benchmarkTunings(b, e, request, expectedCount)
	}
	// These runs show from which n the device is the faster, once it has started.
	for _, cycles := range []int{50, 100, 200} {
		request := newBenchmarkRequest(e, 4, cycles)
		if costmodel.EstimateSeconds(&request.Spec.Domain, e.Describe().DeviceThroughput) < *benchmarkRunSeconds {
			benchmarkSweep(b, "engine=cpu", cpuEngine, request)
			benchmarkSweep(b, "engine=gpu", e, request)
		}
	}
}

func selectBenchmarkDevice(b *testing.B) opencl.Device {
	library, err := opencl.Load()
	if err != nil {
		b.Skip(err)
	}
	devices, driverErr := library.ListDevices()
	if index := *benchmarkDeviceIndex; index >= len(devices) {
		b.Fatalf("-device is %d, expected less than the number of devices, %d", index, len(devices))
	} else if index >= 0 {
		return devices[index]
	}
	gpus := slices.DeleteFunc(devices, func(d opencl.Device) bool { return d.Type&opencl.TypeGPU == 0 })
	if len(gpus) == 0 {
		b.Skipf("OpenCL reports no GPU; driver errors: %v", driverErr)
	}
	return slices.MaxFunc(gpus, func(a, b opencl.Device) int { return cmp.Compare(a.MemoryBytes, b.MemoryBytes) })
}

const copyProgram = `kernel void copy_words(global const ulong2 *source, global ulong2 *destination, uint unused) {
	destination[get_global_id(0)] = source[get_global_id(0)];
}`

// benchmarkBandwidth reports the bytes per second that a copy on the device reads and writes, and those of a download.
func benchmarkBandwidth(b *testing.B, device *opencl.Device) {
	const maxCopyBytes, downloadShare, wordsPerItem = 1 << 30, 8, 2
	context := fixture.Must(device.NewContext())
	defer context.Close()
	defer opencl.SaveSignalHandlers()()
	program := fixture.Must(context.BuildProgram(copyProgram, ""))
	defer program.Close()
	scope := context.NewScope()
	defer scope.Close()

	byteCount := min(maxCopyBytes, device.MaxAllocationBytes, findUsableBytes(device)/4)
	grid := newGrid(int(byteCount/wordBytes/wordsPerItem)-groupSize, 1)
	wordCount := int64(grid.CountX * groupSize * wordsPerItem)
	queue := fixture.Must(scope.NewQueue())
	kernel := fixture.Must(scope.NewKernel(program, "copy_words"))
	source := fixture.Must(scope.NewBuffer(wordCount))
	destination := fixture.Must(scope.NewBuffer(wordCount))
	hostWords := fixture.Must(scope.NewHostWords(queue, wordCount/downloadShare))
	benchmarkCommand := func(name string, movedWords int64, enqueue func() error) {
		runCommand := func() { fixture.Must(0, cmp.Or(enqueue(), queue.Finish())) }
		b.Run(name, func(b *testing.B) {
			runCommand() // the first use allocates the buffers
			for b.Loop() {
				runCommand()
			}
			b.ReportMetric(float64(movedWords)*wordBytes*float64(b.N)/b.Elapsed().Seconds()/1e9, "GB/s")
		})
	}
	benchmarkCommand("bandwidth=copy", 2*wordCount, func() error {
		return opencl.Launch(queue, kernel, grid, new(uint32), source, destination)
	})
	benchmarkCommand("bandwidth=download", int64(len(hostWords)), func() error {
		return queue.Read(destination, 0, hostWords)
	})
}

// newBenchmarkRequest returns a run of a random 8×8 start on all cores, within half of the device's memory.
func newBenchmarkRequest(e engine.Engine, dims, cycles int) engine.SweepRequest {
	const maxHostBytes = 4 << 30
	request := newRequest(fixture.NewPattern(generateRandomCells(image.Rect(0, 0, 8, 8))), dims, cycles)
	request.Limits = engine.Limits{
		HostBytes:       maxHostBytes,
		DeviceBytes:     e.Describe().DeviceBytes / 2,
		ThreadCount:     runtime.GOMAXPROCS(0),
		HostThreadCount: runtime.GOMAXPROCS(0),
	}
	request.FirstCountedCycle = cycles
	return request
}

// newTimedRequest returns the longest run that fits and that takes e about benchmarkRunSeconds.
func newTimedRequest(b *testing.B, e engine.Engine, dims int) engine.SweepRequest {
	const cycleStep = 20
	request := newBenchmarkRequest(e, dims, cycleStep)
	throughput, err := e.MeasureThroughput(b.Context(), request.Spec.Domain.Symmetry, request.Limits, 0.02)
	if err != nil {
		b.Fatal(err)
	}
	for {
		longer := newBenchmarkRequest(e, dims, request.Spec.Domain.Cycles+cycleStep)
		isTooLong := costmodel.EstimateSeconds(&longer.Spec.Domain, throughput) > *benchmarkRunSeconds
		if isTooLong || !e.EstimateFootprint(longer.Spec, longer.Limits).Fits(longer.Limits) {
			return request
		}
		request = longer
	}
}

func formatTuning(c *config) string {
	return fmt.Sprintf("slabs=%d/chunk=%d/rows=%d", c.tileSlabs, c.chunkLength, c.bandRows)
}

// benchmarkTunings runs request with each plausible tuning that fits the device of base.
func benchmarkTunings(b *testing.B, base *Engine, request engine.SweepRequest, expectedCount int64) {
	slabCounts := []int{2, 4}
	chunkLengths := []int{16, 32, 64}
	bandHeights := []int{32, 64, 128}
	if request.Spec.Domain.Symmetry == (geometry.Symmetry{Is3D: true}) {
		slabCounts = []int{2}
		chunkLengths = []int{32, 64, 128}
		bandHeights = []int{128, 256, 1024}
	}
	request.Limits.DeviceBytes = base.Describe().DeviceBytes
	for _, tileSlabs := range slabCounts {
		e := New(base.device, "0", base.reference)
		for _, chunkLength := range chunkLengths {
			e.tuning = tuning{tileSlabs: tileSlabs, chunkLength4D: chunkLength, chunkLength3D: chunkLength}
			for _, request.Spec.Sizes.BandRows = range bandHeights {
				c := e.chooseConfig(request.Spec, request.Limits)
				if c.estimateFootprint().DeviceBytes > request.Limits.DeviceBytes {
					continue
				}
				count := benchmarkSweep(b, "engine=gpu/"+formatTuning(&c), e, request)
				if count != 0 && expectedCount != 0 && count != expectedCount {
					b.Errorf("%s: the count is %d, expected %d", formatTuning(&c), count, expectedCount)
				}
			}
		}
		fixture.Must(0, e.Close())
	}
}

// benchmarkSweep reports the cell updates per second of request. It returns the last count, or 0 if -bench omits it.
func benchmarkSweep(b *testing.B, name string, e engine.Engine, request engine.SweepRequest) (count int64) {
	domain := request.Spec.Domain
	dims := 4 - int(boolToUint(domain.Symmetry.Is3D))
	b.Run(fmt.Sprintf("dims=%d/n=%d/%s", dims, domain.Cycles, name), func(b *testing.B) {
		fixture.Must(sweepCounts(b.Context(), e, newBenchmarkRequest(e, dims, 1))) // compiles the kernels
		for b.Loop() {
			count = fixture.Must(sweepCounts(b.Context(), e, request))[0]
		}
		b.ReportMetric(domain.CellUpdates()*float64(b.N)/b.Elapsed().Seconds()/1e9, "Gupdates/s")
	})
	return count
}
