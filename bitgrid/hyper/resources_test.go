package hyper

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/pattern"
)

// One layer of the start's bounding box would take 450 MB.
func TestMemoryIsIndependentOfDistance(t *testing.T) {
	const n = 6
	glider := slices.Collect(fixture.NewExample().Cells())
	start := fixture.NewPattern(append(fixture.TransformCells(glider, image.Pt(60_000, 60_000).Add), glider...))
	for _, dims := range []int{2, 5, 9, MaxDims} {
		expected := fixture.Must(Count(t.Context(), fixture.NewExample(), dims, n, Options{}))
		expected.Lsh(expected, 1)
		got, err := Count(t.Context(), start, dims, n, Options{MaxMemory: memory.ProcessOverheadBytes + 16<<20})
		if err != nil || got.Cmp(expected) != 0 {
			t.Errorf("Count of two distant gliders in %dD = %v, %v, expected %v", dims, got, err, expected)
		}
	}
}

// The range of budgets makes allocations fail in loading, stepping, compacting and counting.
func TestMemoryErrorReportsLastCycle(t *testing.T) {
	const checkedCycleCount = 6
	clusters := generateClusters(rand.New(rand.NewPCG(5, 5)), 500, image.Pt(5000, 500))
	for _, c := range []struct {
		start                *pattern.Pattern
		dims                 int
		maxBytes, deltaBytes uint64
	}{
		{start: fixture.ReadStart("soup8"), dims: 5, maxBytes: 6 << 20, deltaBytes: 700 << 10},
		{start: fixture.ReadStart("soup8"), dims: 100, maxBytes: 6 << 20, deltaBytes: 700 << 10},
		{start: fixture.NewPattern(clusters), dims: 5, maxBytes: 2 << 20, deltaBytes: 40 << 10},
	} {
		expectedCounts := map[int]*big.Int{}
		for bytes := uint64(0); bytes < c.maxBytes; bytes += c.deltaBytes {
			o := Options{MaxMemory: memory.ProcessOverheadBytes + bytes}
			call := fmt.Sprintf("Series(dims=%d, MaxMemory=%d)", c.dims, o.MaxMemory)
			lastCycle := -1
			err := Series(t.Context(), c.start, c.dims, 1000, o, func(cycle int, active *big.Int) error {
				lastCycle = cycle
				if cycle > checkedCycleCount {
					return nil
				}
				if expectedCounts[cycle] == nil {
					expectedCounts[cycle] = fixture.Must(Count(t.Context(), c.start, c.dims, cycle, Options{}))
				}
				if active.Cmp(expectedCounts[cycle]) != 0 {
					t.Errorf("%s reported %v for cycle %d, expected %v", call, active, cycle, expectedCounts[cycle])
				}
				return nil
			})
			got, ok := errors.AsType[*bitgrid.MemoryError](err)
			if !ok || got.MaxCycles != lastCycle || got.Budget != o.MaxMemory {
				t.Errorf("%s returned %v, expected a MemoryError with that budget and MaxCycles=%d",
					call, err, lastCycle)
			}
		}
	}
}

func TestCloseFreesAllArenas(t *testing.T) {
	start := fixture.ReadStart("soup8")
	g := fixture.Must(NewGrid(t.Context(), start, 5, 10, Options{}))
	for cycle := range 10 {
		fixture.Must(g.advanceAndCount(t.Context(), cycle))
	}
	g.Close()
	if got := g.tracker.reservedBytes; got != uint64(start.Bytes()) {
		t.Errorf("%d bytes are allocated after Close, expected only the start's %d", got, start.Bytes())
	}
}

func TestBumpAllocatorFreesUndersizedArenas(t *testing.T) {
	var tracker resourceTracker
	defer tracker.reservation.Release()
	var allocator bumpAllocator
	defer allocator.free(&tracker)
	for pageCount := 1; pageCount <= 5; pageCount++ {
		allocator.reset()
		allocator.allocate(&tracker, pageCount*memory.HugePageWords)
		if expected := uint64(pageCount * memory.HugePageBytes); tracker.reservedBytes != expected {
			t.Fatalf("%d bytes are reserved after allocating %d huge pages, expected %d",
				tracker.reservedBytes, pageCount, expected)
		}
	}
}

func TestCancelInterruptsCycle(t *testing.T) {
	const maxCallCount = 3
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	callCount := 0
	onProgress := func(cycle int, _ uint64) {
		if cycle >= 8 {
			callCount++
			cancel()
		}
	}
	count, err := Count(ctx, fixture.ReadStart("soup8"), 100, 20, Options{Progress: onProgress})
	if count != nil || !errors.Is(err, context.Canceled) || callCount > maxCallCount {
		t.Errorf("Count = %v, %v after %d calls of Progress, expected nil, %v after at most %d",
			count, err, callCount, context.Canceled, maxCallCount)
	}
}
