package workgroup

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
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
			t.Errorf("Wait() ended with %v and cause %v, expected %v and %v",
				got, context.Cause(ctx), c.expectedOutcome, c.expectedCause)
		}
	}
}

func panicInWorker() error { panic("panic value") }

func TestUnrecoveredPanicPrintsWorkerStack(t *testing.T) {
	const childVariable = "WORKGROUP_TEST_PANICS"
	if os.Getenv(childVariable) != "" {
		group, _ := New(t.Context())
		group.Go(panicInWorker)
		t.Fatalf("Wait() = %v, expected a panic", group.Wait())
	}
	t.Setenv(childVariable, "1")
	output, err := exec.Command(os.Args[0], "-test.run="+t.Name()).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "workgroup.panicInWorker(") {
		t.Errorf("the child process ended with %v, expected a panic with the worker's stack in:\n%s", err, output)
	}
}
