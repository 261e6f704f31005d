package enginetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
)

var (
	errInjected = errors.New("injected failure")
	errPanicked = errors.New("the calling goroutine panicked with the injected value")
	errExited   = errors.New("the calling goroutine exited")
)

// newMiddleStrip returns a function that makes requests for a strip with many bands and both boundaries.
func newMiddleStrip(t *testing.T, e engine.Engine) (*referenceRun, func() engine.SweepRequest) {
	r := newReferenceRun(newSoup(120, 100, 0, 0).cells, 3, 9)
	return r, func() engine.SweepRequest {
		sizes := boundary.Sizes{BandRows: 8, TileBricks: 7, TileSlabs: 8}
		request := r.newStripRequest(t, geometry.Strip{First: 1, End: 2}, sizes, engine.MessageBoundary)
		request.Limits = newLimits(e)
		return request
	}
}

// checkOutcome runs request on a new goroutine, and expects it to end with expected and with all segments closed.
func checkOutcome(t *testing.T, ctx context.Context, e engine.Engine, request engine.SweepRequest, expected error) {
	t.Helper()
	outcome := make(chan error)
	go func() {
		err := errExited
		defer func() {
			if value := recover(); value == errInjected {
				err = errPanicked
			} else if value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
			outcome <- err
		}()
		err = e.SweepStrip(ctx, request)
	}()
	if got := <-outcome; !errors.Is(got, expected) {
		t.Errorf("SweepStrip() = %v, expected %v", got, expected)
	}
	if err := checkStoresClosed(&request); err != nil {
		t.Errorf("after SweepStrip(): %v", err)
	}
}

func testFailingCallbacks(t *testing.T, e engine.Engine) {
	r, newRequest := newMiddleStrip(t, e)
	exitGoroutine := func(func()) error {
		runtime.Goexit()
		return nil
	}
	cancelContext := func(cancel func()) error {
		cancel()
		return nil
	}
	for _, callback := range []string{"OnCount", "Receive", "OnProgress"} {
		for _, failure := range []struct {
			name     string
			inject   func(cancel func()) error
			expected error
		}{
			{"error", func(func()) error { return errInjected }, errInjected},
			{"panic", func(func()) error { panic(errInjected) }, errPanicked},
			{"Goexit", exitGoroutine, errExited},
			{"cancel", cancelContext, context.Canceled},
		} {
			if callback == "OnProgress" && failure.name == "error" {
				continue // OnProgress has no result
			}
			if callback == "OnCount" && failure.name == "cancel" {
				continue // OnCount may first be called when all cells are computed
			}
			t.Run(callback+"/"+failure.name, func(t *testing.T) {
				const failingCall = 2
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				var callCount atomic.Int32
				var returned atomic.Bool
				handleCall := func(name string) error {
					if returned.Load() {
						panic(name + " was called after SweepStrip returned")
					}
					if name != callback || callCount.Add(1) != failingCall {
						return nil
					}
					return failure.inject(cancel)
				}
				request := newRequest()
				tap := r.allLayers()
				tap.Receive = func(engine.Patch) error { return handleCall("Receive") }
				request.Taps = []engine.Tap{tap}
				request.OnProgress = func(int64) { _ = handleCall("OnProgress") }
				request.OnCount = func(int, int64) error { return handleCall("OnCount") }
				checkOutcome(t, ctx, e, request, failure.expected)
				returned.Store(true)
				if callback == "OnCount" && callCount.Load() != failingCall {
					t.Errorf("OnCount was called %d times, expected no call after the failure of call %d",
						callCount.Load(), failingCall)
				}
			})
		}
	}
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	request := engine.SweepRequest{Start: r.start, Spec: r.spec, Limits: newLimits(e)}
	checkOutcome(t, canceled, e, request, context.Canceled)
	r.checkSweep(t, e, newRequest(), r.allLayers()) // the failures have left no state behind
}

func testFailingStores(t *testing.T, e engine.Engine) {
	r, newRequest := newMiddleStrip(t, e)
	for side, name := range []string{"In", "Out"} {
		for _, failingBand := range []int{0, 3} {
			for _, expected := range []error{errInjected, context.Canceled} {
				t.Run(fmt.Sprintf("%s/band=%d/%v", name, failingBand, expected), func(t *testing.T) {
					ctx, cancel := context.WithCancel(t.Context())
					defer cancel()
					request := newRequest()
					listStores(&request)[side].beforeSegment = func(storeCtx context.Context, band int) error {
						if band != failingBand {
							return nil
						}
						if expected == context.Canceled {
							cancel()
							<-storeCtx.Done() // a blocked store must see the cancellation
						}
						return expected
					}
					checkOutcome(t, ctx, e, request, expected)
				})
			}
		}
	}

	// This segment has a valid index, so the failure comes from reading a record.
	const corruptBand = 2
	request := newRequest()
	format := &request.In.Format
	writer := fixture.Must(request.In.Create(t.Context(), corruptBand))
	for _, record := range listRecords(format, corruptBand) {
		words := r.computeRecord(format, corruptBand, record)
		words[len(words)-1] |= 1
		fixture.Must(0, writer.Write(record, words, new(boundary.Codec)))
	}
	fixture.Must(0, writer.Commit())
	err := e.SweepStrip(t.Context(), request)
	storeErr := checkStoresClosed(&request)
	if !strings.Contains(fmt.Sprint(cmp.Or(storeErr, err)), "corrupt segment") {
		t.Errorf("SweepStrip(corrupt records) = %v with open segments: %v, expected a corrupt segment", err, storeErr)
	}
	r.checkSweep(t, e, newRequest()) // the failures have left no state behind
}
