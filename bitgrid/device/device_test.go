package device

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

func openTestDevice(t *testing.T) *Device {
	t.Helper()
	d, err := Open(0)
	fixture.RequireOpenCL(t, err)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Errorf("Close() = %v, expected nil", err)
		}
	})
	return d
}

func collectSeries(
	ctx context.Context, start *pattern.Pattern, n int, options bitgrid.Options,
) (counts []int64, err error) {
	err = bitgrid.Series(ctx, start, n, options, func(_ int, active int64) error {
		counts = append(counts, active)
		return nil
	})
	return counts, err
}

func newGPU(platform string, vendor opencl.Vendor, pciAddress string, memoryBytes uint64) opencl.Device {
	return opencl.Device{
		Type:        opencl.TypeGPU,
		Platform:    platform,
		Vendor:      vendor,
		PCIAddress:  pciAddress,
		MemoryBytes: memoryBytes,
	}
}

func TestSelectGPU(t *testing.T) {
	const amd, intel = opencl.VendorAMD, opencl.VendorIntel
	for name, c := range map[string]struct {
		devices         []opencl.Device
		expectedIndexes []int // by local rank
	}{
		"one driver": {
			[]opencl.Device{
				{MemoryBytes: 900}, newGPU("a", amd, "", 8), newGPU("a", amd, "", 80), newGPU("a", amd, "", 80),
			},
			[]int{2, 3, 1, 2},
		},
		"two drivers list the same cards": {
			[]opencl.Device{newGPU("a", amd, "1", 8), newGPU("b", amd, "1", 8), newGPU("b", amd, "2", 8)},
			[]int{0, 2, 0},
		},
		"one driver gives no address": {
			[]opencl.Device{newGPU("a", amd, "", 9), newGPU("b", amd, "1", 8), newGPU("b", intel, "2", 8)},
			[]int{0, 2, 0},
		},
	} {
		for localRank, expected := range c.expectedIndexes {
			if index, err := (deviceList{devices: c.devices}).selectGPU(localRank); index != expected || err != nil {
				t.Errorf("%s: selectGPU(%d) = %d, %v, expected %d", name, localRank, index, err, expected)
			}
		}
	}
}

func TestMissingGPUErrorGivesTheCause(t *testing.T) {
	t.Setenv("OCL_ICD_VENDORS", t.TempDir())
	list := deviceList{devices: []opencl.Device{{Name: "host", Type: opencl.TypeCPU}}}
	const expectedAdvice = `no GPU, only devices such as "host"; install`
	if _, err := list.selectGPU(0); !strings.Contains(fmt.Sprint(err), expectedAdvice) {
		t.Errorf("selectGPU() without a GPU driver = %v, expected advice to install one", err)
	}
	list.driverErr = &opencl.Error{Function: "clGetDeviceIDs", Status: -6}
	if _, err := list.selectGPU(0); !errors.Is(err, list.driverErr) || strings.Contains(err.Error(), "install") {
		t.Errorf("selectGPU() with a failed driver = %v, expected only that driver's error", err)
	}
}

// The library lists its first driver twice, and the first of the two fails.
func TestFailedDriverIsReportedBesideWorkingOne(t *testing.T) {
	openTestDevice(t)
	library := fixture.Must(opencl.Load())
	hasFailed := false
	list, err := listDevices(func() (opencl.Library, error) {
		return func(function string, arguments []uintptr) (uintptr, opencl.Status) {
			switch {
			case function == "clGetPlatformIDs" && arguments[1] == 0:
				**(**uint32)(unsafe.Pointer(&arguments[2])) = 2
				return 0, 0
			case function == "clGetPlatformIDs":
				library(function, []uintptr{1, arguments[1], 0})
				return library(function, []uintptr{1, arguments[1] + unsafe.Sizeof(arguments[1]), 0})
			case function == "clGetDeviceIDs" && !hasFailed:
				hasFailed = true
				return 0, -6
			}
			return library(function, arguments)
		}, nil
	})
	if err != nil {
		t.Fatalf("listDevices() = %v, expected the devices of the second driver", err)
	}
	expected := fmt.Sprintf("the driver %q reports: OpenCL: clGetDeviceIDs failed with status -6",
		list.devices[0].Platform)
	if err := list.explainAbsence("no GPU"); !strings.Contains(err.Error(), expected) {
		t.Errorf("explainAbsence() = %v, expected %q", err, expected)
	}
}

func TestNilDeviceSelectsCPU(t *testing.T) {
	options := bitgrid.Options{Device: (*Device)(nil), Kernel: "portable"}
	if plan, err := bitgrid.NewPlan(t.Context(), fixture.NewExample(), 6, options); plan.Kernel != "portable" {
		t.Errorf("NewPlan() = %+v, %v, expected the portable kernel", plan, err)
	}
	report, err := verify.Run(t.Context(), fixture.NewExample(), 6, verify.References()[0], options)
	if err != nil || report.Active != 848 {
		t.Errorf("verify.Run() = %+v, %v, expected 848 active", report, err)
	}
}

func TestCloseWaitsForAllStrips(t *testing.T) {
	const n = 70
	d := openTestDevice(t)
	closeErrs := make(chan error, 1)
	options := bitgrid.Options{Dims: 3, Device: narrowEngine{d.Engine(), 1}, WorkDir: t.TempDir()}
	beginClose := sync.OnceFunc(func() {
		go func() { closeErrs <- d.Close() }()
	})
	options.Progress = func(bitgrid.Progress) { beginClose() }
	count, err := bitgrid.Count(t.Context(), fixture.ReadStart("soup8"), n, options)
	if expected := fixture.ReadKnownSeries("soup8", 3)[n]; err != nil || count != expected || <-closeErrs != nil {
		t.Errorf("Count() during Close = %d, %v, expected %d", count, err, expected)
	}
}

func TestFindLocalRankOnOneHost(t *testing.T) {
	for rank, err := range fixture.NewFakeNetwork(3, 1).Run(func(transport fixture.FakeTransport) error {
		if localRank, err := findLocalRank(t.Context(), transport); err != nil || localRank != transport.Rank() {
			return fmt.Errorf("findLocalRank() = %d, %v", localRank, err)
		}
		return nil
	}) {
		if err != nil {
			t.Errorf("%v, expected %d", err, rank)
		}
	}
}

func TestRefusalNamesLargestCycleCount(t *testing.T) {
	options := bitgrid.Options{Device: openTestDevice(t), MaxDeviceMemory: 8 << 20}
	_, err := bitgrid.Count(t.Context(), fixture.NewExample(), 500, options)
	refusal, refused := errors.AsType[*bitgrid.MemoryError](err)
	if !refused || !strings.Contains(err.Error(), "device memory") {
		t.Fatalf("Count(n=500) = %v, expected a MemoryError about device memory", err)
	}
	for n, expectedFit := range map[int]bool{refusal.MaxCycles: true, refusal.MaxCycles + 1: false} {
		_, err := bitgrid.Count(t.Context(), fixture.NewExample(), n, options)
		if n >= 0 && (err == nil) != expectedFit {
			t.Errorf("Count(n=%d) = %v, but the largest n that fits is %d", n, err, refusal.MaxCycles)
		}
	}
}

// A narrowEngine fits only strips of at most maxColumns. It is also a bitgrid.Device.
type narrowEngine struct {
	sweeper
	maxColumns int
}

type sweeper = engine.Engine

func (e narrowEngine) Engine() engine.Engine { return e }

func (e narrowEngine) EstimateFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	footprint := e.sweeper.EstimateFootprint(spec, limits)
	if spec.Strip.ColumnCount() > e.maxColumns {
		footprint.HostBytes = math.MaxUint64
	}
	return footprint
}

// Each invocation has a random engine and strip width, and is canceled after a random part of the work.
func TestInterruptedRunsResumeOnEitherEngine(t *testing.T) {
	engines := []engine.Engine{openTestDevice(t).Engine(), fixture.Must(cpu.Select(""))}
	for seed := range uint64(fixture.ChooseSize(10, 2)) {
		random := rand.New(rand.NewPCG(seed, 25))
		start := fixture.NewPattern(fixture.GenerateSoup(random, 100+random.IntN(100), 170+random.IntN(40)))
		n := 5 + random.IntN(20)
		options := bitgrid.Options{Dims: 3 + int(seed%2), BandRows: 8 * random.IntN(6), TileSide: 3 * random.IntN(4)}
		expected := fixture.Must(collectSeries(t.Context(), start, n, options))
		options.WorkDir = t.TempDir()
		for invocation, finished := random.IntN(2), false; !finished; invocation++ {
			ctx, cancel := context.WithCancel(t.Context())
			fraction := random.Float64() * 0.7
			options.Device = narrowEngine{engines[invocation%2], 1 + random.IntN(2)*random.IntN(3)}
			options.Progress = func(p bitgrid.Progress) {
				if p.Fraction > p.Resumed+fraction {
					cancel()
				}
			}
			counts, err := collectSeries(ctx, start, n, options)
			cancel()
			finished = err == nil
			if !slices.Equal(counts, expected[:len(counts)]) || finished && len(counts) != n+1 ||
				!finished && !errors.Is(err, context.Canceled) {
				t.Fatalf("seed %d, invocation %d: Series() = %v, %v, expected %v",
					seed, invocation, counts, err, expected)
			}
		}
	}
}

func TestStoredVersionsResumeOnDevice(t *testing.T) {
	const n = 44
	d := openTestDevice(t)
	directories := fixture.Must(filepath.Glob("../internal/job/testdata/version*"))
	if len(directories) == 0 {
		t.Fatal("found no stored work directory")
	}
	for _, directory := range directories {
		var resumed float64
		options := bitgrid.Options{
			Device:   d,
			WorkDir:  t.TempDir(),
			Progress: func(p bitgrid.Progress) { resumed = p.Resumed },
		}
		fixture.Must(0, os.CopyFS(options.WorkDir, os.DirFS(directory)))
		counts, err := collectSeries(t.Context(), fixture.ReadStart("soup8"), n, options)
		expected := fixture.ReadKnownSeries("soup8", 4)[:n+1]
		if err != nil || resumed == 0 || !slices.Equal(counts, expected) {
			t.Errorf("%s: Series() = %v, %v after resuming %.2f of the work, expected %v after resuming a part",
				directory, counts, err, resumed, expected)
		}
	}
}

func TestRanksShareOneDevice(t *testing.T) {
	d := openTestDevice(t)
	for dims, n := range map[int]int{3: 120, 4: 60} {
		var counts []int64
		errs := fixture.NewFakeNetwork(3, 1).Run(func(transport fixture.FakeTransport) error {
			return ranks.Together(t.Context(), transport, func(ctx context.Context) error {
				options := bitgrid.Options{Dims: dims, Device: d, Ranks: transport}
				own, err := collectSeries(ctx, fixture.ReadStart("soup8"), n, options)
				if ranks.IsFirst(transport) {
					counts = own
				}
				return err
			}, func(err error) { t.Error(err) })
		})
		if expected := fixture.ReadKnownSeries("soup8", dims)[:n+1]; !slices.Equal(counts, expected) {
			t.Errorf("%dD: Series() = %v, %v, expected %v", dims, counts, errs, expected)
		}
	}
}
