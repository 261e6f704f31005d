package costmodel

import (
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

// A Makespan is the length of a run's critical path, in units that do not depend on the engine's throughput.
type Makespan struct {
	CellWrites float64
	// HostSeconds is the time that the host spends coding boundaries, concurrently with a device.
	HostSeconds float64
}

// Seconds returns the time of the run, if each rank has throughput.
func (m Makespan) Seconds(throughput engine.Throughput) float64 {
	return max(m.CellWrites/float64(throughput), m.HostSeconds)
}

// EstimateMakespan returns the makespan of one or more rounds. footprint is that of a typical strip.
func EstimateMakespan(rounds []engine.Round, footprint engine.Footprint) (m Makespan) {
	first := &rounds[0][0]
	runCellWrites := EstimateCellWrites(&first.Domain)
	if !first.HasBoundary() {
		return Makespan{CellWrites: runCellWrites}
	}
	// Each rank starts after the first bands of the previous rank, which take a quarter longer than the mean.
	pipelineDelay := min(1, 1.25*float64(footprint.BandsInFlight)/float64(first.BandCount()))
	work := NewCumulativeWork(&first.Domain)
	for _, round := range rounds {
		var maxWork, totalWork, maxHostSeconds float64
		for i := range round {
			stripWork := work.Fraction(round[i].Strip)
			if footprint.OverlapsCoding {
				hostSeconds := estimateCodingSeconds(&round[i]) / float64(max(footprint.ThreadCount, 1))
				maxHostSeconds = max(maxHostSeconds, hostSeconds)
			} else {
				stripWork += estimateCodingWork(&round[i], work)
			}
			maxWork = max(maxWork, stripWork)
			totalWork += stripWork
		}
		m.CellWrites += runCellWrites * (maxWork + (totalWork-maxWork)*pipelineDelay)
		m.HostSeconds += maxHostSeconds
	}
	return m
}

// estimateCodingWork returns the cost of coding the files of spec on the threads that also sweep it,
// as a fraction of the run's work.
func estimateCodingWork(spec *engine.StripSpec, work CumulativeWork) (fraction float64) {
	const costPerAdjacentColumn = 0.8
	if spec.In == engine.FileBoundary {
		fraction += work.Fraction(geometry.Strip{First: spec.Strip.First, End: spec.Strip.First + 1})
	}
	if spec.Out == engine.FileBoundary {
		fraction += work.Fraction(geometry.Strip{First: spec.Strip.End - 1, End: spec.Strip.End})
	}
	return costPerAdjacentColumn * fraction
}

// estimateCodingSeconds returns the time that one core takes to read and write the boundaries of spec.
func estimateCodingSeconds(spec *engine.StripSpec) float64 {
	// The rates are in uncompressed bytes per second. A message is only copied and checksummed.
	const decodeRate, encodeRate, copyRate = 1.1e9, 0.5e9, 5e9
	estimate := func(kind engine.BoundaryKind, column int, fileRate float64) float64 {
		switch kind {
		case engine.FileBoundary:
			return EstimateRawBytes(spec.Format(column)) / fileRate
		case engine.MessageBoundary:
			return EstimateRawBytes(spec.Format(column)) / copyRate
		}
		return 0
	}
	return estimate(spec.In, spec.Strip.First, decodeRate) + estimate(spec.Out, spec.Strip.End, encodeRate)
}
