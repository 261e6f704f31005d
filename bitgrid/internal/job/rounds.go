package job

import (
	"context"
	"errors"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/ranks"
)

// runRound sweeps round and merges the states. Then all ranks check it, and rank 0 commits it.
func (r *runner) runRound(ctx context.Context, round engine.Round) error {
	columns := round.Columns()
	options := sweepOptions{taps: r.taps}
	if r.rank == 0 && r.callbacks.OnProgress != nil {
		options.onProgress = newProgressTracker(&r.plan.Sweep, round, r.callbacks.OnProgress).addWords
	}
	if len(round) == 1 {
		// No other strip adds to the counts, so they are reported without waiting for the end of the round.
		options.onCount = func(cycle int, active int64) error {
			return r.totals.reportIfFinal(columns.End, cycle, active)
		}
	}
	stripCounts, err := r.sweepRound(ctx, round, options)
	if err != nil {
		return err
	}
	for _, state := range r.callbacks.States {
		if err := r.gatherState(ctx, state, len(round)); err != nil {
			return err
		}
	}
	r.totals.addCounts(stripCounts)
	checked, err := r.checkRound(ctx, round, stripCounts)
	if err != nil {
		return err
	}
	if r.rank == 0 {
		if err := r.commitRound(round, checked); err != nil {
			return err
		}
		if err := r.totals.reportFinalCounts(columns.End); err != nil {
			return err
		}
	}
	// This barrier keeps ranks from writing the next boundary while rank 0 deletes stale files.
	_, err = ranks.Broadcast(ctx, r.job.Ranks, true)
	return err
}

// sweepOptions are the receivers of one sweep of a round. The functions may be nil.
type sweepOptions struct {
	taps       []engine.Tap
	onCount    func(cycle int, active int64) error
	onProgress func(wordCount int64)
	// discardsFile omits the boundary file on the right of the round, which an earlier sweep has written.
	discardsFile bool
}

// sweepRound sweeps this rank's strip of round, if it has one. On rank 0 it returns each strip's count of each cycle.
func (r *runner) sweepRound(ctx context.Context, round engine.Round, options sweepOptions) ([][]int64, error) {
	counts := make([]int64, r.plan.Sweep.Domain.Cycles+1)
	if r.rank < len(round) {
		request := engine.SweepRequest{
			Start:             r.job.Start,
			Spec:              round[r.rank],
			Limits:            r.plan.Limits[r.rank],
			Taps:              options.taps,
			FirstCountedCycle: r.plan.FirstCountedCycle,
			OnProgress:        options.onProgress,
		}
		request.OnCount = func(cycle int, active int64) error {
			counts[cycle] = active
			if options.onCount == nil {
				return nil
			}
			return options.onCount(cycle, active)
		}
		if err := r.sweepStrip(ctx, request, options.discardsFile); err != nil {
			return nil, err
		}
	}
	rankCounts, err := ranks.Gather(ctx, r.job.Ranks, counts)
	return rankCounts[:min(len(rankCounts), len(round))], err
}

// checkRound calls Callbacks.CheckRound. It returns nil, nil if there is none.
func (r *runner) checkRound(
	ctx context.Context, round engine.Round, stripCounts [][]int64,
) (*workdir.CheckTotals, error) {
	if r.callbacks.CheckRound == nil {
		return nil, nil
	}
	info := RoundInfo{Sweep: r.plan.Sweep, Columns: round.Columns(), StripCounts: stripCounts}
	info.Repeat = func(ctx context.Context, taps []engine.Tap, state StateSaver) ([][]int64, error) {
		stripCounts, err := r.sweepRound(ctx, round, sweepOptions{taps: taps, discardsFile: true})
		if err == nil && state != nil {
			err = r.gatherState(ctx, state, len(round))
		}
		return stripCounts, err
	}
	if r.rank == 0 {
		domain := &r.plan.Sweep.Domain
		info.Counts = r.totals.counts[:domain.CountCyclesBeforeColumn(info.Columns.End)]
		info.EarlierCycleCount = domain.CountCyclesBeforeColumn(info.Columns.First)
	}
	totals, err := r.callbacks.CheckRound(ctx, info)
	if err == nil {
		return &totals, nil
	}
	r.isResumable = false
	if r.dir != nil && errors.Is(err, workdir.ErrMismatch) {
		if recordErr := workdir.RecordMismatch(r.job.Files, r.job.WorkDir, err.Error()); recordErr != nil {
			return nil, errors.Join(err, recordErr)
		}
	}
	return nil, err
}

// commitRound writes the checkpoint that follows round, if there is a work directory.
// checked is nil if the round was not checked.
func (r *runner) commitRound(round engine.Round, checked *workdir.CheckTotals) (err error) {
	if r.dir == nil {
		return nil
	}
	columns := round.Columns()
	last := &round[len(round)-1]
	checkpoint := *r.dir.Checkpoint
	checkpoint.NextColumn = columns.End
	checkpoint.Finished = last.Out == engine.NoBoundary
	checkpoint.Counts = r.totals.counts
	checkpoint.Transposed = last.Domain.Transposed
	checkpoint.BandRows = last.Sizes.BandRows
	checkpoint.TileBricks = last.Sizes.TileBricks
	checkpoint.TileSlabs = last.Sizes.TileSlabs
	if checked != nil {
		checkpoint.Audit.CheckTotals = *checked
		checkpoint.Audit.AddColumns(columns.First, columns.End)
	}
	checkpoint.States, err = r.saveStates(columns.End)
	if err != nil {
		return err
	}
	return r.dir.Commit(checkpoint)
}
