package bitgrid

import (
	"context"
	"image"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/job"
)

// A RoundChecker is an [Observer] that checks each round of a run. A round is one strip for each rank, and
// is followed by a checkpoint. A run without a work directory has one round. A run has at most one RoundChecker.
type RoundChecker interface {
	Observer

	// CheckRound is called on every rank, after the taps have received all patches of round and before its
	// checkpoint is committed. If it fails, the round is not committed, and the run ends with its error.
	// An error that wraps [ErrMismatch] also makes the work directory refuse all later calls.
	//
	// Otherwise the checkpoint records that the round was checked, and stores the totals that rank 0 returns.
	// They should include [Sweep.Checked] and all rounds since.
	CheckRound(ctx context.Context, round Round) (CheckTotals, error)
}

// CheckTotals is how much of a run a [RoundChecker] has compared.
type CheckTotals struct {
	LayerCount                 int
	CellCount, ActiveCellCount int64
}

// A Round is a part of a run that has just been computed. Its exported fields are set on rank 0 only.
// The checker must not modify or retain its slices.
type Round struct {
	// Counts has the counts from cycle 0 on, as far as they are final after this round, and at most to [Sweep.Cycles].
	// The first EarlierCycleCount of them were final before it.
	Counts            []int64
	EarlierCycleCount int

	// StripCounts has, for each strip of this round, its part of the count of every cycle to [Sweep.Cycles].
	StripCounts [][]int64
	// Active is the number of active cells of the last cycle within this round.
	Active int64

	sweep   Sweep
	columns geometry.Strip
	repeat  func(context.Context, []engine.Tap, job.StateSaver) ([][]int64, error)
}

// newRound converts info, which describes a round of j.
func newRound(j *job.Job, info job.RoundInfo) Round {
	round := Round{
		Counts:            info.Counts,
		EarlierCycleCount: info.EarlierCycleCount,
		StripCounts:       info.StripCounts,
		sweep:             newSweep(j, info.Sweep),
		columns:           info.Columns,
		repeat:            info.Repeat,
	}
	for _, counts := range info.StripCounts {
		round.Active += counts[len(counts)-1]
	}
	return round
}

// Covers returns the x and y of cycle that the round has computed.
// Where it has no adjacent round, it extends far past the active cells.
func (r Round) Covers(cycle int) image.Rectangle { return r.sweep.domain.ComputeArea(r.columns, cycle) }

// Repeat computes the round again for observer alone, whose taps get no cycle past [Sweep.Cycles].
// The observer's memory must be within the checker's Bytes. A [StatefulObserver] is merged on rank 0, but not saved.
// Every rank must make the call, during CheckRound. Rank 0 gets the StripCounts of the repetition.
func (r Round) Repeat(ctx context.Context, observer Observer) (stripCounts [][]int64, err error) {
	taps, err := collectEngineTaps(observer, r.sweep)
	if err != nil {
		return nil, err
	}
	state, _ := observer.(job.StateSaver)
	return r.repeat(ctx, taps, state)
}
