package job

import "conwaycubes/bitgrid/internal/geometry"

// A countAccumulator adds up the strips' counts on rank 0, and reports each cycle once its count is final.
type countAccumulator struct {
	domain       *geometry.Domain
	counts       []int64 // indexed by cycle; the sum over the columns computed so far
	onCount      func(cycle int, active int64) error
	nextToReport int // the first cycle that has not been passed to onCount
}

// reportFinalCounts passes to onCount the unreported cycles up to lastCycle that have no column from endColumn on.
func (a *countAccumulator) reportFinalCounts(endColumn, lastCycle int) error {
	for ; a.nextToReport <= lastCycle && a.domain.ColumnCount(a.nextToReport) <= endColumn; a.nextToReport++ {
		if err := a.onCount(a.nextToReport, a.counts[a.nextToReport]); err != nil {
			return err
		}
	}
	return nil
}

// selectFinalCounts returns the prefix of a.counts whose cycles have no column from endColumn on.
func (a *countAccumulator) selectFinalCounts(endColumn int) []int64 {
	cycleCount := 0
	for cycleCount < len(a.counts) && a.domain.ColumnCount(cycleCount) <= endColumn {
		cycleCount++
	}
	return a.counts[:cycleCount]
}

// addCounts adds each element of stripCounts, which is indexed by cycle.
func (a *countAccumulator) addCounts(stripCounts [][]int64) {
	for _, counts := range stripCounts {
		for cycle, active := range counts {
			a.counts[cycle] += active
		}
	}
}

func (a *countAccumulator) lastCount() int64 { return a.counts[len(a.counts)-1] }
