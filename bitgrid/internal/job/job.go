// Package job takes a run from its options to its counts. It decides whether
// the run fits, and how: as a single strip, or in rounds of strips over a work
// directory and several ranks. It then has an [engine.Engine] sweep each strip,
// and adds up the counts. Only a box and the steady-state probe use the CPU engine directly.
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

	Engine engine.Engine // sweeps the strips
	CPU    *cpu.Engine   // for a box and the probe

	Threads                    int // 0 means this process's share of the CPUs
	SizeOverrides              boundary.Sizes
	MaxMemory, MaxDeviceMemory uint64 // 0 means no limit

	// ObserverBytes, if non-nil, returns the memory that the caller uses during a sweep of the given cycles.
	ObserverBytes func(cycles int) uint64

	WorkDir string // or ""
	Files   workdir.FileSystem
	Ranks   ranks.Transport // or nil
}

// Callbacks receive the results of a job. All functions but OnCount may be nil.
type Callbacks struct {
	// OnCount receives the count of each cycle from FirstCountedCycle on, in order, on rank 0.
	FirstCountedCycle int
	OnCount           func(cycle int, active int64) error

	// Progress is called a few thousand times at most. Calls may be concurrent and out of order.
	Progress func(Progress)

	// Taps is called once on each rank, before any cells are computed.
	Taps func(SweepInfo) ([]engine.Tap, error)

	// CheckRound is called on each rank after each round.
	// Unless it fails, rank 0 then commits the round with its result.
	CheckRound func(context.Context, RoundInfo) (workdir.CheckTotals, error)
}

// Progress is the completed Fraction of a run's work, of which Resumed was done by earlier processes.
type Progress struct{ Fraction, Resumed, CellUpdates float64 }

// SweepInfo describes what a job is about to compute.
type SweepInfo struct {
	Domain       geometry.Domain // it has fewer Cycles than the job's if the start reaches a steady state
	TileZ, TileW int             // as in engine.Footprint
	FirstColumn  int             // earlier processes computed the columns before it
	ResumedCount int64           // the population of those columns in the last cycle
	SpareBytes   uint64          // the part of the budget that the plan does not use

	Checked           workdir.CheckTotals // the last result of CheckRound in earlier processes
	UncheckedFraction float64             // of the run's work that they committed without CheckRound
}

// RoundInfo describes a round that has been computed.
type RoundInfo struct {
	Domain  geometry.Domain
	Columns geometry.Strip

	// These fields are set on rank 0 only.
	Counts            []int64 // of the cycles that are final after the round
	EarlierCycleCount int     // the number of cycles that were final before it
	LastCycleCount    int64   // the population of Columns in the last cycle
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
