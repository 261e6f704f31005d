// Package hyper runs Conway Cubes in any number of dimensions, from a 2D start.
//
// A layer depends only on how many of its extra coordinates lie at each distance
// from the start, and only on small values of those counts. The whole grid is
// therefore a small decision diagram whose leaves are bit-packed layers. A leaf
// stores only the occupied parts of the plane. The diagram grows quickly with
// the number of cycles: in 3 and 4 dimensions, package bitgrid reaches many more.
//
// docs/dimensions.md explains the method.
package hyper

import (
	"context"
	"math/big"

	"conwaycubes/bitgrid/pattern"
)

//go:generate go run ../../kernel/internal/gen layers

// The range of supported dimensions.
const (
	MinDims = 2
	MaxDims = 1000
)

// Options configure a run. They do not affect the result.
type Options struct {
	// MaxMemory, if nonzero, lowers the memory budget to this number of bytes, as in bitgrid.Options.
	MaxMemory uint64

	// Progress, if non-nil, is called periodically with the cycle being computed and the bytes reserved.
	Progress func(cycle int, bytes uint64)
}

// Count returns the number of active cells after n cycles. Once the state repeats,
// in place or translated, it skips all remaining whole periods.
//
// Memory use cannot be predicted. A run that exceeds the budget stops with a
// *bitgrid.MemoryError, whose MaxCycles is the last cycle reached.
func Count(ctx context.Context, start *pattern.Pattern, dims, n int, o Options) (*big.Int, error) {
	g, err := NewGrid(ctx, start, dims, n, o)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	// The remaining periods only translate the cells. Count omits that, so no coordinate can overflow.
	if _, err := g.stepToWholePeriods(ctx, n); err != nil {
		return nil, err
	}
	return g.Population(ctx)
}

// Series is like [Count], but calls onCount with the count of every cycle from 0
// to n, in order. If onCount returns an error, Series stops and returns it.
func Series(
	ctx context.Context,
	start *pattern.Pattern,
	dims, n int,
	o Options,
	onCount func(cycle int, active *big.Int) error,
) error {
	g, err := NewGrid(ctx, start, dims, n, o)
	if err != nil {
		return err
	}
	defer g.Close()
	var periodCounts []*big.Int // the counts of the first whole period after its detection
	for cycle := 0; ; cycle++ {
		var active *big.Int
		if g.period > 0 && len(periodCounts) == g.period {
			active = new(big.Int).Set(periodCounts[(cycle-g.cycle-1)%g.period])
			err = ctx.Err()
		} else {
			active, err = g.advanceAndCount(ctx, cycle)
			if err == nil && g.period > 0 {
				periodCounts = append(periodCounts, new(big.Int).Set(active))
				err = g.reserveCount(active)
			}
		}
		if err != nil {
			return err
		}
		if err := onCount(cycle, active); err != nil || cycle == n {
			return err
		}
	}
}

// advanceAndCount steps g to cycle, which must be g.cycle or the next, and returns its population.
func (g *Grid) advanceAndCount(ctx context.Context, cycle int) (*big.Int, error) {
	if g.cycle < cycle {
		if err := g.Step(ctx); err != nil {
			return nil, err
		}
	}
	return g.Population(ctx)
}

// reserveCount reserves the memory to retain a copy of count, the population of g.cycle.
func (g *Grid) reserveCount(count *big.Int) error {
	const overheadBytes = 128 // the big.Int, its spare capacity, and the growth of the slice that points to it
	if !g.tracker.reserveBytes(overheadBytes + count.BitLen()/8) {
		g.cycle-- // MaxCycles must be a cycle that was reported
	}
	return g.checkError()
}
