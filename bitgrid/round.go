package bitgrid

import (
	"context"
	"image"

	"conwaycubes/bitgrid/internal/geometry"
)

// A RoundChecker is an [Observer] that checks each round of a run. A round is one strip for
// each rank, and is followed by a checkpoint. A run without a work directory has one round.
type RoundChecker interface {
	Observer

	// CheckRound is called on every rank, after the taps have received all patches of round and
	// before its checkpoint is committed. If it fails, the round is not committed, and the run
	// ends with its error. Otherwise the checkpoint records that the round was checked, and stores
	// the totals that rank 0 returns. They should include [Sweep.Checked] and all rounds since.
	CheckRound(ctx context.Context, round Round) (CheckTotals, error)
}

// CheckTotals is how much of a run a [RoundChecker] has compared.
type CheckTotals struct {
	LayerCount                 int
	CellCount, ActiveCellCount int64
}

// A Round is a part of a run that has just been computed. Its exported fields are set on rank 0 only.
type Round struct {
	// Counts has the counts from cycle 0 on, as far as they are final after this round, and at most to [Sweep.Cycles].
	// The first EarlierCycleCount of them were final before it. The checker must not modify or retain the slice.
	Counts            []int64
	EarlierCycleCount int

	// Active is the number of active cells of the last cycle within this round.
	Active int64

	domain  geometry.Domain
	columns geometry.Strip
}

// Covers returns the x and y of cycle that the round has computed.
// Where it has no adjacent round, it extends far past the active cells.
func (r Round) Covers(cycle int) image.Rectangle {
	return computeCoveredArea(&r.domain, r.columns, cycle)
}
