package render

import (
	"context"
	"errors"
	"fmt"
	"image"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/hyper"
)

// collectLifeGrid runs the view's cycles in 2D.
func (c *collector) collectLifeGrid(ctx context.Context, o bitgrid.Options) error {
	v := c.view
	if o.WorkDir != "" || o.Ranks != nil || len(o.Observers) > 0 {
		return errors.New("a work directory, ranks and observers are for 3 and 4 dimensions, not 2")
	}
	options := hyper.Options{MaxMemory: o.MaxMemory}
	if o.Progress != nil {
		options.Progress = func(cycle int, _ uint64) {
			o.Progress(bitgrid.Progress{Fraction: min(1, float64(cycle+1)/(float64(v.lastCycle)+1))})
		}
	}
	grid, err := hyper.NewGrid(ctx, c.start, 2, v.lastCycle, options)
	if err != nil {
		return err
	}
	defer grid.Close()
	c.canonicalBitmaps = map[layerKey]*bitmap.Sparse{}
	c.spareBytes = v.budgetBytes / 2 // the grid has the other half
	cycles := v.selectCycles(v.lastCycle)
	if err := grid.Advance(ctx, cycles.Min); err != nil {
		return err
	}
	v.bitmapOffset = grid.Bounds().Min
	for cycle := cycles.Min; ; cycle++ {
		if err := c.storeGrid(grid, cycle); err != nil || cycle == cycles.Max {
			return err
		}
		if err := grid.Step(ctx); err != nil {
			return err
		}
	}
}

// storeGrid stores the cells of grid as those of cycle.
func (c *collector) storeGrid(grid *hyper.Grid, cycle int) error {
	const maxSide = 1 << 30
	if size := grid.Bounds().Size(); max(size.X, size.Y) > maxSide {
		return fmt.Errorf("%w: the cells span %d×%d, and the limit is %d a side", ErrTooLarge, size.X, size.Y, maxSide)
	}
	c.storeLayer(layerKey{cycle: cycle}, func(yield func(image.Point, uint64) bool) {
		for cell := range grid.Cells() {
			if !yield(cell.Sub(c.view.bitmapOffset), 1) {
				return
			}
		}
	})
	return c.checkGrowth()
}
