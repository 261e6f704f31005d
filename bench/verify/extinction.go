package verify

import (
	"cmp"
	"context"
	"image"
	"maps"
	"slices"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/ranks"
)

// maxExtinctionCount is the number of cycles of one round among which checkExtinctions divides its samples.
const maxExtinctionCount = 8

// checkExtinctions checks the cycles at which all cells of a strip of round die. The samples
// of later cycles are empty there, and agree with the rule even if a fault has killed the cells.
//
// Those cycles are unknown when the samples are selected, so the round is repeated with
// samples in them, and must give the same counts. All ranks must make the call.
func (o *auditObserver) checkExtinctions(ctx context.Context, round bitgrid.Round) error {
	transport := o.audit.Options.Ranks
	cycles, err := ranks.Broadcast(ctx, transport, findExtinctions(round.StripCounts))
	if err != nil || len(cycles) == 0 {
		return err
	}
	var samples []layerID
	for _, cycle := range cycles {
		samples = appendInnerLayers(samples, cycle, o.is3D, sampleCount/len(cycles))
	}
	set := newSampleSet(o.start, o.is3D, samples)
	repeatedCounts, err := round.Repeat(ctx, set)
	if err != nil || !ranks.IsFirst(transport) {
		return err
	}
	for strip, counts := range round.StripCounts {
		for cycle, active := range counts {
			if repeated := repeatedCounts[strip][cycle]; repeated != active {
				return newMismatch(cycle, "the engine counts %d in a strip, and %d in a repetition", active, repeated)
			}
		}
	}
	findArea := func(cycle int) image.Rectangle {
		return round.Covers(cycle).Intersect(round.Covers(cycle - 1).Inset(1))
	}
	checkedIndexes, err := set.checkSamples(ctx, findArea, o.audit.Options.Threads, &o.totals)
	o.totals.LayerCount = max(o.totals.LayerCount, len(checkedIndexes))
	return err
}

// findExtinctions returns the cycles at which the count of a strip falls to 0. Cells can enter
// a strip again, so there may be many. It prefers those at which the most cells die.
func findExtinctions(stripCounts [][]int64) (cycles []int) {
	deathCounts := map[int]int64{}
	for _, counts := range stripCounts {
		for cycle := 1; cycle < len(counts); cycle++ {
			if counts[cycle] == 0 && counts[cycle-1] != 0 {
				deathCounts[cycle] += counts[cycle-1]
			}
		}
	}
	cycles = slices.SortedFunc(maps.Keys(deathCounts), func(a, b int) int {
		return cmp.Or(cmp.Compare(deathCounts[b], deathCounts[a]), cmp.Compare(a, b))
	})
	return cycles[:min(len(cycles), maxExtinctionCount)]
}
