package workgroup

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"testing"
)

func TestFailureCancelsGroupAndReachesWait(t *testing.T) {
	errFirst := errors.New("first error")
	for _, c := range []struct {
		fail            func() error
		expectedOutcome any
		expectedCause   error
	}{
		{func() error { return errFirst }, errFirst, errFirst},
		{func() error { panic("panic value") }, "panic value", ErrAborted},
		{func() error { runtime.Goexit(); return nil }, "Goexit", ErrAborted},
	} {
		group, ctx := New(t.Context())
		group.Go(func() error {
			<-ctx.Done()
			return errors.New("second error")
		})
		group.Go(c.fail)
		outcome := make(chan any)
		go func() {
			var result any = "Goexit"
			defer func() { outcome <- cmp.Or(recover(), result) }()
			result = group.Wait()
		}()
		if got := <-outcome; got != c.expectedOutcome || context.Cause(ctx) != c.expectedCause {
			t.Errorf("Wait() ended with %v and cause %v, expected %v and %v", got, context.Cause(ctx), c.expectedOutcome, c.expectedCause)
		}
	}
}
