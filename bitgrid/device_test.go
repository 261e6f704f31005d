package bitgrid

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/ranks"
)

// A fakeDevice is the CPU engine, with its memory reported as device memory.
type fakeDevice struct {
	*cpu.Engine
	id                      string
	sweepCount, activeCount atomic.Int32
	overlapped              atomic.Bool // two sweeps ran concurrently
}

// deviceOption adapts a fakeDevice, whose embedded field has the name of Device's method.
type deviceOption struct{ *fakeDevice }

func (d deviceOption) Engine() engine.Engine { return d.fakeDevice }

func newFakeDevice(id string) deviceOption {
	return deviceOption{&fakeDevice{Engine: fixture.Must(cpu.Select("")), id: id}}
}

func (d *fakeDevice) Describe() engine.Info {
	return engine.Info{Name: "fake", DeviceID: d.id, DeviceBytes: 1 << 30, DeviceThroughput: 1e12, StartupSeconds: 7}
}

func (d *fakeDevice) MeasureThroughput(
	context.Context, geometry.Symmetry, engine.Limits, float64,
) (engine.Throughput, error) {
	return 1e9, nil
}

func (d *fakeDevice) EstimateFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	footprint := d.Engine.EstimateFootprint(spec, limits.WithBytes(limits.DeviceBytes))
	footprint.HostBytes, footprint.DeviceBytes = 1<<10, footprint.HostBytes
	return footprint
}

func (d *fakeDevice) SweepStrip(ctx context.Context, request engine.SweepRequest) error {
	if footprint := d.EstimateFootprint(request.Spec, request.Limits); !footprint.Fits(request.Limits) {
		return fmt.Errorf("footprint %+v exceeds the limits %+v", footprint, request.Limits)
	}
	d.sweepCount.Add(1)
	defer d.activeCount.Add(-1)
	if d.activeCount.Add(1) > 1 {
		d.overlapped.Store(true)
	}
	request.Limits.HostBytes = request.Limits.DeviceBytes
	return d.Engine.SweepStrip(ctx, request)
}

func TestEverySweepRunsOnTheDevice(t *testing.T) {
	device := newFakeDevice("0")
	options := Options{Device: device, Threads: 4}
	if got, err := Count(t.Context(), fixture.Parse("##\n##"), 1e9, options); got != 4 || err != nil {
		t.Errorf("Count(block, 1e9) = %d, %v, expected 4", got, err)
	}
	const fileCount = 20
	paths := slices.Repeat([]string{"../testdata/cubes.txt"}, fileCount)
	err := CountFiles(t.Context(), paths, nil, 6, options, func(result FileCount) error {
		if result.Active != 848 {
			t.Errorf("CountFiles() gave %+v, expected 848", result)
		}
		return nil
	})
	if got := device.sweepCount.Load(); err != nil || got != 1+fileCount || device.overlapped.Load() {
		t.Errorf("CountFiles() = %v after %d sweeps with overlap = %v, expected %d sequential sweeps",
			err, got, device.overlapped.Load(), 1+fileCount)
	}
	options.Kernel = "portable"
	_, err = Count(t.Context(), fixture.NewExample(), 6, options)
	if !strings.Contains(fmt.Sprint(err), "with a device") {
		t.Errorf("Count(Kernel and Device) = %v, expected an error about the kernel", err)
	}
}

func TestDeviceBudgetLimitsTheRun(t *testing.T) {
	const n = 80
	options := Options{Device: newFakeDevice("0"), MaxDeviceMemory: 3 << 20}
	_, err := Count(t.Context(), fixture.NewExample(), n, options)
	memoryErr, ok := errors.AsType[*MemoryError](err)
	if !ok || !memoryErr.OnDevice || memoryErr.Budget != options.MaxDeviceMemory || memoryErr.Strips < 2 ||
		!strings.Contains(err.Error(), "of device memory") {
		t.Fatalf("Count(%d) = %v, expected a MemoryError for the device, with a work directory's strips", n, err)
	}
	for cycles, expected := range map[int]bool{memoryErr.MaxCycles: true, memoryErr.MaxCycles + 1: false} {
		plan := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), cycles, options))
		if plan.Fits() != expected || plan.MaxCycles != memoryErr.MaxCycles ||
			plan.DeviceBudget != options.MaxDeviceMemory || plan.Kernel != "fake" {
			t.Errorf("NewPlan(%d) = %+v, expected Fits() = %v and the limits of %+v",
				cycles, plan, expected, *memoryErr)
		}
	}
	options.WorkDir = t.TempDir()
	if got := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), n, options)).Strips; got != memoryErr.Strips {
		t.Errorf("NewPlan(WorkDir).Strips = %d, expected %d", got, memoryErr.Strips)
	}
	got := mustRunSeries(t, fixture.NewExample(), n, options)
	expected := fixture.ReadKnownSeries("cubes", 4)[:n+1]
	if !slices.Equal(got, expected) {
		t.Errorf("Series(WorkDir) = %v, expected %v", got, expected)
	}
	_, err = Count(t.Context(), fixture.NewExample(), 6, Options{Device: options.Device, MaxDeviceMemory: 1})
	if memoryErr, ok := errors.AsType[*MemoryError](err); !ok || !memoryErr.OnDevice || memoryErr.MaxCycles != -1 {
		t.Errorf("Count(6, MaxDeviceMemory = 1) = %v, expected a MemoryError for the device", err)
	}
}

func TestPlanTimeUsesTheDevice(t *testing.T) {
	options := Options{Device: newFakeDevice("0")}
	// At n=100 an engine writes about 4.5e9 cells.
	singleRankPlan := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), 100, options))
	if got, err := singleRankPlan.EstimateSeconds(t.Context()); err != nil || got < 11 || got > 12 {
		t.Errorf("EstimateSeconds() = %v, %v, expected 7 s of startup and 4 to 5 s of sweep", got, err)
	}
	plan, _, err := NewPlanForRanks(t.Context(), fixture.NewExample(), 300, 3, options)
	if got := plan.RankDeviceMemory(); err != nil || len(got) != 3 || slices.Max(got) != plan.DeviceMemory {
		t.Errorf("RankDeviceMemory() = %v, %v, expected 3 sizes up to %d", got, err, plan.DeviceMemory)
	}
}

func TestRanksShareTheBudgetOfTheirDevice(t *testing.T) {
	const n, rankCount = 60, 2
	options := Options{Device: newFakeDevice("0"), Threads: 1}
	plan, _, err := NewPlanForRanks(t.Context(), fixture.NewExample(), n, rankCount, options)
	options.MaxDeviceMemory = fixture.Must(plan, err).DeviceMemory
	for _, c := range []struct {
		devices  [rankCount]Device
		expected string
	}{
		{[...]Device{newFakeDevice("0"), newFakeDevice("1")}, fmt.Sprint(fixture.ReadKnownSeries("cubes", 4)[n])},
		{[...]Device{newFakeDevice("0"), newFakeDevice("0")}, FormatBytes(options.MaxDeviceMemory / rankCount)},
		{[...]Device{newFakeDevice("0"), nil}, "on all ranks or on none"},
	} {
		var count int64
		var reported atomic.Value
		fixture.NewFakeNetwork(rankCount, 1).Run(func(transport fixture.FakeTransport) error {
			rankOptions := options
			rankOptions.Ranks = transport
			rankOptions.Device = c.devices[transport.Rank()]
			return ranks.Together(t.Context(), transport, func(ctx context.Context) error {
				active, err := Count(ctx, fixture.NewExample(), n, rankOptions)
				if transport.Rank() == 0 {
					count = active
				}
				return err
			}, func(err error) { reported.Store(err.Error()) })
		})
		if got := fmt.Sprint(count, reported.Load()); !strings.Contains(got, c.expected) {
			t.Errorf("Count() on %d ranks = %s, expected %q", rankCount, got, c.expected)
		}
	}
}
