package verify

import (
	"context"
	"fmt"
	"time"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/hyper"
)

// diagramName is the kernel name that reports give to package hyper.
const diagramName = "diagram"

// compareDiagram steps a hyper.Grid and the reference in lockstep, and compares them after each cycle.
func (c *comparison) compareDiagram(ctx context.Context, progress func(bitgrid.Progress)) (Report, error) {
	dims := c.options.Dims
	if dims < hyper.MinDims || dims > reference.MaxDims {
		return Report{}, fmt.Errorf("the references support %d to %d dimensions, not %d",
			hyper.MinDims, reference.MaxDims, dims)
	}
	if c.options.Device != nil {
		return Report{}, fmt.Errorf("a device supports 3 or 4 dimensions, not %d", dims)
	}
	var gridBytes uint64
	grid, err := hyper.NewGrid(ctx, c.start, dims, c.cycles, hyper.Options{
		MaxMemory: c.options.MaxMemory,
		Progress:  func(_ int, bytes uint64) { gridBytes = bytes },
	})
	if err != nil {
		return Report{}, err
	}
	defer grid.Close()
	runner, err := c.newReferenceRunner(ctx, progress)
	var gridTime time.Duration
	for err == nil {
		if err := compareGrid(ctx, grid, runner, dims); err != nil {
			return Report{}, err
		}
		if runner.cycle == c.cycles {
			return Report{runner.solver.Population(), runner.stepTime, []Timing{{diagramName, gridTime}}}, nil
		}
		startTime := time.Now()
		err = grid.Step(ctx)
		gridTime += time.Since(startTime)
		if err == nil {
			err = runner.stepSolver(ctx, float64(gridBytes))
		}
	}
	return Report{}, err
}

// compareGrid checks that grid has every active cell of runner's solver, and the same population.
// All cells are then equal.
func compareGrid(ctx context.Context, grid *hyper.Grid, runner *referenceRunner, dims int) error {
	coordinates := make([]int, dims)
	for cell := range runner.solver.Cells() {
		for axis := range coordinates {
			coordinates[axis] = int(cell[axis])
		}
		if !grid.Active(coordinates[0], coordinates[1], coordinates[2:]...) {
			return newCellMismatch(runner.cycle, diagramName, fmt.Sprint("the cell ", coordinates), false)
		}
	}
	got, err := grid.Population(ctx)
	if expected := runner.solver.Population(); err == nil && (!got.IsInt64() || got.Int64() != expected) {
		return newCountMismatch(runner.cycle, diagramName, got, expected)
	}
	return err
}
