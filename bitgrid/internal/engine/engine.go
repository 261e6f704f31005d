// Package engine defines the interface between a job and the code that computes
// its cells. Each subdirectory with an implementation is one engine, and package
// enginetest has the conformance suite that all of them pass.
package engine

import (
	"context"
	"runtime"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
)

// An Engine takes one strip through all cycles. Its methods are safe for concurrent use.
type Engine interface {
	// Describe returns the engine's constant properties.
	Describe() Info

	// ChooseSizes returns the boundary sizes for a new run of several strips, whose
	// ranks each have limits. Nonzero fields of overrides are kept, after rounding.
	ChooseSizes(domain geometry.Domain, overrides boundary.Sizes, limits Limits) boundary.Sizes

	// EstimateFootprint returns the resources of the fastest configuration of spec within limits.
	// If none fits, it returns those of the smallest. It allocates none of them.
	EstimateFootprint(spec StripSpec, limits Limits) Footprint

	// MeasureThroughput times the engine for about sampleSeconds, with symmetry and within limits.
	MeasureThroughput(
		ctx context.Context, symmetry geometry.Symmetry, limits Limits, sampleSeconds float64,
	) (Throughput, error)

	// Retain keeps the engine open until the matching call of Release. It fails if the engine is closed.
	Retain() error
	Release()

	// SweepStrip computes request.Spec in the configuration that EstimateFootprint describes for request.Limits.
	// A panic or runtime.Goexit in a callback is repeated in the calling goroutine, after all resources are released.
	SweepStrip(ctx context.Context, request SweepRequest) error
}

// Info is the constant properties of an Engine.
type Info struct {
	// Name is the kernel name in plans and reports.
	Name string

	// DeviceID distinguishes the devices of one host, and DeviceBytes is the memory that
	// a sweep may allocate on this one. Both are zero for an engine without a device.
	DeviceID    string
	DeviceBytes uint64

	// DeviceThroughput and ThreadThroughput are the terms of NominalThroughput.
	DeviceThroughput, ThreadThroughput Throughput

	// StartupSeconds is the approximate time that a process spends before its first sweep begins.
	StartupSeconds float64
}

// NominalThroughput returns the throughput of a sweep with threadCount threads, of which only those
// that can run at once count. It is for decisions that must not depend on a timing.
func (i Info) NominalThroughput(threadCount int) Throughput {
	return i.DeviceThroughput + Throughput(min(threadCount, runtime.GOMAXPROCS(0)))*i.ThreadThroughput
}

// Throughput is the number of cells that an engine writes per second. Skipped cells do not count.
type Throughput float64

// Limits are the resources that one sweep may use.
type Limits struct {
	HostBytes, DeviceBytes uint64
	ThreadCount            int
	// HostThreadCount is the number of threads that all ranks run on the same CPUs, at least ThreadCount.
	HostThreadCount int
	// HasTaps allows memory that only makes the delivery of patches faster. Taps work without it.
	HasTaps bool
}

// WithBytes returns l with both memory limits set to bytes. With 0 an
// engine chooses its smallest configuration, and with Unlimited its fastest.
func (l Limits) WithBytes(bytes uint64) Limits {
	l.HostBytes, l.DeviceBytes = bytes, bytes
	return l
}

// A Footprint is the resources of one sweep. A size of math.MaxUint64 means that it overflows,
// or that the device cannot allocate it at all.
type Footprint struct {
	// HostBytes includes the indexes and message buffers of the strip's
	// boundaries, and DeviceBytes too if the device shares the host's memory.
	HostBytes, DeviceBytes uint64

	ThreadCount int
	// OverlapsCoding reports that the threads code boundaries while a device computes, and compute no cells.
	OverlapsCoding bool
	// BandsInFlight is the maximum number of segments that are open at once on each boundary.
	BandsInFlight int

	// At cycle t, a tile begins where z+t is a multiple of TileZ, and w+t of TileW.
	TileZ, TileW int
}

// Fits reports whether f is within limits.
func (f Footprint) Fits(limits Limits) bool {
	return f.HostBytes <= limits.HostBytes && f.DeviceBytes <= limits.DeviceBytes
}

// Max returns f, with its bytes and its thread count raised to those of g.
func (f Footprint) Max(g Footprint) Footprint {
	f.HostBytes = max(f.HostBytes, g.HostBytes)
	f.DeviceBytes = max(f.DeviceBytes, g.DeviceBytes)
	f.ThreadCount = max(f.ThreadCount, g.ThreadCount)
	return f
}

// A SweepRequest is the arguments of Engine.SweepStrip.
type SweepRequest struct {
	Start  *pattern.Pattern
	Spec   StripSpec
	Limits Limits

	// In and Out are nil where Spec has NoBoundary.
	In, Out *boundary.Boundary

	Taps []Tap

	// OnCount, if non-nil, receives the strip's count of each cycle from
	// FirstCountedCycle on, in order, once that count is final.
	FirstCountedCycle int
	OnCount           func(cycle int, active int64) error

	// OnProgress, if non-nil, receives increments that add up to Spec.TotalWords.
	// It may be called concurrently.
	OnProgress func(wordCount int64)
}
