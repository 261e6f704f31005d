// Package job takes a run from its options to its counts. [Job.Run] plans it as rounds of strips, of which a
// single strip in one round is the simplest case. It has an [engine.Engine] sweep each strip, adds up the counts,
// and commits each round to the work directory, if there is one.
// Only a box and the steady-state probe use the CPU engine directly.
package job

import (
	"context"
	"runtime"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// A Job is a start with validated options.
type Job struct {
	Start  *pattern.Pattern
	Domain geometry.Domain

	Engine engine.Engine // the engine that sweeps the strips
	CPU    *cpu.Engine   // the engine of a box and of the probe

	Threads                    int // the maximum number of threads; 0 means this process's share of the CPUs
	SizeOverrides              boundary.Sizes
	MaxMemory, MaxDeviceMemory uint64 // 0 means no limit

	// BatchBudget, if nonzero, is a budget from which the caller has reserved SmallBytes for this job.
	// Run then reserves nothing, and returns ErrNotSmall instead of using more.
	BatchBudget uint64

	// ObserverBytes, if non-nil, returns the memory that the caller uses during a sweep of the given cycles.
	ObserverBytes func(cycles int) uint64
	// StateBytes, if non-nil, estimates the size of the states that a checkpoint of that sweep saves.
	StateBytes func(cycles int) uint64

	WorkDir string // the path of the work directory, or "" for none
	Files   workdir.FileSystem
	Ranks   ranks.Transport // nil means a single process
}

// Callbacks receive the results of a job. All functions but OnCount may be nil.
type Callbacks struct {
	// OnCount receives the count of each cycle from FirstCountedCycle on, in order, on rank 0.
	FirstCountedCycle int
	OnCount           func(cycle int, active int64) error

	// OnProgress is called a few thousand times at most, on rank 0. Calls may be concurrent and out of order.
	// Of the completed fraction of the run's cellUpdates, earlier processes have committed resumedFraction.
	OnProgress func(fraction, resumedFraction, cellUpdates float64)

	// Taps is called once on each rank, before any cells are computed.
	Taps func(SweepInfo) ([]engine.Tap, error)

	// States hold what the taps collect. They require Taps.
	States []State

	// CheckRound is called on each rank after each round. Unless it fails, rank 0 then commits the round with
	// its result. An error that wraps workdir.ErrMismatch is recorded in the work directory. It requires Taps.
	CheckRound func(context.Context, RoundInfo) (workdir.CheckTotals, error)
}

// SweepInfo describes what a job is about to compute.
type SweepInfo struct {
	Domain       geometry.Domain // it has fewer Cycles than the job's if the start reaches a steady state
	RunCycles    int             // the job's number of cycles, or the larger one of a finished work directory
	TileZ, TileW int             // the tile sizes, as in engine.Footprint
	FirstColumn  int             // earlier processes computed the columns before it
	ResumedCount int64           // the population of those columns in the last cycle
	SpareBytes   uint64          // the part of the budget that the plan does not use

	Checked           workdir.CheckTotals // the last result of CheckRound in earlier processes
	UncheckedFraction float64             // the fraction of the run's work that they committed without CheckRound
	Settings          map[string]string   // the settings of the states that they saved, by name
}

// RoundInfo describes a round that has been computed.
type RoundInfo struct {
	Sweep   SweepInfo
	Columns geometry.Strip

	// Repeat computes the round again for taps, and then merges state, if it is non-nil, on rank 0.
	// It returns the new StripCounts. All ranks must call it.
	Repeat func(ctx context.Context, taps []engine.Tap, state StateSaver) ([][]int64, error)

	// These fields are set on rank 0 only.
	StripCounts       [][]int64 // each strip's part of each cycle's count
	Counts            []int64   // the counts of the cycles that are final after the round
	EarlierCycleCount int       // the number of cycles that were final before it
}

// ThreadCount returns Threads, or its default for a job of one rank.
func (j *Job) ThreadCount() int {
	if j.Threads == 0 {
		return runtime.GOMAXPROCS(0)
	}
	return j.Threads
}

// newSingleStripSpec returns the spec of all columns, for the given cycles.
func (j *Job) newSingleStripSpec(cycles int) engine.StripSpec {
	spec := engine.StripSpec{Domain: j.Domain, Sizes: j.SizeOverrides}
	spec.Domain.Cycles = cycles
	spec.Strip = spec.Domain.FullStrip()
	return spec
}

// reservedBytes returns the size of a process's reservation during a sweep of sweepBytes and the given cycles.
func (j *Job) reservedBytes(sweepBytes uint64, cycles int) uint64 {
	if j.ObserverBytes != nil {
		sweepBytes = engine.AddBytes(sweepBytes, j.ObserverBytes(cycles))
	}
	return engine.AddBytes(sweepBytes, uint64(j.Start.Bytes()))
}

// peakBytes returns the memory of the whole process during that sweep.
func (j *Job) peakBytes(sweepBytes uint64, cycles int) uint64 {
	return engine.AddBytes(j.reservedBytes(sweepBytes, cycles), memory.ProcessOverheadBytes)
}

// availableBytes returns the largest sweepBytes whose peakBytes fit budget, or 0.
func (j *Job) availableBytes(budget uint64, cycles int) uint64 {
	return budget - min(budget, j.peakBytes(0, cycles))
}
