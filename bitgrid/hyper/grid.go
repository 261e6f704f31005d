package hyper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"math"
	"math/big"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/pattern"
)

// A Grid holds every cell of one cycle. It is not safe for concurrent use.
type Grid struct {
	extraDims   int // the number of axes other than x and y
	cycle       int
	targetCycle int // the n of NewGrid
	tracker     resourceTracker

	state      snapshot
	population *big.Int    // the number of active cells in state; nil until Population computes it
	origin     image.Point // the true x and y of the cell (0, 0) of state: the translation of all skipped periods

	// Scratch space of a step. work holds the next cycle among intermediate results.
	work       nodeStore
	builder    tileListBuilder
	spareSpans vector[span]

	// Brent's cycle detection compares each new state with checkpoint, which
	// is the state of the latest earlier cycle that is 0 or a power of two.
	checkpoint        snapshot
	checkpointCycle   int
	period            int         // if nonzero, the number of cycles after which every state from now on recurs
	periodTranslation image.Point // the translation of the cells in one period
	steady            bool        // period is 1, with no translation
}

// A snapshot owns the diagram of one cycle and its padded tile list. Its store holds no intermediate results.
type snapshot struct {
	store nodeStore
	spans vector[span]
	root  nodeID
}

func (s *snapshot) tiles() tileList  { return s.spans.items }
func (s *snapshot) diagram() diagram { return diagram{&s.store, s.tiles(), s.root} }

func (s *snapshot) free() {
	s.store.free()
	s.spans.free(s.store.tracker)
}

// NewGrid returns a grid of dims dimensions that holds start at cycle 0. n is the
// expected number of steps; it selects the representation and is not a limit.
// Close the grid to free its memory.
func NewGrid(ctx context.Context, start *pattern.Pattern, dims, n int, o Options) (*Grid, error) {
	return newGrid(ctx, start, dims, n, o, preferAllDimensions(dims-2, n))
}

// preferAllDimensions reports whether the diagram for all dimensions is likely to be smaller after
// n cycles than the one for extraDims alone. The latter has a separate subdiagram for each
// number of coordinates not yet counted, but has no nodes below those where that number is 0.
func preferAllDimensions(extraDims, n int) bool { return extraDims > min(n, 12) }

func newGrid(ctx context.Context, start *pattern.Pattern, dims, n int, o Options, allDimensions bool) (*Grid, error) {
	switch {
	case start == nil:
		return nil, errors.New("start is nil")
	case n < 0:
		return nil, fmt.Errorf("the number of cycles is %d, must be at least 0", n)
	case dims < MinDims || dims > MaxDims:
		return nil, fmt.Errorf("the number of dimensions is %d, must be from %d to %d", dims, MinDims, MaxDims)
	}
	g := &Grid{extraDims: dims - 2, cycle: -1, targetCycle: n}
	t := &g.tracker
	*t = resourceTracker{reservation: memory.Reservation{Limit: o.MaxMemory}, ctx: ctx}
	if o.Progress != nil {
		t.onProgress = func(bytes uint64) { o.Progress(g.cycle+1, bytes) }
	}
	g.state.store.tracker = t
	g.checkpoint.store.tracker = t
	g.work.tracker = t
	g.builder.tracker = t
	t.reserveBytes(start.Bytes())
	leaf := g.loadStart(start)
	if allDimensions {
		// The same layer for every number of coordinates at distance 0.
		g.state.root = g.state.store.internNode([]nodeID{leaf})
	} else {
		children := append(make([]nodeID, g.extraDims), leaf, empty)
		g.state.root = g.state.store.internNode(children)
	}
	if err := g.checkError(); err != nil {
		g.Close()
		return nil, err
	}
	g.cycle = 0
	return g, nil
}

// loadStart sets the tile list of g.state for start, and returns the leaf that holds start.
func (g *Grid) loadStart(start *pattern.Pattern) nodeID {
	var layer startLayer
	defer layer.free(&g.tracker)
	layer.load(&g.tracker, start)
	if g.tracker.err != nil {
		return empty
	}
	g.resetState(layer.words.items, layer.spans.items)
	return g.importLayer(layer.words.items, layer.spans.items)
}

// resetState empties g.state, and gives it the padded tile list for the active cells of layer.
// tiles is the list of layer. It may be that of g.state, and stays valid until the next call.
func (g *Grid) resetState(layer []uint64, tiles tileList) {
	g.builder.build(&g.spareSpans, layer, tiles)
	g.state.spans, g.spareSpans = g.spareSpans, g.state.spans
	g.state.store.reset(g.state.tiles().wordCount())
}

// importLayer returns the leaf of g.state with the cells of layer, whose list is tiles.
func (g *Grid) importLayer(layer []uint64, tiles tileList) nodeID {
	return g.state.store.internCells(func(cells []uint64) {
		clear(cells)
		copyTiles(cells, g.state.tiles(), layer, tiles, 0, allCells)
	})
}

// checkError returns the error that made the grid unusable, or nil.
func (g *Grid) checkError() error {
	if g.tracker.err == errBudgetExceeded {
		budget, _ := g.tracker.reservation.Budget() // Reserve would have returned this error
		g.tracker.err = &bitgrid.MemoryError{Cycles: g.targetCycle, Budget: budget, MaxCycles: g.cycle}
	}
	return g.tracker.err
}

// Step runs one cycle. After an error the grid is unusable.
func (g *Grid) Step(ctx context.Context) error {
	if err := cmp.Or(g.tracker.err, ctx.Err()); err != nil {
		return err
	}
	if err := g.checkCycleCount(1); err != nil {
		return err
	}
	if !g.steady {
		g.tracker.ctx = ctx
		g.population = nil
		g.work.reset(g.state.tiles().wordCount())
		scratch := g.work.allocateLayer()
		next := computeNextCycle(&g.work, g.state.diagram(), scratch)
		if g.period == 0 {
			g.detectPeriod(next)
		}
		if !g.steady && g.tracker.err == nil {
			g.compactState(next, scratch)
			g.checkCoordinates(g.cycle + 1)
		}
		if err := g.checkError(); err != nil {
			return err
		}
	}
	g.cycle++
	return nil
}

// Advance runs cycleCount cycles, with the same result as cycleCount calls of [Grid.Step]. Once the
// state repeats, in place or translated, it skips all remaining whole periods, as [Count] does.
//
// It returns an error if the total number of cycles overflows an int, or if the coordinates of
// the active cells and their neighbors do. After an error the grid is unusable.
func (g *Grid) Advance(ctx context.Context, cycleCount int) error {
	if err := cmp.Or(g.tracker.err, ctx.Err(), g.checkCycleCount(cycleCount)); err != nil {
		return err
	}
	periodCount, err := g.stepToWholePeriods(ctx, cycleCount)
	if err != nil {
		return err
	}
	g.cycle += periodCount * g.period
	// A state moves by at most one cell per cycle, so this product is within ±cycleCount and cannot overflow.
	translation := g.periodTranslation.Mul(periodCount)
	if sumOverflows(g.origin, translation) {
		g.tracker.err = newOverflowError(g.cycle)
	}
	g.origin = g.origin.Add(translation)
	g.checkCoordinates(g.cycle)
	return g.tracker.err
}

// stepToWholePeriods runs cycles until the remainder of cycleCount is a
// whole number of periods, possibly 0, and returns that number.
func (g *Grid) stepToWholePeriods(ctx context.Context, cycleCount int) (periodCount int, err error) {
	for remainingCycleCount := cycleCount; remainingCycleCount > 0; remainingCycleCount-- {
		if g.period > 0 && remainingCycleCount%g.period == 0 {
			return remainingCycleCount / g.period, nil
		}
		if err := g.Step(ctx); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// checkCycleCount returns an error if cycleCount is negative, or if g.cycle+cycleCount overflows.
func (g *Grid) checkCycleCount(cycleCount int) error {
	switch {
	case cycleCount < 0:
		return fmt.Errorf("the number of cycles is %d, must be at least 0", cycleCount)
	case cycleCount > math.MaxInt-g.cycle:
		return fmt.Errorf("cycle %d + %d exceeds the maximum cycle, %d", g.cycle, cycleCount, math.MaxInt)
	}
	return nil
}

// checkCoordinates sets the tracker's error if the true coordinates of
// a tile of g.state, which is the state of cycle, overflow an int.
func (g *Grid) checkCoordinates(cycle int) {
	if g.origin == (image.Point{}) || g.tracker.err != nil {
		return
	}
	for _, s := range g.state.tiles() {
		bounds := s.bounds()
		if sumOverflows(bounds.Min, g.origin) || sumOverflows(bounds.Max, g.origin) {
			g.tracker.err = newOverflowError(cycle)
			return
		}
	}
}

func newOverflowError(cycle int) error {
	return fmt.Errorf("the coordinates at cycle %d overflow the range %d to %d", cycle, math.MinInt, math.MaxInt)
}

// sumOverflows reports whether a coordinate of p.Add(offset) overflows.
func sumOverflows(p, offset image.Point) bool {
	sum := p.Add(offset)
	overflowsX := (sum.X < p.X) != (offset.X < 0)
	overflowsY := (sum.Y < p.Y) != (offset.Y < 0)
	return overflowsX || overflowsY
}

// detectPeriod sets g.period if next, the state of cycle g.cycle+1, repeats g.state or g.checkpoint.
// The first comparison finds a steady state immediately, where the second could take as many cycles
// again. During those, the other dimensions of a diagram for all dimensions could exhaust the budget.
func (g *Grid) detectPeriod(next diagram) {
	if translation, ok := findTranslation(g.state.diagram(), next, g.extraDims); ok {
		g.period = 1
		g.periodTranslation = translation
		g.steady = translation == image.Point{}
	} else if g.cycle > 0 {
		if translation, ok := findTranslation(g.checkpoint.diagram(), next, g.extraDims); ok {
			g.period = g.cycle + 1 - g.checkpointCycle
			g.periodTranslation = translation
		}
	}
}

// compactState copies next from g.work to g.state, with a tile list that fits its cells.
// If the old state is due to become the checkpoint, it is moved there first. It overwrites the layer scratch.
func (g *Grid) compactState(next diagram, scratch []uint64) {
	if g.period == 0 && g.cycle&(g.cycle-1) == 0 {
		g.state, g.checkpoint = g.checkpoint, g.state
		g.checkpointCycle = g.cycle
	}
	next.store.unionCellLeaves(scratch)
	g.resetState(scratch, next.tiles)
	g.state.root = g.state.store.mapLeaves(next.store, next.root, func(layer []uint64) nodeID {
		return g.importLayer(layer, next.tiles)
	})
}

// Population returns the number of active cells.
func (g *Grid) Population(ctx context.Context) (*big.Int, error) {
	if g.population == nil && g.tracker.err == nil {
		g.tracker.ctx = ctx
		g.population = countCells(&g.state.store, g.state.root, g.extraDims)
		if g.tracker.err == errBudgetExceeded {
			g.cycle-- // MaxCycles must be a cycle whose count fits the budget
		}
	}
	if err := g.checkError(); err != nil {
		return nil, err
	}
	return new(big.Int).Set(g.population), nil
}

// Active reports whether the cell (x, y, extra...) is active. Omitted extra coordinates
// are 0. It panics if there are more coordinates than dimensions, or if the grid is unusable.
func (g *Grid) Active(x, y int, extra ...int) bool {
	if g.tracker.err != nil {
		g.panicUnusable("Active")
	}
	if len(extra) > g.extraDims {
		panic(fmt.Sprintf("hyper: Active called with %d coordinates, expected at most %d", 2+len(extra), 2+g.extraDims))
	}
	leaf := g.findLeaf(extra)
	// A difference that wraps around is outside all tiles, because checkCoordinates accepted those tiles.
	return leaf != empty && g.state.tiles().isActive(g.state.store.leafWords(leaf), x-g.origin.X, y-g.origin.Y)
}

// Cells yields the x and y of the active cells of the start's layer, whose extra coordinates are
// all 0, in row-major order. It takes time proportional to the occupied parts of the plane.
// The grid must not change during an iteration, which panics if the grid is unusable.
func (g *Grid) Cells() iter.Seq[image.Point] {
	return func(yield func(image.Point) bool) {
		if g.tracker.err != nil {
			g.panicUnusable("Cells")
		}
		leaf := g.findLeaf(nil)
		if leaf == empty {
			return
		}
		for cell := range g.state.tiles().cells(g.state.store.leafWords(leaf)) {
			if !yield(cell.Add(g.origin)) {
				return
			}
		}
	}
}

// Bounds returns the smallest rectangle that contains every cell of [Grid.Cells],
// or the zero rectangle if there is none. It panics if the grid is unusable.
func (g *Grid) Bounds() image.Rectangle {
	if g.tracker.err != nil {
		g.panicUnusable("Bounds")
	}
	var bounds image.Rectangle
	for cell := range g.Cells() {
		bounds = bounds.Union(image.Rect(cell.X, cell.Y, cell.X+1, cell.Y+1))
	}
	return bounds
}

func (g *Grid) panicUnusable(methodName string) {
	panic(fmt.Sprintf("hyper: %s called on an unusable grid: %v", methodName, g.tracker.err))
}

// findLeaf returns the leaf of g.state for the layer at the coordinates extra, or empty. Omitted coordinates are 0.
func (g *Grid) findLeaf(extra []int) nodeID {
	store := &g.state.store
	id := g.state.root
	remainingDims := g.extraDims
	for distance := 0; remainingDims > 0 && id != empty; distance++ {
		count := 0
		if distance == 0 {
			count = g.extraDims - len(extra)
		}
		for _, coordinate := range extra {
			if coordinate == distance || coordinate == -distance {
				count++
			}
		}
		if id.isLeaf() && count < remainingDims {
			return empty
		}
		id = store.child(id, count)
		remainingDims -= count
	}
	return store.zeroCountLeaf(id)
}

// Close frees the grid's memory.
func (g *Grid) Close() {
	g.state.free()
	g.checkpoint.free()
	g.work.free()
	g.builder.free()
	g.spareSpans.free(&g.tracker)
	g.tracker.reservation.Release()
	g.tracker.err = errors.New("the grid is closed")
}
