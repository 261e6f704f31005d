package verify

import (
	"context"
	"errors"
	"image"
	"math/bits"
	"sync/atomic"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid"
)

// A comparingObserver compares the patches of a sweep with a referenceTrace.
type comparingObserver struct {
	trace  *referenceTrace
	is3D   bool
	totals []cycleTotals // indexed by cycle
}

// cycleTotals summarizes the engine's patches of one cycle.
type cycleTotals struct {
	canonicalCount atomic.Int64 // the number of active cells in canonical layers
	weightedCount  atomic.Int64 // the same, with each layer multiplied by its multiplicity
	hasExtraCell   atomic.Bool  // the engine has an active cell that the trace lacks
}

func (o *comparingObserver) Bytes(int) uint64 { return uint64(o.trace.bytes) }

func (o *comparingObserver) Taps(bitgrid.Sweep) ([]bitgrid.Tap, error) {
	return []bitgrid.Tap{{Cycles: bitgrid.All(), Layers: bitgrid.AllLayers(), Receive: o.comparePatch}}, nil
}

func (o *comparingObserver) comparePatch(patch bitgrid.Patch) error {
	totals := &o.totals[patch.Cycle]
	var canonicalCount, weightedCount int
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		expected := o.trace.cycles[patch.Cycle].layers[packLayerKey(z, patch.W)].Reader()
		for point, word := range patch.Words(z) {
			if word&^expected.Word(point) != 0 {
				totals.hasExtraCell.Store(true)
			}
			canonicalCount += bits.OnesCount64(word)
			weightedCount += bits.OnesCount64(word) * computeMultiplicity(z, patch.W, o.is3D)
		}
	}
	totals.canonicalCount.Add(int64(canonicalCount))
	totals.weightedCount.Add(int64(weightedCount))
	return nil
}

// compareSweep compares the cells and counts of a run with options, which select kernelName, with trace.
func (c *comparison) compareSweep(
	ctx context.Context, trace *referenceTrace, kernelName string, options bitgrid.Options,
) error {
	observer := &comparingObserver{trace, options.Dims == 3, make([]cycleTotals, len(trace.cycles))}
	counts := make([]int64, 0, len(trace.cycles))
	options.Observer = observer
	err := bitgrid.Series(ctx, c.start, c.cycles, options, func(_ int, active int64) error {
		counts = append(counts, active)
		return nil
	})
	if err != nil {
		return err
	}
	for cycle, expected := range trace.cycles {
		got := &observer.totals[cycle]
		if got.hasExtraCell.Load() ||
			got.canonicalCount.Load() != expected.canonicalCount ||
			got.weightedCount.Load() != expected.yieldedCount {
			if err := c.findMismatchedCell(ctx, cycle, kernelName, options); err != nil {
				return err
			}
			return newCountMismatch(cycle, kernelName, got.weightedCount.Load(), expected.yieldedCount)
		}
		if counts[cycle] != expected.population {
			return newCountMismatch(cycle, kernelName, counts[cycle], expected.population)
		}
	}
	return nil
}

// findMismatchedCell runs the reference and the engine again, and returns a Mismatch
// with a cell that differs at mismatchCycle. It returns nil if there is none this time.
func (c *comparison) findMismatchedCell(
	ctx context.Context, mismatchCycle int, kernelName string, options bitgrid.Options,
) error {
	runner, err := c.newReferenceRunner(ctx, nil)
	for err == nil && runner.cycle < mismatchCycle {
		err = runner.stepSolver(ctx, 0)
	}
	if err != nil {
		return err
	}
	engineLayers := layerBitmaps{}
	is3D := options.Dims == 3
	var extraCellErr error
	options.Observer = nil
	visit := func(cycle int, cell bitgrid.Cell) error {
		if cycle != mismatchCycle {
			return nil
		}
		coordinates := reference.Cell{int32(cell.X), int32(cell.Y), int32(cell.Z), int32(cell.W)}
		if extraCellErr == nil && !runner.solver.Active(coordinates) {
			extraCellErr = newCellMismatch(cycle, kernelName, formatCell(cell), true)
		}
		engineLayers.findOrCreate(cell.Z, cell.W, is3D).Add(image.Pt(cell.X, cell.Y), 1)
		return nil
	}
	options.Watch = &bitgrid.Watch{Layers: bitgrid.AllLayers(), From: mismatchCycle, Visit: visit}
	// The run has all cycles again, because a shorter one has other sizes and may not reproduce the fault.
	errCycleComplete := errors.New("the cycle is complete")
	err = bitgrid.Series(ctx, c.start, c.cycles, options, func(cycle int, _ int64) error {
		if cycle == mismatchCycle {
			return errCycleComplete
		}
		return nil
	})
	if err != errCycleComplete {
		return err
	}
	for coordinates := range runner.solver.Cells() {
		cell := bitgrid.Cell{
			X: int(coordinates[0]), Y: int(coordinates[1]), Z: int(coordinates[2]), W: int(coordinates[3]),
		}
		reader := engineLayers.findOrCreate(cell.Z, cell.W, is3D).Reader()
		if reader.Word(image.Pt(cell.X, cell.Y))&1 == 0 {
			return newCellMismatch(mismatchCycle, kernelName, formatCell(cell), false)
		}
	}
	return extraCellErr
}
