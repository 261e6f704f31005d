package bitgrid

import (
	"errors"
	"math"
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

// A watchObserver is the Observer that implements a Watch.
type watchObserver struct {
	watch      *Watch
	serializer *callbackSerializer
}

func (watchObserver) Bytes(int) uint64 { return 0 }

func (o watchObserver) Taps(sweep Sweep) ([]Tap, error) {
	if sweep.Partial && o.watch.From <= sweep.Cycles {
		return nil, errors.New("the watch would miss the cells that other ranks compute, " +
			"or that were computed before the run was resumed")
	}
	return []Tap{{Cycles: Span{o.watch.From, math.MaxInt}, Layers: o.watch.Layers, Receive: o.visitPatch}}, nil
}

func (o watchObserver) visitPatch(patch Patch) error {
	return o.serializer.runCallback(func() error { return patch.visitCells(o.watch.Visit) })
}
