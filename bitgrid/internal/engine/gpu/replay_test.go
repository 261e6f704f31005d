package gpu

import (
	"image"
	"slices"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/internal/partition"
)

// The simulated hardware: an H100 with 80 GB in each host, and links of 100 Gbit/s.
var simulatedDevice = opencl.Device{
	Type:               opencl.TypeGPU,
	MemoryBytes:        81079 << 20,
	MaxAllocationBytes: 81079 << 18,
	ComputeUnitCount:   132,
	ClockMegahertz:     1980,
}

const linkBytesPerSecond, linkLatencySeconds = 12.5e9, 5e-3

// estimateBandSeconds divides stripSeconds among the bands of spec, in proportion to their words.
func estimateBandSeconds(e *Engine, spec engine.StripSpec, stripSeconds float64) []float64 {
	c := e.chooseConfig(spec, unlimited)
	seconds := make([]float64, c.bandCount())
	totalWords := 0.0
	for band := range seconds {
		for t := range spec.Domain.Cycles + 1 {
			seconds[band] += float64(c.countBandWords(band, t))
		}
		totalWords += seconds[band]
	}
	for band := range seconds {
		seconds[band] *= stripSeconds / totalWords
	}
	return seconds
}

// replayRound returns the virtual time of round. A band begins when its incoming segment has
// arrived and a buffer is free for its outgoing one. Transfers overlap with the kernels.
func replayRound(e *Engine, round engine.Round, singleDeviceSeconds float64) float64 {
	work := costmodel.NewCumulativeWork(&round[0].Domain)
	bandCount := round[0].BandCount()
	bufferCount := round[0].SegmentsInFlight(1)
	// finished[rank][band] is when the rank ends the band, and arrived[rank][band] when it has that band's segment.
	var bandSeconds, finished, arrived [][]float64
	for _, spec := range round {
		bandSeconds = append(bandSeconds, estimateBandSeconds(e, spec, work.Fraction(spec.Strip)*singleDeviceSeconds))
		finished = append(finished, make([]float64, bandCount))
		arrived = append(arrived, make([]float64, bandCount))
	}
	lookUpTime := func(times [][]float64, rank, band int) float64 {
		if rank == len(round) || band < 0 {
			return 0
		}
		return times[rank][band]
	}
	for band := range bandCount {
		for rank, spec := range round {
			if rank > 0 {
				format := spec.Format(spec.Strip.First)
				pencilCount := new(format.Tiling()).MaxPencilCount(format.FirstCycle(band), spec.Domain.Cycles)
				segmentBytes := pencilCount * float64(format.Sizes.BandRows) * wordBytes
				bufferFreeTime := lookUpTime(finished, rank, band-bufferCount)
				sendTime := max(finished[rank-1][band], lookUpTime(arrived, rank, band-1), bufferFreeTime)
				arrived[rank][band] = sendTime + linkLatencySeconds + segmentBytes/linkBytesPerSecond
			}
			bufferFreeTime := lookUpTime(arrived, rank+1, band-bufferCount)
			beginTime := max(arrived[rank][band], lookUpTime(finished, rank, band-1), bufferFreeTime)
			finished[rank][band] = beginTime + bandSeconds[rank][band]
		}
	}
	return finished[len(round)-1][bandCount-1]
}

// BenchmarkCluster replays the real partition of the example at n=2000 on 16
// devices in virtual time, at the engine's nominal throughput.
func BenchmarkCluster(b *testing.B) {
	const cycles, rankCount = 2000, 16
	e := New(simulatedDevice, "", nil)
	info := e.Describe()
	domain := geometry.NewDomain(image.Rect(0, 0, 3, 3), geometry.Symmetry{}, cycles)
	rank := partition.Rank{
		Limits:     engine.Limits{HostBytes: 120 << 30, DeviceBytes: info.DeviceBytes, ThreadCount: 16},
		Throughput: info.DeviceThroughput,
	}
	partitioner := partition.Partitioner{
		Engine: e,
		Domain: domain,
		Sizes:  e.ChooseSizes(domain, boundary.Sizes{}, rank.Limits),
		Ranks:  slices.Repeat([]partition.Rank{rank}, rankCount),
	}
	singleDeviceSeconds := costmodel.EstimateSeconds(&domain, info.DeviceThroughput)
	seconds := 0.0
	for b.Loop() {
		rounds := partitioner.Partition()
		if len(rounds) != 1 {
			b.Fatalf("Partition() returned %d rounds, expected 1; the run needs %d ranks",
				len(rounds), partitioner.FindMinRankCount())
		}
		seconds = replayRound(e, rounds[0], singleDeviceSeconds)
	}
	b.ReportMetric(seconds, "simulated-s")
	b.ReportMetric(100*singleDeviceSeconds/seconds/rankCount, "%efficiency")
}
