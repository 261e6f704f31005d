package bitgrid

import (
	"fmt"
	"testing"

	"conwaycubes/bitgrid/pattern"
)

// mustRunSeries returns the counts of the cycles 0..n.
func mustRunSeries(t testing.TB, start *pattern.Pattern, n int, o Options) []int64 {
	t.Helper()
	var counts []int64
	err := Series(t.Context(), start, n, o, func(cycle int, active int64) error {
		counts = append(counts, active)
		if cycle != len(counts)-1 {
			return fmt.Errorf("got cycle %d, expected %d", cycle, len(counts)-1)
		}
		return nil
	})
	if err != nil || len(counts) != n+1 {
		t.Fatalf("Series(n=%d) gave %d counts and error %v, expected %d counts", n, len(counts), err, n+1)
	}
	return counts
}
