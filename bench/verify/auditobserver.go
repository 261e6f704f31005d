package verify

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/ranks"
)

// An auditObserver collects the samples of one call of an Audit, and checks them after each round.
// Between rounds, its state is the cells of the samples at the cut.
type auditObserver struct {
	*sampleSet
	audit Audit

	// Taps sets these fields.
	sweep    bitgrid.Sweep
	settings auditSettings
	totals   bitgrid.CheckTotals

	recount   recounter
	lastCount int64 // the sum of the last cycle's counts over all rounds so far
}

// auditSettings is what a resumed audit needs in order to check the same cells. It is saved with the checkpoint.
type auditSettings struct {
	Seed    uint64          `json:"seed,string"`
	Samples []storedLayerID `json:"samples"`
	// CheckedSamples has the index of each sample that had cells in a round so far.
	CheckedSamples []int `json:"checked_samples"`
	// UncomparedCutCount is the number of times that the audit resumed without the cells at the cut.
	UncomparedCutCount int `json:"uncompared_cuts"`
}

var (
	_ bitgrid.RoundChecker     = (*auditObserver)(nil)
	_ bitgrid.StatefulObserver = (*auditObserver)(nil)
)

func newAuditObserver(a Audit) *auditObserver {
	is3D := a.Options.Dims == 3
	return &auditObserver{audit: a, sampleSet: newSampleSet(a.Start, is3D, nil), recount: recounter{is3D: is3D}}
}

// Bytes returns an upper bound that assumes that every collected layer is as large as one of the last cycle.
func (o *auditObserver) Bytes(cycles int) uint64 {
	n := float64(cycles) + 1
	size := o.start.Bounds().Size()
	// A sample needs 10 layers in 4D and 4 in 3D. The second bound is the number of layers in a short run.
	layerCount := min(sampleCount*10, (n+1)*(n+3)*(n+4)/2)
	if o.is3D {
		layerCount = min(sampleCount*4, (n+1)*(n+3))
	}
	denseBytes := bitmap.MaxBytes(float64(size.X)+2*n, float64(size.Y)+2*n)
	// The cells of a sparse start have separate light cones.
	sparseBytes := float64(o.start.Population()+1) * bitmap.MaxBytes(2*n, 2*n)
	return uint64(min(layerCount*min(denseBytes, sparseBytes), maxObserverBytes))
}

// Taps selects the samples, and returns a tap for each layer that they need and one for the second count.
func (o *auditObserver) Taps(sweep bitgrid.Sweep) ([]bitgrid.Tap, error) {
	o.sweep = sweep
	o.totals = sweep.Checked
	o.lastCount = sweep.Earlier
	if err := o.chooseSettings(); err != nil {
		return nil, err
	}
	if sweep.Finished && ranks.IsFirst(o.audit.Options.Ranks) {
		if err := o.checkCoverage(); err != nil {
			return nil, err
		}
	}
	var samples []layerID
	for _, stored := range o.settings.Samples {
		samples = append(samples, stored.toLayerID())
	}
	o.sampleSet = newSampleSet(o.start, o.is3D, samples)
	taps, err := o.sampleSet.Taps(sweep)
	lastCycleTap := bitgrid.Tap{
		Cycles:  bitgrid.Only(sweep.Cycles),
		Layers:  bitgrid.AllLayers(),
		Receive: o.recount.addPatch,
	}
	return append(taps, lastCycleTap), err
}

// chooseSettings adopts the saved settings, or selects samples if there are none.
func (o *auditObserver) chooseSettings() error {
	sweep := &o.sweep
	if sweep.Settings != "" {
		if err := json.Unmarshal([]byte(sweep.Settings), &o.settings); err != nil {
			return fmt.Errorf("the saved settings of the audit are invalid: %w", err)
		}
		isOtherSeed := o.audit.RequireSeed && o.audit.Seed != o.settings.Seed
		if isOtherSeed && ranks.IsFirst(o.audit.Options.Ranks) {
			return &SeedError{Seed: o.audit.Seed, SavedSeed: o.settings.Seed}
		}
		return nil
	}
	o.settings.Seed = o.audit.Seed
	if sweep.Finished {
		return nil
	}
	if sweep.Resumed {
		o.settings.UncomparedCutCount = 1
	}
	// If the start reaches a steady state, one more cycle checks that it is steady.
	lastCycle := min(sweep.RunCycles, sweep.Cycles+1)
	for _, sample := range chooseSamples(o.audit.Seed, lastCycle, o.is3D, sweep.TileZ, sweep.TileW) {
		o.settings.Samples = append(o.settings.Samples, sample.toStored())
	}
	return nil
}

// checkCoverage returns an *IncompleteAuditError unless the audits of all calls confirm this call's count.
func (o *auditObserver) checkCoverage() error {
	sweep := &o.sweep
	if sweep.Unchecked > 0 {
		return &IncompleteAuditError{Fraction: sweep.Unchecked}
	}
	if sweep.Finished && sweep.RunCycles != sweep.Cycles {
		return &IncompleteAuditError{AuditedCycles: sweep.RunCycles}
	}
	return nil
}

func (o *auditObserver) Settings() string {
	text, _ := json.Marshal(o.settings) // no field has a type that can fail
	return string(text)
}

// WriteState moves the second count that no round has compared yet, as an int64, and then writes the samples.
func (o *auditObserver) WriteState(w io.Writer) error {
	if err := binary.Write(w, binary.LittleEndian, o.recount.takeTotal()); err != nil {
		return err
	}
	return o.sampleSet.WriteState(w)
}

func (o *auditObserver) MergeState(r io.Reader) error {
	var recounted int64
	if err := binary.Read(r, binary.LittleEndian, &recounted); err != nil {
		return err
	}
	o.recount.add(0, recounted)
	return o.sampleSet.MergeState(r)
}

// CheckRound checks the round's samples and counts on rank 0. All ranks then check the cycles in which cells die.
func (o *auditObserver) CheckRound(ctx context.Context, round bitgrid.Round) (bitgrid.CheckTotals, error) {
	var err error
	if ranks.IsFirst(o.audit.Options.Ranks) {
		err = o.checkSamplesAndCounts(ctx, round)
	}
	if err == nil {
		err = o.checkExtinctions(ctx, round)
	}
	if mismatch, isMismatch := errors.AsType[*Mismatch](err); isMismatch {
		mismatch.Check = fmt.Sprint("the audit with seed ", o.settings.Seed)
		mismatch.Kernel = o.sweep.Kernel
	}
	return o.totals, err
}

func (o *auditObserver) checkSamplesAndCounts(ctx context.Context, round bitgrid.Round) error {
	findArea := round.Covers
	if o.sweep.Settings == "" {
		// Without a saved state, only the cells that this call computes are known.
		findArea = func(cycle int) image.Rectangle {
			return round.Covers(cycle).Intersect(o.sweep.Covers(cycle - 1).Inset(1))
		}
	}
	checkedIndexes, err := o.checkSamples(ctx, findArea, o.audit.Options.Threads, &o.totals)
	if err != nil {
		return err
	}
	o.trimToCut(round)
	checkedIndexes = append(checkedIndexes, o.settings.CheckedSamples...)
	slices.Sort(checkedIndexes)
	o.settings.CheckedSamples = slices.Compact(checkedIndexes)
	o.totals.LayerCount = max(o.totals.LayerCount, len(o.settings.CheckedSamples))
	o.lastCount += round.Active
	return cmp.Or(o.checkRecount(round), o.checkFinalCounts(round.Counts))
}

func (o *auditObserver) checkRecount(round bitgrid.Round) error {
	if recounted := o.recount.takeTotal(); recounted != round.Active {
		return newMismatch(o.sweep.RunCycles,
			"the engine counts %d, and its own cells add up to %d", round.Active, recounted)
	}
	return nil
}

// checkFinalCounts checks that counts begin with the start's population, and that none follows a count of 0.
func (o *auditObserver) checkFinalCounts(counts []int64) error {
	for cycle, active := range counts {
		if cycle == 0 && active != o.start.Population() {
			return newCountMismatch(0, o.sweep.Kernel, active, o.start.Population())
		}
		if cycle > 0 && active != 0 && counts[cycle-1] == 0 {
			return newMismatch(cycle, "the engine counts %d, but 0 in the previous cycle", active)
		}
	}
	return nil
}
