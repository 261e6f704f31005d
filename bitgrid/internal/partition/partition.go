// Package partition divides a run's columns into strips, and assigns
// them to ranks and rounds, from an engine's footprints and the cost model.
package partition

import (
	"math"
	"slices"
	"sort"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

const (
	// CheckpointIntervalSeconds is the approximate maximum of the work that a killed run loses.
	CheckpointIntervalSeconds = 600
	// A strip may take longer, as long as writing a further boundary at
	// diskBytesPerSecond would take more than maxDiskTimeFraction of its time.
	diskBytesPerSecond, maxDiskTimeFraction = 500e6, 0.1
)

// A Rank is the resources that one process has for a sweep.
type Rank struct {
	Limits     engine.Limits
	Throughput engine.Throughput
}

// A Partitioner divides the columns of Domain from FirstColumn on.
type Partitioner struct {
	Engine      engine.Engine
	Domain      geometry.Domain
	Sizes       boundary.Sizes
	FirstColumn int
	Ranks       []Rank
	HasWorkDir  bool // a work directory allows more than one round
}

// Partition returns the fewest rounds that the ranks' limits and CheckpointIntervalSeconds
// allow, with the time balanced among the ranks. It returns nil if the columns do not fit.
func (p *Partitioner) Partition() []engine.Round {
	if !p.estimateColumn(0).Fits(p.Ranks[0].Limits) {
		return nil
	}
	s := search{Partitioner: p, work: costmodel.NewCumulativeWork(&p.Domain), maxSeconds: math.Inf(1), maxRounds: 1}
	if p.HasWorkDir {
		s.maxRounds = math.MaxInt
	}
	best := s.findRounds()
	if best == nil {
		return nil
	}
	// Prefer strips that fit in their fastest configuration, unless that takes another round.
	s.maxRounds = len(best)
	s.requireFastest = true
	if rounds := s.findRounds(); rounds != nil {
		best = rounds
	} else {
		s.requireFastest = false
	}
	if len(p.Ranks) > 1 {
		best = s.balanceRanks(best)
	}
	return best
}

// MinFootprint returns the memory with which a work directory allows a partition, into single columns. Of those,
// the first or the second is the largest: later columns exist in no more cycles, and have no more boundaries.
func (p *Partitioner) MinFootprint() engine.Footprint {
	footprint := p.estimateColumn(0)
	if p.FirstColumn+1 < p.Domain.FullStrip().End {
		footprint = footprint.Max(p.estimateColumn(1))
	}
	return footprint
}

// estimateColumn returns the smallest footprint of the strip of that index, in a partition into single columns.
func (p *Partitioner) estimateColumn(index int) engine.Footprint {
	rank := index % len(p.Ranks)
	column := p.FirstColumn + index
	spec := p.newSpec(rank, geometry.Strip{First: column, End: column + 1})
	return p.Engine.EstimateFootprint(spec, p.Ranks[rank].Limits.WithBytes(0))
}

// FindMinRankCount returns the number of ranks like Ranks[0] that fit the run in one round, or 0 if no number does.
func (p Partitioner) FindMinRankCount() int {
	if !p.estimateColumn(0).Fits(p.Ranks[0].Limits) {
		return 0
	}
	columnCount := p.Domain.FullStrip().End
	p.Ranks = slices.Repeat(p.Ranks[:1], columnCount)
	p.HasWorkDir = false
	s := search{Partitioner: &p, work: make(costmodel.CumulativeWork, columnCount+1), maxRounds: 1}
	if rounds := s.findRounds(); rounds != nil {
		return len(rounds[0])
	}
	return 0
}

func (p *Partitioner) newSpec(rank int, strip geometry.Strip) engine.StripSpec {
	spec := engine.StripSpec{
		Domain: p.Domain,
		Strip:  strip,
		In:     engine.MessageBoundary,
		Out:    engine.MessageBoundary,
		Sizes:  p.Sizes,
	}
	if strip.First == 0 {
		spec.In = engine.NoBoundary
	} else if rank == 0 {
		spec.In = engine.FileBoundary
	}
	if strip.End == p.Domain.FullStrip().End {
		spec.Out = engine.NoBoundary
	} else if rank == len(p.Ranks)-1 {
		spec.Out = engine.FileBoundary
	}
	return spec
}

// A search is a greedy partition: from left to right, each strip is as wide as the constraints allow.
type search struct {
	*Partitioner
	work costmodel.CumulativeWork

	maxRounds      int
	maxSeconds     float64 // the time limit of a strip of more than one column
	requireFastest bool    // a strip must fit in its fastest configuration, not only in its smallest
	useAllRanks    bool    // reserve one column for each remaining rank of each remaining round
}

// findRounds returns nil if the columns do not fit.
func (s *search) findRounds() (rounds []engine.Round) {
	first := s.FirstColumn
	end := s.Domain.FullStrip().End
	for len(rounds) < s.maxRounds && first < end {
		var round engine.Round
		for rank := 0; rank < len(s.Ranks) && first < end; rank++ {
			maxEnd := end
			if s.useAllRanks {
				maxEnd = max(first+1, end-((s.maxRounds-len(rounds))*len(s.Ranks)-rank-1))
			}
			strip := s.findWidestStrip(rank, first, maxEnd)
			if strip.ColumnCount() == 0 {
				return nil
			}
			round = append(round, s.newSpec(rank, strip))
			first = strip.End
		}
		rounds = append(rounds, round)
	}
	if first < end {
		return nil
	}
	return rounds
}

// findWidestStrip returns the widest strip of rank within the columns first ≤ column < maxEnd. It may be empty.
func (s *search) findWidestStrip(rank, first, maxEnd int) geometry.Strip {
	limits := s.Ranks[rank].Limits
	tuningLimits := limits.WithBytes(0)
	if s.requireFastest {
		tuningLimits = limits.WithBytes(engine.Unlimited)
	}
	isAllowed := func(end int) bool {
		spec := s.newSpec(rank, geometry.Strip{First: first, End: end})
		fits := s.Engine.EstimateFootprint(spec, tuningLimits).Fits(limits)
		return fits && (end == first+1 || s.meetsTimeLimit(rank, &spec))
	}
	// The last strip has no boundary on its right, so it may fit when a narrower one does not.
	if isAllowed(maxEnd) {
		return geometry.Strip{First: first, End: maxEnd}
	}
	columnCount := sort.Search(maxEnd-first, func(i int) bool { return !isAllowed(first + i + 1) })
	return geometry.Strip{First: first, End: first + columnCount}
}

func (s *search) estimateSeconds(rank int, strip geometry.Strip) float64 {
	return s.work.Fraction(strip) * costmodel.EstimateSeconds(&s.Domain, s.Ranks[rank].Throughput)
}

func (s *search) meetsTimeLimit(rank int, spec *engine.StripSpec) bool {
	seconds := s.estimateSeconds(rank, spec.Strip)
	if !s.HasWorkDir || seconds <= CheckpointIntervalSeconds {
		return seconds <= s.maxSeconds
	}
	// A further boundary would be in the middle of the strip.
	writeSeconds := costmodel.EstimateFileBytes(spec.Format((spec.Strip.First+spec.Strip.End)/2)) / diskBytesPerSecond
	return seconds <= min(s.maxSeconds, writeSeconds/maxDiskTimeFraction)
}

// balanceRanks bisects maxSeconds for the lowest value that needs no more rounds than best has.
func (s *search) balanceRanks(best []engine.Round) []engine.Round {
	const iterationCount = 14
	lowSeconds, highSeconds := 0.0, 0.0
	for rank := range s.Ranks {
		remaining := geometry.Strip{First: s.FirstColumn, End: len(s.work) - 1}
		highSeconds = max(highSeconds, s.estimateSeconds(rank, remaining))
	}
	s.useAllRanks = true
	s.maxSeconds = 2 * highSeconds
	for range iterationCount {
		if rounds := s.findRounds(); rounds != nil {
			best = rounds
			highSeconds = s.maxSeconds
		} else {
			lowSeconds = s.maxSeconds
		}
		s.maxSeconds = (lowSeconds + highSeconds) / 2
	}
	return best
}
