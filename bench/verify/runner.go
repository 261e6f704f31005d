package verify

import (
	"context"
	"image"
	"runtime/debug"
	"slices"
	"time"

	"conwaycubes/bitgrid"
)

// A referenceRunner steps a reference solver for as long as it fits the memory budget.
type referenceRunner struct {
	comparison *comparison
	solver     Solver
	cycle      int
	stepTime   time.Duration
	progress   func(bitgrid.Progress) // may be nil

	budget         uint64
	availableBytes float64 // the part of budget for the solver and the caller's data
}

func (c *comparison) newReferenceRunner(
	ctx context.Context, progress func(bitgrid.Progress),
) (*referenceRunner, error) {
	// The plan of 0 cycles gives the memory of the process and the start.
	baseline, err := bitgrid.NewPlan(ctx, c.start, 0, bitgrid.Options{MaxMemory: c.options.MaxMemory})
	if err != nil {
		return nil, err
	}
	population := c.start.Population()
	r := &referenceRunner{comparison: c, cycle: -1, budget: baseline.Budget, progress: progress,
		availableBytes: float64(baseline.Budget) - float64(baseline.Memory) - pointBytes*float64(population)}
	if c.reference.Bytes(c.start.Bounds().Size(), population, c.options.Dims, 0) > r.availableBytes {
		return nil, r.newMemoryError()
	}
	r.cycle = 0
	startCells := slices.AppendSeq(make([]image.Point, 0, population), c.start.Cells())
	r.solver, err = c.reference.New(startCells, c.options.Dims)
	return r, err
}

func (r *referenceRunner) newMemoryError() error {
	return &bitgrid.MemoryError{Cycles: r.comparison.cycles, Budget: r.budget, MaxCycles: r.cycle}
}

// stepSolver computes the next cycle. It fails if the solver's memory plus callerBytes would exceed r.availableBytes.
func (r *referenceRunner) stepSolver(ctx context.Context, callerBytes float64) error {
	c, dims := r.comparison, r.comparison.options.Dims
	solverBytes := c.reference.Bytes(c.start.Bounds().Size(), c.start.Population(), dims, r.cycle+1)
	if c.reference.StepBytes != nil {
		solverBytes = min(solverBytes, c.reference.StepBytes(r.solver.Population(), dims))
	}
	if solverBytes+callerBytes > r.availableBytes {
		return r.newMemoryError()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// By default the heap grows to twice its live size before the garbage of earlier cycles is collected.
	if 2*(solverBytes+callerBytes) > r.availableBytes {
		debug.FreeOSMemory()
	}
	startTime := time.Now()
	r.solver.Step()
	r.stepTime += time.Since(startTime)
	r.cycle++
	if r.progress != nil {
		totalUpdates := bitgrid.CellUpdates(c.start, c.cycles, c.options)
		doneUpdates := bitgrid.CellUpdates(c.start, r.cycle, c.options)
		r.progress(bitgrid.Progress{Fraction: doneUpdates / totalUpdates, CellUpdates: totalUpdates})
	}
	return nil
}
