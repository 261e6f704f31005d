package bitgrid

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/probe"
)

func TestMaxCyclesIsExact(t *testing.T) {
	for _, o := range []Options{
		{MaxMemory: memory.ProcessOverheadBytes + 300<<10},
		{MaxMemory: memory.ProcessOverheadBytes + 100<<10, Dims: 3},
	} {
		for _, n := range []int{5000, engine.MaxPlannableCycles - 1, engine.MaxPlannableCycles, math.MaxInt} {
			_, err := Count(t.Context(), fixture.NewExample(), n, o)
			memoryErr, ok := errors.AsType[*MemoryError](err)
			if !ok || memoryErr.Cycles != n || memoryErr.Need <= memoryErr.Budget || memoryErr.Budget != o.MaxMemory {
				t.Fatalf("Count(n=%d): error %v, expected a MemoryError with Need above Budget = %d",
					n, err, o.MaxMemory)
			}
			if n != 5000 {
				continue
			}
			maxCycles := memoryErr.MaxCycles
			got := fixture.Must(Count(t.Context(), fixture.NewExample(), maxCycles, o))
			expected := fixture.ReadKnownSeries("cubes", cmp.Or(o.Dims, 4))[maxCycles]
			if got != expected {
				t.Errorf("Count(n=MaxCycles=%d) = %d, expected %d", maxCycles, got, expected)
			}
			if _, err := Count(t.Context(), fixture.NewExample(), maxCycles+1, o); !errors.As(err, &memoryErr) {
				t.Errorf("Count(n=MaxCycles+1=%d): error %v, expected a MemoryError", maxCycles+1, err)
			}
			p := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), maxCycles+1, o))
			if p.Fits() || p.MaxCycles != maxCycles || p.Memory != memoryErr.Need {
				t.Errorf("NewPlan(n=MaxCycles+1) = %+v, expected the figures of %v", p, memoryErr)
			}
		}
	}
}

func TestEveryEntryPointReturnsMemoryError(t *testing.T) {
	_, fileErr := ActiveCubes("../testdata/cubes.txt", 50_000)
	_, boxErr := NewBox(t.Context(), fixture.NewExample(), 50_000, Options{})
	_, countErr := Count(t.Context(), fixture.NewExample(), 0, Options{MaxMemory: 1})
	seriesErr := Series(t.Context(), fixture.NewExample(), 50_000, Options{}, nil)
	for call, err := range map[string]error{
		"ActiveCubes": fileErr,
		"NewBox":      boxErr,
		"Count":       countErr,
		"Series":      seriesErr,
	} {
		if _, ok := errors.AsType[*MemoryError](err); !ok {
			t.Errorf("%s: error %v, expected a MemoryError", call, err)
		}
	}
}

func TestMemoryErrorMessage(t *testing.T) {
	for expected, err := range map[string]MemoryError{
		"1000 cycles need 62.0 GiB of memory and 22.5 GiB is available; the largest n that fits is 755": {
			Cycles: 1000, Need: 62 << 30, Budget: 45 << 29, MaxCycles: 755,
		},
		"9 cycles need 1073741825 bytes of memory and 1073741824 bytes is available; no n fits": {
			Cycles: 9, Need: 1<<30 + 1, Budget: 1 << 30, MaxCycles: -1,
		},
	} {
		if got := err.Error(); got != expected {
			t.Errorf("Error() = %q, expected %q", got, expected)
		}
	}
}

func TestConcurrentCallsShareTheBudget(t *testing.T) {
	start := fixture.NewExample()
	_, err := NewBox(t.Context(), start, 50_000, Options{})
	memoryErr, _ := errors.AsType[*MemoryError](err)
	// A box touches its pages only as it grows, so these boxes use almost no physical memory.
	n := memoryErr.MaxCycles * 95 / 100
	first, err := NewBox(t.Context(), start, n, Options{})
	if err != nil {
		t.Skip("cannot map the available memory:", err)
	}
	defer first.Close()
	if _, err := NewBox(t.Context(), start, n, Options{}); !errors.As(err, &memoryErr) || memoryErr.MaxCycles >= n {
		t.Errorf("second NewBox(n=%d): error %v, expected a MemoryError with a smaller MaxCycles", n, err)
	}
	if count, err := Count(t.Context(), start, 6, Options{}); count != 848 {
		t.Errorf("Count while a large box is open = %d, %v, expected 848", count, err)
	}
	first.Close()
	fixture.Must(NewBox(t.Context(), start, n, Options{})).Close()
}

func TestWorkersCountAgainstTheBudget(t *testing.T) {
	o := Options{Threads: 4096}
	unlimited := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), 200, o))
	o.MaxMemory = 170 << 20
	limited := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), 200, o))
	if unlimited.Threads != 4096 || !limited.Fits() || limited.Threads > 1000 {
		t.Errorf("NewPlan = %+v without a limit and %+v with one, expected 4096 threads, and at most 1000 that fit",
			unlimited, limited)
	}
}

// An arena on the Go heap would remain resident, as garbage, while the next strip allocates its own.
func TestStripArenasAreNotOnTheHeap(t *testing.T) {
	const n, arenaBytes = 350, 2 << 20
	options := Options{Dims: 3, Threads: 1, MaxMemory: memory.ProcessOverheadBytes + arenaBytes, WorkDir: t.TempDir()}
	stripCount := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), n, options)).Strips
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC() // the second collection empties the pool of arenas
	runtime.ReadMemStats(&before)
	options.Progress = func(p Progress) {
		if after.NumGC == 0 && p.Fraction > 0.5 {
			runtime.GC()
			runtime.ReadMemStats(&after)
		}
	}
	fixture.Must(Count(t.Context(), fixture.NewExample(), n, options))
	if got := int64(after.HeapAlloc - before.HeapAlloc); stripCount < 2 || got > arenaBytes/2 {
		t.Errorf("Count in %d strips has %d live bytes on the heap, expected several strips and at most %d",
			stripCount, got, arenaBytes/2)
	}
}

func TestPlanFate(t *testing.T) {
	for text, expected := range map[string]string{
		"####":                   "dies at cycle 6",
		"...":                    "dies at cycle 0",
		"##\n##":                 "freezes at cycle 0 with 4 cells",
		"##\n##\n..\n..\n..\n#.": "freezes at cycle 1 with 4 cells",
		fixture.ExampleText:      "not seen to settle",
	} {
		if got := fixture.Must(NewPlan(t.Context(), fixture.Parse(text), 1, Options{})).Fate.String(); got != expected {
			t.Errorf("NewPlan(%q).Fate = %q, expected %q", text, got, expected)
		}
	}
}

func TestPlanMemoryExceeds32Bits(t *testing.T) {
	for n, limits := range map[int][2]float64{500: {3.8, 4.75}, 750: {19.1, 21.5}, 1000: {60, 66}} {
		p := fixture.Must(NewPlan(t.Context(), fixture.NewExample(), n, Options{Threads: 2}))
		if gib := float64(p.Memory) / (1 << 30); gib < limits[0] || gib > limits[1] {
			t.Errorf("NewPlan(n=%d).Memory = %.2f GiB, expected the range %v", n, gib, limits)
		}
	}
	for _, text := range []string{strings.Repeat("#", 65536), strings.Repeat("#\n", 65536)} {
		if p := fixture.Must(NewPlan(t.Context(), fixture.Parse(text), 100, Options{Threads: 2})); p.Memory > 100<<20 {
			t.Errorf("NewPlan(line).Memory = %d, expected at most 100 MiB", p.Memory)
		}
	}
}

func TestSteadyStateAnswersAnyN(t *testing.T) {
	for text, expected := range map[string]int64{"####": 0, "##\n##": 4, "...": 0, "##\n##\n..\n..\n..\n#.": 4} {
		start := fixture.Parse(text)
		if got, err := Count(t.Context(), start, math.MaxInt, Options{}); got != expected || err != nil {
			t.Errorf("Count(%q, MaxInt) = %d, %v, expected %d", text, got, err, expected)
		}
		p := fixture.Must(NewPlan(t.Context(), start, math.MaxInt, Options{}))
		if !p.Fits() || p.MaxCycles != math.MaxInt {
			t.Errorf("NewPlan(%q, MaxInt) = %+v, expected it to fit any n", text, p)
		}

		// A short run is not probed, so it serves as the reference.
		const shortN, longN = 12, 3000
		var visitCount int64
		watch := Watch{Layers{All(), All()}, 0, func(int, Cell) error { visitCount++; return nil }}
		series := mustRunSeries(t, start, longN, Options{Watch: &watch})
		if !slices.Equal(series[:shortN+1], mustRunSeries(t, start, shortN, Options{})) || series[longN] != expected {
			t.Errorf("Series(%q) begins with %v and ends with %d, expected the counts of a short run and %d",
				text, series[:shortN+1], series[longN], expected)
		}
		box := fixture.Must(NewBox(t.Context(), start, longN, Options{}))
		for cycle, count := range series {
			visitCount -= count
			if box.Population() != count || int64(len(slices.Collect(box.Cells()))) != count {
				t.Fatalf("%q, cycle %d: Population() = %d, expected %d, and as many Cells()",
					text, cycle, box.Population(), count)
			}
			if err := box.Step(t.Context()); (err == nil) != (cycle < longN) {
				t.Fatalf("%q, cycle %d: Step gave %v, expected an error only at cycle %d", text, cycle, err, longN)
			}
		}
		if visitCount != 0 {
			t.Errorf("%q: the Watch visits minus the sum of the counts = %d, expected 0", text, visitCount)
		}
	}
}

func TestEqualCountsDoNotImplySteadyState(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 9))
	repeatCount := 0
	for range 400 {
		start := fixture.NewPattern(fixture.GenerateSoup(random, 3, 4))
		o := Options{Dims: 3}
		series := mustRunSeries(t, start, 10, o)
		if len(slices.Compact(slices.Clone(series[:5]))) == 5 || series[9] == series[10] {
			continue
		}
		repeatCount++
		count, err := Count(t.Context(), start, math.MaxInt, o)
		if err == nil && count != mustRunSeries(t, start, probe.MaxCycles, o)[probe.MaxCycles] {
			t.Errorf("Count(MaxInt) = %d for a start whose series begins with %v, "+
				"expected an error or its count at cycle %d", count, series, probe.MaxCycles)
		}
	}
	if repeatCount == 0 {
		t.Error("0 starts repeated a count, expected at least 1")
	}
}
