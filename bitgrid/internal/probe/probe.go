// Package probe detects whether a start reaches a steady state within its first
// cycles, by stepping a small box on the CPU. The count of any later cycle is then known.
package probe

import (
	"context"
	"errors"
	"math"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// The limits of a probe. Starts that reach a steady state do so within a few cycles.
const (
	MaxCycles = 64
	MaxBytes  = 128 << 20
)

// maxPopulation returns the population at which the probe of a start with
// startPopulation cells stops. A chaotic start exceeds it in ten to twenty cycles.
func maxPopulation(startPopulation int64, symmetry geometry.Symmetry) int64 {
	// In samples of a million or more small starts, those that reached a steady
	// state first grew by a factor of at most 341 in 4D, and 38 in 3D.
	const (
		factor             = 8
		allowance          = 1 << 14
		allowancePerCell3D = 256
	)
	if symmetry.Is3D {
		return factor*startPopulation + min(allowance, allowancePerCell3D*startPopulation)
	}
	return factor*startPopulation + allowance
}

// A Result is the outcome of a probe.
type Result struct {
	Steady bool
	Cycle  int   // the first cycle of the steady state
	Active int64 // the population of the steady state

	OutOfMemory bool   // the probe stopped at its memory limit
	PeakBytes   uint64 // an upper bound on the memory that it used
}

// DetectSteadyState probes start within limits.HostBytes. It ignores domain.Cycles.
func DetectSteadyState(
	ctx context.Context,
	start *pattern.Pattern,
	domain geometry.Domain,
	cpuEngine *cpu.Engine,
	limits engine.Limits,
) (Result, error) {
	limits.HostBytes = min(limits.HostBytes, MaxBytes) / 2 // for each of two boxes
	newSpec := func(cycleCount int) engine.StripSpec {
		domain.Cycles = cycleCount
		return engine.StripSpec{
			Domain: domain,
			Strip:  domain.FullStrip(),
			// A single band has the least memory and the fewest tasks.
			Sizes: boundary.Sizes{BandRows: math.MaxInt, TileBricks: kernel.MaxBricks},
		}
	}
	estimateBytes := func(cycleCount int) uint64 {
		return cpuEngine.EstimateBoxFootprint(newSpec(cycleCount), limits).HostBytes
	}
	// Most starts are decided early, so the box is doubled as needed, from smallBoxBytes on.
	const smallBoxBytes = 256 << 10
	var peakBytes uint64
	cycleCount := 0
	for cycleCount < MaxCycles {
		previousCycleCount := cycleCount
		cycleCount = min(max(2*cycleCount, 2), MaxCycles)
		if cycleCount < MaxCycles && estimateBytes(2*cycleCount) <= min(smallBoxBytes, limits.HostBytes) {
			continue
		}
		for cycleCount > previousCycleCount && estimateBytes(cycleCount) > limits.HostBytes {
			cycleCount--
		}
		if cycleCount == previousCycleCount {
			return Result{OutOfMemory: true, PeakBytes: peakBytes}, nil
		}
		peakBytes = 2 * estimateBytes(cycleCount)
		newBox := func() (*cpu.Box, error) { return cpuEngine.NewBox(ctx, start, newSpec(cycleCount), limits) }
		result, decided, err := stepUntilSteady(ctx, domain.Symmetry, newBox)
		if decided || err != nil {
			result.PeakBytes = peakBytes
			return result, err
		}
	}
	return Result{PeakBytes: peakBytes}, nil
}

// stepUntilSteady steps a box until it is in a steady state, exceeds maxPopulation, or
// reaches its last cycle. decided is false in the last case.
func stepUntilSteady(
	ctx context.Context,
	symmetry geometry.Symmetry,
	newBox func() (*cpu.Box, error),
) (result Result, decided bool, err error) {
	current, err := newBox()
	if err != nil {
		return Result{}, false, err
	}
	defer func() { err = errors.Join(err, current.Close()) }()
	// previous holds the cycle before current. It is created and stepped only when the population repeats.
	var previous *cpu.Box
	limit := maxPopulation(current.Population(), symmetry)
	for !current.AtLastCycle() && current.Population() <= limit {
		previousPopulation := current.Population()
		if err := current.Step(ctx); err != nil {
			return Result{}, false, err
		}
		if current.Population() != previousPopulation {
			continue
		}
		if previous == nil {
			previous, err = newBox()
			if err != nil {
				return Result{}, false, err
			}
			defer func() { err = errors.Join(err, previous.Close()) }()
		}
		for previous.Cycle() < current.Cycle()-1 {
			if err := previous.Step(ctx); err != nil {
				return Result{}, false, err
			}
		}
		if current.IsSubsetOf(previous) {
			return Result{Steady: true, Cycle: previous.Cycle(), Active: previousPopulation}, true, nil
		}
	}
	return Result{}, current.Population() > limit, nil
}
