package bitgrid

import (
	"image"
	"io"
	"slices"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/job"
)

// An Observer receives layers from a run as packed rows.
// It may also implement [StatefulObserver] and [RoundChecker].
type Observer interface {
	// Bytes returns the memory that the observer uses if the given number of
	// cycles is computed. It is included in the run's plan and budget.
	Bytes(cycles int) uint64

	// Taps is called once the run is admitted, before any cells are computed. An error ends the run.
	Taps(Sweep) ([]Tap, error)
}

// A StatefulObserver is an [Observer] that sees a whole run although that is resumed or has several ranks.
//
// Its state is what its taps have collected. After each round, the states of the other ranks are merged into
// that of rank 0, which is then saved with the checkpoint. A resumed or finished run merges the saved state
// on rank 0, after Taps. A later call may have the start at another position, so a state must hold its
// coordinates relative to the minimum of the start's bounds. None of these methods runs concurrently with a tap.
//
// A plan assumes that a saved state has the size of [Observer.Bytes], unless it is that of a [RoundChecker].
//
// A work directory refuses a call for which it lacks a state, and while it is unfinished, also a call that would
// not continue all its states. The state of a [RoundChecker] is exempt: [Sweep.Unchecked] reports such a gap.
type StatefulObserver interface {
	Observer

	// DescribeState returns a name of up to 32 lower-case letters, digits and underscores that is unique in
	// the run, and a description of what the observer collects, such as "the cells of z=2 at cycle 9".
	// A saved state is used only if both are equal.
	DescribeState() (name, request string)

	// Settings returns a short text that is saved with the state. It is [Sweep.Settings] of a later call.
	Settings() string

	// WriteState writes the state, which may be large. MergeState adds a result of it, and must read to the end.
	WriteState(io.Writer) error
	MergeState(io.Reader) error
	// ResetState empties the state of a rank other than 0, once that has been sent.
	ResetState()
}

// A Sweep describes what a call is about to compute.
type Sweep struct {
	Cycles int // less than n if the start reaches a steady state; taps still receive the later cycles
	Kernel string
	Spare  uint64 // the bytes of the budget that the plan does not use

	// RunCycles is the n of the call, or the larger n of the finished work directory that answers it.
	RunCycles int

	// At cycle t, a tile of the engine begins where z+t is a multiple of TileZ, and w+t of TileW.
	TileZ, TileW int

	// Partial reports that this call does not compute all cells, because there are other ranks or the run is resumed.
	Partial bool
	// Resumed reports that earlier calls have computed a part of the run, and Finished that they have computed all.
	Resumed, Finished bool
	// Earlier is the number of active cells of the last cycle in that part.
	Earlier int64

	// Checked is the last result of [RoundChecker.CheckRound] in earlier calls. Unchecked is
	// the fraction of the run's work that they committed without a RoundChecker.
	Checked   CheckTotals
	Unchecked float64

	// Settings is the result of [StatefulObserver.Settings] that was saved for this observer, or "" if there is none.
	Settings string

	domain           geometry.Domain
	remainingColumns geometry.Strip
}

// newSweep converts info, which describes j.
func newSweep(j *job.Job, info job.SweepInfo) Sweep {
	remainingColumns := geometry.Strip{First: info.FirstColumn, End: info.Domain.FullStrip().End}
	isResumed := info.FirstColumn > 0
	return Sweep{
		Cycles:           info.Domain.Cycles,
		Kernel:           j.Engine.Describe().Name,
		Spare:            info.SpareBytes,
		RunCycles:        info.RunCycles,
		TileZ:            info.TileZ,
		TileW:            info.TileW,
		Partial:          isResumed || j.Ranks != nil && j.Ranks.Size() > 1,
		Resumed:          isResumed,
		Finished:         remainingColumns.ColumnCount() == 0,
		Earlier:          info.ResumedCount,
		Checked:          CheckTotals(info.Checked),
		Unchecked:        info.UncheckedFraction,
		domain:           info.Domain,
		remainingColumns: remainingColumns,
	}
}

// Covers returns the x and y of cycle that remain to be computed, by all ranks together.
// It extends far past the active cells, except on the side that earlier calls have computed.
func (s Sweep) Covers(cycle int) image.Rectangle {
	return s.domain.ComputeArea(s.remainingColumns, cycle)
}

// A Tap requests the cells of Layers in Cycles.
type Tap struct {
	Cycles Span
	Layers Layers

	// Receive gets each requested active cell in exactly one patch, in unspecified
	// order. It may be called concurrently. If it fails, the run ends with its error.
	Receive func(Patch) error
}

// collectEngineTaps returns the taps of observer for sweep.
func collectEngineTaps(observer Observer, sweep Sweep) (engineTaps []engine.Tap, err error) {
	taps, err := observer.Taps(sweep)
	if err != nil {
		return nil, err
	}
	for _, tap := range taps {
		engineTaps = append(engineTaps, tap.toEngineTap(sweep.domain.Symmetry))
	}
	return engineTaps, nil
}

func (t Tap) toEngineTap(symmetry geometry.Symmetry) engine.Tap {
	receive := func(source engine.Patch) error {
		patch := newPatch(source, symmetry, t.Layers)
		if !source.ZeroHalo {
			buffer := maskedRowsPool.Get().(*[]uint64)
			defer maskedRowsPool.Put(buffer)
			wordCount := (source.ZEnd - source.Z0) * source.RowCount
			*buffer = slices.Grow((*buffer)[:0], wordCount)[:wordCount]
			patch.maskedRows = *buffer
		}
		return t.Receive(patch)
	}
	return engine.Tap{
		First:   t.Cycles.Min,
		Last:    t.Cycles.Max,
		Layers:  t.Layers.toCanonicalTile(symmetry),
		Receive: receive,
	}
}
