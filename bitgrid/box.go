package bitgrid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/pattern"
)

// A Box stores the whole grid at one cycle. It uses about four times
// the memory of [Count].
//
// Goroutines may read a Box concurrently, but not during Step or Close.
type Box struct {
	grid        *cpu.Box // it stops advancing if the start reaches a steady state
	symmetry    geometry.Symmetry
	reservation memory.Reservation
	cycle       int
	lastCycle   int   // the n of NewBox
	err         error // if non-nil, the box is unusable
}

// NewBox returns the start at cycle 0, in a box with capacity for n cycles. It uses only the options
// Dims, Threads, Kernel, MaxMemory and TileSide. Close releases its memory.
func NewBox(ctx context.Context, start *pattern.Pattern, n int, o Options) (*Box, error) {
	j, err := o.newBoxJob(start, n)
	if err != nil {
		return nil, err
	}
	b := &Box{symmetry: j.Domain.Symmetry, reservation: memory.Reservation{Limit: o.MaxMemory}, lastCycle: n}
	b.grid, err = j.NewBox(ctx, &b.reservation)
	if err != nil {
		b.reservation.Release()
		return nil, convertAdmissionError(err, n)
	}
	if b.grid.OnHeap() {
		b.reservation.Release() // the garbage collector frees a small box that is never closed
	}
	return b, nil
}

func (o Options) newBoxJob(start *pattern.Pattern, n int) (job.Job, error) {
	o.Observer = nil
	o.Observers = nil
	o.Device = nil
	o.BandRows = min(o.BandRows, 0) // a negative height is still an error
	return o.newJob(start, n)
}

// BoxMemory returns the peak memory in bytes of a process that runs [NewBox],
// for a start that reaches no steady state.
func BoxMemory(start *pattern.Pattern, n int, o Options) (uint64, error) {
	j, err := o.newBoxJob(start, n)
	if err != nil {
		return 0, err
	}
	return j.EstimateBoxBytes(), nil
}

// Step runs one cycle. A box is unusable after ctx is canceled during a step.
func (b *Box) Step(ctx context.Context) error {
	if err := cmp.Or(b.err, ctx.Err()); err != nil {
		return err
	}
	if b.cycle == b.lastCycle {
		return fmt.Errorf("cannot step past cycle %d, the capacity of the box", b.lastCycle)
	}
	b.cycle++
	if !b.grid.AtLastCycle() {
		b.err = b.grid.Step(ctx)
	}
	return b.err
}

// Cycle returns the number of steps taken.
func (b *Box) Cycle() int { return b.cycle }

// mustGetGrid returns b.grid, and panics if the box is unusable.
func (b *Box) mustGetGrid() *cpu.Box {
	if b.err != nil {
		panic("bitgrid: reading an unusable Box: " + b.err.Error())
	}
	return b.grid
}

// Population returns the number of active cells.
func (b *Box) Population() int64 { return b.mustGetGrid().Population() }

// Active reports whether c is active. It accepts any coordinates.
func (b *Box) Active(c Cell) bool { return b.mustGetGrid().Active(c.X, c.Y, c.Z, c.W) }

// Cells yields every active cell, in no fixed order. It panics if the iteration continues after Step or Close.
func (b *Box) Cells() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		cycle := b.cycle
		errStopped := errors.New("the iteration has stopped")
		yieldCell := func(_ int, c Cell) error {
			if !yield(c) {
				return errStopped
			}
			// After Step or Close the patch may be unmapped, and reading it would be a fatal fault.
			b.mustGetGrid()
			if b.cycle != cycle {
				panic("bitgrid: a Box was stepped during a loop over its cells")
			}
			return nil
		}
		_ = b.mustGetGrid().VisitPatches(func(source engine.Patch) error {
			patch := newPatch(source, b.symmetry, AllLayers())
			return patch.visitCells(yieldCell)
		})
	}
}

// Bounds returns the smallest box that contains every active cell, or false if there is none.
func (b *Box) Bounds() (Bounds, bool) {
	area, layers := b.mustGetGrid().Bounds()
	if layers.Empty() {
		return Bounds{}, false
	}
	z, w := int(layers.ZEnd)-1, int(layers.WEnd)-1
	if !b.symmetry.Is3D {
		z = w // swapping z and w changes nothing, and w is the larger in a canonical layer
	}
	return Bounds{
		X: Span{area.Min.X, area.Max.X - 1},
		Y: Span{area.Min.Y, area.Max.Y - 1},
		Z: Span{-z, z},
		W: Span{-w, w},
	}, true
}

// Close frees the box's memory. After it, Step fails and reading panics.
func (b *Box) Close() error {
	b.err = errors.New("the box is closed")
	defer b.reservation.Release()
	return b.grid.Close()
}
