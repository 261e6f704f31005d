// Package gpu is the engine for OpenCL devices. One launch takes one band
// through one cycle, and the row halos stay in device memory.
// kernel/internal/gen/opencl describes the device's data layout and has the kernels.
package gpu

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
)

//go:generate go run ../../../../kernel/internal/gen opencl

//go:embed program_gen.cl
var programSource string

// An Engine sweeps strips on one device. It implements engine.Engine.
type Engine struct {
	device    opencl.Device
	deviceID  string
	reference engine.Engine // the engine that the self-check compares with
	source    string
	tuning    tuning

	reservedBytes atomic.Uint64 // the device memory of the sweeps in progress

	lifetime

	buildMutex sync.Mutex
	context    *opencl.Context // nil until the first sweep
	programs   map[geometry.Symmetry]*opencl.Program
}

// New returns the engine for device. Before its first sweep with each symmetry, it
// compares a small run with reference. The caller must close the engine.
func New(device opencl.Device, deviceID string, reference engine.Engine) *Engine {
	return &Engine{
		device:    device,
		deviceID:  deviceID,
		reference: reference,
		source:    programSource,
		tuning:    chooseTuning(&device),
		programs:  map[geometry.Symmetry]*opencl.Program{},
	}
}

// Describe implements engine.Engine.
func (e *Engine) Describe() engine.Info {
	const (
		// The fraction 1/systemShare of the device's memory is left to the display and other processes.
		systemShare = 32
		// A compute unit writes about this many cells per clock cycle.
		gpuCellsPerClock, cpuCellsPerClock = 36, 1
		startupSeconds                     = 0.6
	)
	cellsPerClock := gpuCellsPerClock
	if e.device.Type&opencl.TypeCPU != 0 {
		cellsPerClock = cpuCellsPerClock
	}
	usableBytes := findUsableBytes(&e.device)
	clockHertz := 1e6 * float64(max(e.device.ClockMegahertz, 1))
	return engine.Info{
		Name:             "opencl",
		DeviceID:         e.deviceID,
		DeviceBytes:      usableBytes - usableBytes/systemShare,
		DeviceThroughput: engine.Throughput(float64(e.device.ComputeUnitCount*cellsPerClock) * clockHertz),
		StartupSeconds:   startupSeconds,
	}
}

// SweepStrip implements engine.Engine.
func (e *Engine) SweepStrip(ctx context.Context, request engine.SweepRequest) error {
	_, err := e.timeSweep(ctx, &request)
	return err
}

// timeSweep is SweepStrip, and also returns the time between the allocation of the buffers and their release.
func (e *Engine) timeSweep(ctx context.Context, request *engine.SweepRequest) (time.Duration, error) {
	if err := e.Retain(); err != nil {
		return 0, err
	}
	defer e.Release()
	program, err := e.loadCheckedProgram(ctx, request.Spec.Domain.Symmetry)
	if err != nil {
		return 0, err
	}
	config := e.chooseConfig(request.Spec, request.Limits)
	deviceBytes := config.estimateBufferBytes()
	capacity := e.Describe().DeviceBytes
	if deviceBytes > capacity {
		return 0, fmt.Errorf("the strip does not fit %s, which has %s in buffers of at most %s",
			e.device.Name, humanize.IBytes(capacity), humanize.IBytes(e.device.MaxAllocationBytes))
	}
	defer e.reservedBytes.Add(-deviceBytes)
	otherBytes := e.reservedBytes.Add(deviceBytes) - deviceBytes
	if otherBytes > capacity-deviceBytes {
		return 0, fmt.Errorf("cannot reserve %s on %s: other runs of this process hold %s of %s",
			humanize.IBytes(deviceBytes), e.device.Name, humanize.IBytes(otherBytes), humanize.IBytes(capacity))
	}
	return runSweep(ctx, e.context.NewScope(), program, &config, request)
}

// loadCheckedProgram returns the program for symmetry. The first call builds it and runs the self-check.
func (e *Engine) loadCheckedProgram(ctx context.Context, symmetry geometry.Symmetry) (*opencl.Program, error) {
	e.buildMutex.Lock()
	defer e.buildMutex.Unlock()
	if program := e.programs[symmetry]; program != nil {
		return program, nil
	}
	// A driver may defer a part of the compilation to each kernel's first launch, which the self-check makes.
	defer opencl.SaveSignalHandlers()()
	program, err := e.buildProgram(symmetry)
	if err != nil {
		return nil, err
	}
	if err := e.runSelfCheck(ctx, program, symmetry); err != nil {
		return nil, errors.Join(err, program.Close())
	}
	e.programs[symmetry] = program
	return program, nil
}

func (e *Engine) buildProgram(symmetry geometry.Symmetry) (_ *opencl.Program, err error) {
	if e.context == nil {
		e.context, err = e.device.NewContext()
		if err != nil {
			return nil, err
		}
	}
	return e.context.BuildProgram(e.source, e.tuning.formatBuildOptions(&e.device, symmetry))
}

// Close waits until the engine is no longer retained, and releases the device. Later calls do nothing.
func (e *Engine) Close() (err error) {
	if !e.closeWhenIdle() {
		return nil
	}
	for _, program := range e.programs {
		err = errors.Join(err, program.Close())
	}
	if e.context != nil {
		err = errors.Join(err, e.context.Close())
	}
	return err
}
