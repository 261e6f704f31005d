package bitgrid_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/bits"
	"sync"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
)

// A yHistogram is an Observer that counts the active cells at each y in one cycle.
type yHistogram struct {
	cycle  int
	mutex  sync.Mutex // guards counts, since patches arrive concurrently
	counts map[int]int
}

// Bytes returns 0, because the histogram is too small to matter to the budget.
func (*yHistogram) Bytes(cycles int) uint64 { return 0 }

func (h *yHistogram) Taps(sweep bitgrid.Sweep) ([]bitgrid.Tap, error) {
	if sweep.Partial {
		return nil, errors.New("the histogram needs all cells of the run")
	}
	return []bitgrid.Tap{{Cycles: bitgrid.Only(h.cycle), Layers: bitgrid.AllLayers(), Receive: h.receivePatch}}, nil
}

func (h *yHistogram) receivePatch(patch bitgrid.Patch) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		// The engine computes one layer for up to eight mirror images, which have the same cells.
		for range patch.Images(z) {
			for origin, word := range patch.Words(z) {
				h.counts[origin.Y] += bits.OnesCount64(word)
			}
		}
	}
	return nil
}

func ExampleObserver() {
	start, err := pattern.ReadFile("../testdata/cubes.txt")
	if err != nil {
		log.Fatal(err)
	}
	histogram := &yHistogram{cycle: 1, counts: map[int]int{}}
	total, err := bitgrid.Count(context.Background(), start, 1, bitgrid.Options{Observer: histogram})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(total, histogram.counts)
	// Output: 29 map[1:10 2:10 3:9]
}
