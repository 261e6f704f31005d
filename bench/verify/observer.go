package verify

import (
	"context"
	"fmt"
	"sync"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/ranks"
)

// An auditObserver collects the samples of one call of an Audit, and checks them after each round.
type auditObserver struct {
	audit Audit
	is3D  bool
	// isExtinctionCheck is set in the second run that checkExtinction makes.
	isExtinctionCheck bool

	// Taps sets these fields.
	sweep      bitgrid.Sweep
	samples    []layerID
	layers     []*sampledLayer // in the same order on all ranks
	layersByID map[layerID]*sampledLayer

	recount        recounter
	checkedSamples map[layerID]bool // the samples with cells in a round of this call
	totals         bitgrid.CheckTotals
}

var _ bitgrid.RoundChecker = (*auditObserver)(nil)

func newAuditObserver(a Audit) *auditObserver {
	return &auditObserver{audit: a, is3D: a.Options.Dims == 3, layersByID: map[layerID]*sampledLayer{}, checkedSamples: map[layerID]bool{}}
}

// A sampledLayer is the active cells of one canonical layer at one cycle.
type sampledLayer struct {
	mutex sync.Mutex
	cells bitmap.Sparse
}

// Bytes returns an upper bound that assumes that every collected layer is as large as one of the last cycle.
func (o *auditObserver) Bytes(cycles int) uint64 {
	n := float64(cycles) + 1
	size := o.audit.Start.Bounds().Size()
	maxSamples := float64(sampleCount)
	if o.isExtinctionCheck {
		maxSamples += extinctionSampleCount
	}
	// A sample needs 10 layers in 4D and 4 in 3D. The second bound is the number of layers in a short run.
	layerCount := min(maxSamples*10, (n+1)*(n+3)*(n+4)/2)
	if o.is3D {
		layerCount = min(maxSamples*4, (n+1)*(n+3))
	}
	// A plan for several ranks has no transport, so the memory of gatherRound is always included.
	layerCount += layersPerMessage * gatherMemoryFactor
	// The second bound is for a sparse start, whose cells have separate light cones.
	layerBytes := min(bitmap.MaxBytes(float64(size.X)+2*n, float64(size.Y)+2*n), float64(o.audit.Start.Population()+1)*bitmap.MaxBytes(2*n, 2*n))
	return uint64(min(layerCount*layerBytes, maxObserverBytes))
}

// Taps selects the samples, and returns a tap for each layer that they need and one for the second count.
func (o *auditObserver) Taps(sweep bitgrid.Sweep) (taps []bitgrid.Tap, err error) {
	o.sweep, o.totals = sweep, sweep.Checked
	if sweep.Finished {
		if sweep.Unchecked > 0 && ranks.IsFirst(o.audit.Options.Ranks) {
			return nil, &IncompleteAuditError{sweep.Unchecked}
		}
		return nil, nil
	}
	// If the start reaches a steady state, one more cycle checks that it is steady.
	lastCycle := min(o.audit.Cycles, sweep.Cycles+1)
	o.samples = chooseSamples(o.audit.Seed, lastCycle, o.is3D, sweep.TileZ, sweep.TileW)
	if o.isExtinctionCheck {
		o.samples = appendInnerLayers(o.samples, lastCycle, o.is3D, extinctionSampleCount)
	}
	for _, sample := range o.samples {
		for _, id := range append(sample.neighborhood(o.is3D), sample) {
			if o.layersByID[id] != nil {
				continue
			}
			layer := new(sampledLayer)
			o.layersByID[id], o.layers = layer, append(o.layers, layer)
			if id.cycle > 0 {
				taps = append(taps, bitgrid.Tap{Cycles: bitgrid.Only(id.cycle), Layers: bitgrid.Layers{Z: bitgrid.Only(id.z), W: bitgrid.Only(id.w)}, Receive: layer.addPatch})
			}
		}
	}
	// Cycle 0 comes from the start and not from the engine, so the samples of cycle 1
	// also check how the engine loads it.
	if layer := o.layersByID[layerID{}]; layer != nil && ranks.IsFirst(o.audit.Options.Ranks) {
		for point := range o.audit.Start.Cells() {
			layer.cells.Add(point, 1)
		}
	}
	o.recount.is3D = o.is3D
	return append(taps, bitgrid.Tap{Cycles: bitgrid.Only(o.audit.Cycles), Layers: allLayers(), Receive: o.recount.addPatch}), nil
}

func allLayers() bitgrid.Layers { return bitgrid.Layers{Z: bitgrid.All(), W: bitgrid.All()} }

func (l *sampledLayer) addPatch(patch bitgrid.Patch) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		for range patch.Images(z) { // once if z is the tap's layer, and otherwise never
			for point, word := range patch.Words(z) {
				l.cells.Add(point, word)
			}
		}
	}
	return nil
}

// CheckRound gathers the round's samples and second count on rank 0, and checks them there.
func (o *auditObserver) CheckRound(ctx context.Context, round bitgrid.Round) (bitgrid.CheckTotals, error) {
	recounted, err := o.gatherRound(ctx)
	if err != nil || !ranks.IsFirst(o.audit.Options.Ranks) {
		return bitgrid.CheckTotals{}, err
	}
	if err := o.checkSamples(ctx, round); err != nil {
		return bitgrid.CheckTotals{}, err
	}
	if recounted != round.Active {
		return bitgrid.CheckTotals{}, o.newMismatch(o.audit.Cycles, "the engine counts %d, and its own cells add up to %d", round.Active, recounted)
	}
	if population := o.audit.Start.Population(); len(round.Counts) > 0 && round.Counts[0] != population {
		return bitgrid.CheckTotals{}, newCountMismatch(0, o.sweep.Kernel, round.Counts[0], population)
	}
	err = o.checkExtinction(ctx, round)
	return o.totals, err
}

func (o *auditObserver) newMismatch(cycle int, format string, args ...any) *Mismatch {
	return &Mismatch{cycle, o.sweep.Kernel, fmt.Sprintf(format, args...)}
}
