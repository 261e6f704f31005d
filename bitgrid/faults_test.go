package bitgrid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"conwaycubes/bitgrid/internal/fixture"
)

func TestCancellationStopsTheRun(t *testing.T) {
	for _, threadCount := range []int{1, 7} {
		ctx, cancel := context.WithCancel(t.Context())
		var lastFraction float64
		count, err := Count(ctx, fixture.NewExample(), 150, Options{Threads: threadCount, Progress: func(p Progress) {
			lastFraction = p.Fraction
			cancel()
		}})
		if count != 0 || !errors.Is(err, context.Canceled) || lastFraction > 0.05 {
			t.Errorf("Count(Threads = %d) = %d, %v at %.3f of the work, expected context.Canceled by 0.05",
				threadCount, count, err, lastFraction)
		}
	}
}

func TestCallbackErrorStopsTheRun(t *testing.T) {
	errStop := errors.New("stop")
	callCount := 0
	failCallback := func() error { callCount++; return errStop }
	o := Options{Threads: 4}
	seriesErr := Series(t.Context(), fixture.NewExample(), 45, o, func(int, int64) error { return failCallback() })
	o.Watch = &Watch{Layers{All(), All()}, 30, func(int, Cell) error { return failCallback() }}
	_, watchErr := Count(t.Context(), fixture.NewExample(), 45, o)
	if seriesErr != errStop || watchErr != errStop || callCount != 2 {
		t.Errorf("Series and Count gave %v and %v after %d callbacks, expected errStop twice after 2",
			seriesErr, watchErr, callCount)
	}
}

func TestPanicAndGoexitPropagateToCaller(t *testing.T) {
	goroutineCount := runtime.NumGoroutine()
	mappingCount := countHugePageMappings()
	const n = 85 // large enough to be mapped
	for _, callback := range []string{"each", "Visit", "Progress", "Receive"} {
		for _, exit := range []string{"panic", "Goexit"} {
			var callCount atomic.Int32
			exitInCallback := func(name string) error {
				// The third call exits, so that it can happen on any worker.
				if name != callback || callCount.Add(1) < 3 {
					return nil
				}
				if exit == "Goexit" {
					runtime.Goexit()
				}
				panic(callback)
			}
			visit := func(int, Cell) error { return exitInCallback("Visit") }
			receive := func(Patch) error { return exitInCallback("Receive") }
			onCount := func(int, int64) error { return exitInCallback("each") }
			o := Options{
				Threads:  4,
				Progress: func(Progress) { exitInCallback("Progress") },
				Watch:    &Watch{Layers{Only(1), Only(2)}, 20, visit},
				Observer: staticObserver{{All(), Layers{All(), All()}, receive}},
			}
			results := make(chan any)
			go func() {
				var result any = "Goexit"
				defer func() { results <- cmp.Or(recover(), result) }()
				result = fmt.Sprint("returned ", Series(t.Context(), fixture.NewExample(), n, o, onCount))
			}()
			got := <-results
			expected := map[string]string{"panic": callback, "Goexit": "Goexit"}[exit]
			if got != expected || callback != "Receive" && callCount.Load() != 3 {
				t.Errorf("%s in %s: Series ended with %v after %d callbacks, expected %v after 3",
					exit, callback, got, callCount.Load(), expected)
			}
		}
	}
	checkNoLeaks(t, goroutineCount, mappingCount)
}

// A staticObserver is an Observer with fixed taps.
type staticObserver []Tap

func (staticObserver) Bytes(int) uint64            { return 0 }
func (t staticObserver) Taps(Sweep) ([]Tap, error) { return t, nil }

func TestModifyingBoxDuringIterationPanics(t *testing.T) {
	for name, change := range map[string]func(*Box) error{
		"closed":  (*Box).Close,
		"stepped": func(b *Box) error { return b.Step(t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			box := fixture.Must(NewBox(t.Context(), fixture.NewExample(), 70, Options{}))
			defer box.Close()
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, name) {
					t.Errorf("Cells() panicked with %s, expected %q", got, name)
				}
			}()
			for range box.Cells() {
				change(box)
			}
		})
	}
}

// Idle workers spin for a short time, and a user's test may stop the clock.
func TestRunCompletesUnderSynctest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 60
		o := Options{Threads: 2}
		box, err := NewBox(t.Context(), fixture.NewExample(), n, o)
		if err != nil {
			t.Fatal(err)
		}
		defer box.Close()
		for range n {
			if err := box.Step(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		var last int64
		err = Series(t.Context(), fixture.NewExample(), n, o, func(_ int, active int64) error {
			time.Sleep(time.Second)
			last = active
			return nil
		})
		if err != nil || last != box.Population() {
			t.Errorf("Series ended with %d, %v, expected the %d of a Box", last, err, box.Population())
		}
	})
}

func TestFinishedRunDoesNotRetainStart(t *testing.T) {
	start := fixture.NewExample()
	weakStart := weak.Make(start)
	if _, err := Count(t.Context(), start, 6, Options{}); err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	if weakStart.Value() != nil {
		t.Error("the start is reachable after Count and a collection, expected it to be freed")
	}
}

func TestSmallRunsStartNoGoroutines(t *testing.T) {
	var stack []byte
	options := Options{Threads: 8, Progress: func(Progress) { stack = debug.Stack() }}
	fixture.Must(Count(t.Context(), fixture.ReadStart("soup8"), 6, options))
	if !strings.Contains(string(stack), t.Name()) {
		t.Errorf("Progress has the stack below, expected that of the test's goroutine:\n%s", stack)
	}
}

// countHugePageMappings counts the process's mappings that were advised to use huge
// pages, as the engine's are and the Go runtime's are not.
func countHugePageMappings() (count int) {
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return 0
	}
	for line := range strings.Lines(string(maps)) {
		if strings.HasPrefix(line, "VmFlags:") && strings.Contains(line, " hg") {
			count++
		}
	}
	return count
}

func TestConcurrentCallsDoNotLeak(t *testing.T) {
	goroutineCount := runtime.NumGoroutine()
	mappingCount := countHugePageMappings()
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for call := range fixture.ChooseSize(250, 8) {
				ctx, cancel := context.WithCancel(t.Context())
				o := Options{Threads: 3}
				var err, expected error
				switch call % 4 {
				case 0:
					_, err = Count(ctx, fixture.NewExample(), 32, o)
				case 1: // large enough to be mapped
					o.Progress = func(Progress) { cancel() }
					expected = context.Canceled
					_, err = Count(ctx, fixture.NewExample(), 85, o)
				case 2:
					box := fixture.Must(NewBox(ctx, fixture.NewExample(), 70, o))
					err = errors.Join(box.Step(ctx), box.Close())
				case 3: // probed
					_, err = Count(ctx, fixture.Parse("##\n##"), 1e9, o)
				}
				cancel()
				if !errors.Is(err, expected) {
					t.Errorf("call %d: error %v, expected %v", call, err, expected)
				}
			}
		})
	}
	callers.Wait()
	checkNoLeaks(t, goroutineCount, mappingCount)
}

func checkNoLeaks(t *testing.T, goroutineCount, mappingCount int) {
	t.Helper()
	// A goroutine that has signaled its completion may not have exited yet.
	deadline := time.Now().Add(10 * time.Second)
	for runtime.NumGoroutine() > goroutineCount && time.Now().Before(deadline) {
		runtime.Gosched()
	}
	gotGoroutineCount := runtime.NumGoroutine()
	gotMappingCount := countHugePageMappings()
	if gotGoroutineCount > goroutineCount || gotMappingCount > mappingCount {
		t.Errorf("the process has %d goroutines and %d mappings, expected at most %d and %d",
			gotGoroutineCount, gotMappingCount, goroutineCount, mappingCount)
	}
}
