package bitgrid

import (
	"image"
	"math"
	"slices"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/job"
)

// A Watch receives the cells of selected layers during a run, which never stores
// the whole grid. It is an error if the call computes only a part of the run.
type Watch struct {
	Layers Layers
	From   int // the first cycle to visit

	// Visit is called once for each active cell of each cycle, in unspecified
	// order. If it fails, the run ends with its error.
	Visit func(cycle int, c Cell) error
}

func (w *Watch) newTap(serializer *callbackSerializer) Tap {
	return Tap{Span{w.From, math.MaxInt}, w.Layers, func(patch Patch) error {
		return serializer.runCallback(func() error {
			for cell := range patch.cells() {
				if err := w.Visit(patch.Cycle, cell); err != nil {
					return err
				}
			}
			return nil
		})
	}}
}

// An Observer receives layers from a run as packed rows. It may also implement [RoundChecker].
type Observer interface {
	// Bytes returns the memory that the observer uses if the given number of
	// cycles is computed. It is included in the run's plan and budget.
	Bytes(cycles int) uint64

	// Taps is called once the run is admitted, before any cells are computed. An error ends the run.
	Taps(Sweep) ([]Tap, error)
}

// A Sweep describes what a call is about to compute.
type Sweep struct {
	Cycles int // less than n if the start reaches a steady state; taps still receive the later cycles
	Kernel string
	Spare  uint64 // the bytes of the budget that the plan does not use

	// At cycle t, a tile of the engine begins where z+t is a multiple of TileZ, and w+t of TileW.
	TileZ, TileW int

	// Partial reports that this call does not compute all cells, because there are other ranks or the run is resumed.
	Partial bool
	// Resumed reports that earlier calls have computed a part of the run, and Finished
	// that they have computed all of it.
	Resumed, Finished bool
	// Earlier is the number of active cells of the last cycle in that part.
	Earlier int64

	// Checked is the last result of [RoundChecker.CheckRound] in earlier calls. Unchecked is
	// the fraction of the run's work that they committed without a RoundChecker.
	Checked   CheckTotals
	Unchecked float64

	domain      geometry.Domain
	firstColumn int
}

func newSweep(info job.SweepInfo, kernelName string, hasOtherRanks bool) Sweep {
	isResumed := info.FirstColumn > 0
	return Sweep{Cycles: info.Domain.Cycles, Kernel: kernelName, Spare: info.SpareBytes, TileZ: info.TileZ, TileW: info.TileW,
		Partial: isResumed || hasOtherRanks, Resumed: isResumed, Finished: info.FirstColumn == info.Domain.FullStrip().End,
		Earlier: info.ResumedCount, Checked: CheckTotals(info.Checked), Unchecked: info.UncheckedFraction, domain: info.Domain, firstColumn: info.FirstColumn}
}

// Covers returns the x and y of cycle that remain to be computed, by all ranks together.
// It extends far past the active cells, except on the side that earlier calls have computed.
func (s Sweep) Covers(cycle int) image.Rectangle {
	return computeCoveredArea(&s.domain, geometry.Strip{First: s.firstColumn, End: s.domain.FullStrip().End}, cycle)
}

// computeCoveredArea returns the x and y of columns at cycle.
// It is practically unbounded on each side that has no other column.
func computeCoveredArea(domain *geometry.Domain, columns geometry.Strip, cycle int) image.Rectangle {
	const unbounded = 1 << 28
	minX, endX := -unbounded, unbounded
	if columns.First > 0 {
		minX = columns.First * geometry.ColumnCells
	}
	if columns.End < domain.FullStrip().End {
		endX = columns.End * geometry.ColumnCells
	}
	cycle = min(cycle, domain.Cycles)
	return image.Rectangle{image.Pt(domain.Unskew(cycle, minX, -unbounded)), image.Pt(domain.Unskew(cycle, endX, unbounded))}
}

// A Tap requests the cells of Layers in Cycles.
type Tap struct {
	Cycles Span
	Layers Layers

	// Receive gets each requested active cell in exactly one patch, in unspecified
	// order. It may be called concurrently. If it fails, the run ends with its error.
	Receive func(Patch) error
}

func (t Tap) toEngineTap(symmetry geometry.Symmetry) engine.Tap {
	return engine.Tap{First: t.Cycles.Min, Last: t.Cycles.Max, Layers: t.Layers.toCanonicalTile(symmetry),
		Receive: func(source engine.Patch) error {
			patch := newPatch(source, symmetry, t.Layers)
			if !source.ZeroHalo {
				buffer := maskedRowsPool.Get().(*[]uint64)
				wordCount := (source.ZEnd - source.Z0) * source.RowCount
				defer maskedRowsPool.Put(buffer)
				*buffer = slices.Grow((*buffer)[:0], wordCount)[:wordCount]
				patch.maskedRows = *buffer
			}
			return t.Receive(patch)
		}}
}
