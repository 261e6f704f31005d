package job

import "conwaycubes/bitgrid/internal/geometry"

// A countAccumulator adds up the strips' counts on rank 0, and reports each cycle once its count is final.
type countAccumulator struct {
	domain       *geometry.Domain
	counts       []int64 // each cycle's sum over the rounds that have ended
	onCount      func(cycle int, active int64) error
	nextToReport int // the first cycle that has not been passed to onCount
}

func newCountAccumulator(domain *geometry.Domain, firstCycle int, onCount func(int, int64) error) countAccumulator {
	return countAccumulator{
		domain:       domain,
		counts:       make([]int64, domain.Cycles+1),
		onCount:      onCount,
		nextToReport: firstCycle,
	}
}

// reportIfFinal reports cycle if it is the next one, and has no column from endColumn on.
// pendingCount is its part in the current round, which addCounts has not added yet.
func (a *countAccumulator) reportIfFinal(endColumn, cycle int, pendingCount int64) error {
	if cycle != a.nextToReport || cycle >= a.domain.CountCyclesBeforeColumn(endColumn) {
		return nil
	}
	a.nextToReport++
	return a.onCount(cycle, a.counts[cycle]+pendingCount)
}

// reportFinalCounts reports all remaining cycles that have no column from endColumn on.
func (a *countAccumulator) reportFinalCounts(endColumn int) error {
	for cycle := a.nextToReport; cycle < len(a.counts); cycle++ {
		if err := a.reportIfFinal(endColumn, cycle, 0); err != nil {
			return err
		}
	}
	return nil
}

// addCounts adds each element of stripCounts, which is indexed by cycle.
func (a *countAccumulator) addCounts(stripCounts [][]int64) {
	for _, counts := range stripCounts {
		for cycle, active := range counts {
			a.counts[cycle] += active
		}
	}
}
