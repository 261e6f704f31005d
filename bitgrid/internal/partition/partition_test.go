package partition

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
)

// newPartitioner returns a partitioner for a square start in 4D, with a work directory.
func newPartitioner(side, n, rankCount int, hostBytes uint64, throughput engine.Throughput) Partitioner {
	rank := Rank{engine.Limits{HostBytes: hostBytes, ThreadCount: 2}, throughput}
	p := Partitioner{
		Engine:     fixture.Must(cpu.Select("")),
		Domain:     geometry.NewDomain(image.Rect(0, 0, side, side), geometry.Symmetry{}, n),
		Ranks:      slices.Repeat([]Rank{rank}, rankCount),
		HasWorkDir: true,
	}
	p.Sizes = p.Engine.ChooseSizes(p.Domain, boundary.Sizes{}, rank.Limits)
	return p
}

func TestPartitionMinimizesRounds(t *testing.T) {
	for name, c := range map[string]struct {
		Partitioner
		roundCount int
	}{
		"enough memory":            {newPartitioner(3, 400, 1, 4<<30, 220e9), 1},
		"memory limit":             {newPartitioner(3, 400, 1, 776<<20, 220e9), 3},
		"checkpoint interval":      {newPartitioner(3, 1000, 1, 100<<30, 164e9), 4},
		"disk time limit":          {newPartitioner(3, 4000, 1, 100<<40, 368e12), 1},
		"low throughput":           {newPartitioner(3, 400, 1, 4<<30, 1e6), 13},
		"no memory for one column": {newPartitioner(3, 400, 1, 100<<20, 220e9), 0},
		"three ranks":              {newPartitioner(3, 400, 3, 600<<20, 220e9), 2},
	} {
		rounds := c.Partition()
		nextColumn := 0
		limits := c.Ranks[0].Limits
		for _, spec := range slices.Concat(rounds...) {
			footprint := c.Engine.EstimateFootprint(spec, limits)
			if spec.Strip.First != nextColumn || spec.Strip.ColumnCount() < 1 || !footprint.Fits(limits) {
				t.Errorf("%s: Partition() has %+v with %d bytes, expected a strip from column %d within %d bytes",
					name, spec.Strip, footprint.HostBytes, nextColumn, limits.HostBytes)
			}
			nextColumn = spec.Strip.End
		}
		if end := c.Domain.FullStrip().End; len(rounds) != c.roundCount || rounds != nil && nextColumn != end {
			t.Errorf("%s: Partition() has %d rounds up to column %d, expected %d up to column %d",
				name, len(rounds), nextColumn, c.roundCount, end)
		}
	}
}

func TestPartitionBalancesByThroughput(t *testing.T) {
	p := newPartitioner(3, 1000, 2, 100<<30, 1e12)
	p.Ranks[1].Throughput *= 3
	if got := costmodel.NewCumulativeWork(&p.Domain).Fraction(p.Partition()[0][0].Strip); got < 0.21 || got > 0.29 {
		t.Errorf("Partition() gives the slower rank %.2f of the work, expected 0.25 ± 0.04", got)
	}
}

func TestMinFootprintIsSufficient(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		side := 1 + random.IntN(1200)
		n := random.IntN(300)
		rankCount := 1 + random.IntN(8)
		minBytes := new(newPartitioner(side, n, rankCount, 0, 1e12)).MinFootprint().HostBytes
		if new(newPartitioner(side, n, rankCount, minBytes, 1e12)).Partition() == nil {
			t.Errorf("side %d, n=%d, %d ranks: Partition() = nil with MinFootprint() = %d bytes, expected rounds",
				side, n, rankCount, minBytes)
		}
	}
}
