package hyper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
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
	population *big.Int // of state; nil until Population computes it

	// Scratch space of a step. work holds the next cycle among intermediate results.
	work       nodeStore
	builder    tileListBuilder
	spareSpans vector[span]

	// Brent's cycle detection compares each new state with checkpoint, which
	// is the state of the latest earlier cycle that is 0 or a power of two.
	checkpoint      snapshot
	checkpointCycle int
	period          int  // if nonzero, every state from now on recurs after this many cycles, possibly translated
	steady          bool // period is 1, with no translation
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
	if leaf := g.loadStart(start); allDimensions {
		// The same layer for every number of coordinates at distance 0.
		g.state.root = g.state.store.internNode([]nodeID{leaf})
	} else {
		g.state.root = g.state.store.internNode(append(make([]nodeID, g.extraDims), leaf, empty))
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
	if !g.steady {
		g.tracker.ctx, g.population = ctx, nil
		g.work.reset(g.state.tiles().wordCount())
		scratch := g.work.allocateLayer()
		next := computeNextCycle(&g.work, g.state.diagram(), scratch)
		if g.period == 0 {
			g.detectPeriod(next)
		}
		if !g.steady && g.tracker.err == nil {
			g.compactState(next, scratch)
		}
		if err := g.checkError(); err != nil {
			return err
		}
	}
	g.cycle++
	return nil
}

// detectPeriod sets g.period if next, the state of cycle g.cycle+1, repeats g.state or g.checkpoint.
// The first comparison finds a steady state immediately, where the second could take as many cycles
// again. During those, the other dimensions of a diagram for all dimensions could exhaust the budget.
func (g *Grid) detectPeriod(next diagram) {
	if translation, ok := findTranslation(g.state.diagram(), next, g.extraDims); ok {
		g.period, g.steady = 1, translation == image.Point{}
	} else if g.cycle > 0 {
		if _, ok := findTranslation(g.checkpoint.diagram(), next, g.extraDims); ok {
			g.period = g.cycle + 1 - g.checkpointCycle
		}
	}
}

// compactState copies next from g.work to g.state, with a tile list that fits its cells.
// If the old state is due to become the checkpoint, it is moved there first. It overwrites the layer scratch.
func (g *Grid) compactState(next diagram, scratch []uint64) {
	if g.period == 0 && g.cycle&(g.cycle-1) == 0 {
		g.state, g.checkpoint, g.checkpointCycle = g.checkpoint, g.state, g.cycle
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
		panic(fmt.Sprint("hyper: Active called on an unusable grid: ", g.tracker.err))
	}
	if len(extra) > g.extraDims {
		panic(fmt.Sprintf("hyper: Active called with %d coordinates, expected at most %d", 2+len(extra), 2+g.extraDims))
	}
	store, id, remainingDims := &g.state.store, g.state.root, g.extraDims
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
			return false
		}
		id = store.child(id, count)
		remainingDims -= count
	}
	leaf := store.zeroCountLeaf(id)
	return leaf != empty && g.state.tiles().isActive(store.leafWords(leaf), x, y)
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
