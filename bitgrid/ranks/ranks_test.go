package ranks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"conwaycubes/bitgrid/internal/fixture"
)

func TestGatherAndBroadcast(t *testing.T) {
	fixture.NewFakeNetwork(5, 1).Run(func(transport fixture.FakeTransport) error {
		for round := range 20 {
			values := fixture.Must(Gather(t.Context(), transport, transport.Rank()*round))
			expected := []int{0, round, 2 * round, 3 * round, 4 * round}
			if got := fixture.Must(Broadcast(t.Context(), transport, values)); !slices.Equal(got, expected) {
				t.Errorf("Broadcast(Gather(rank*%d)) on rank %d = %v, expected %v",
					round, transport.Rank(), got, expected)
			}
		}
		return nil
	})
}

// A sizeCheckingTransport fails the test if a message exceeds maxChunkBytes.
type sizeCheckingTransport struct {
	Transport
	t *testing.T
}

func (s sizeCheckingTransport) Send(ctx context.Context, to, tag int, data []byte) error {
	if len(data) > maxChunkBytes {
		s.t.Errorf("Send of %d bytes, expected at most %d", len(data), maxChunkBytes)
	}
	return s.Transport.Send(ctx, to, tag, data)
}

func TestLargeValueIsSentInChunks(t *testing.T) {
	const quoteBytes = 2
	for _, encodedBytes := range []int{maxChunkBytes, 2*maxChunkBytes + 1} {
		expected := strings.Repeat("1234567", encodedBytes/7+1)[:encodedBytes-quoteBytes]
		fixture.NewFakeNetwork(2, 1).Run(func(transport fixture.FakeTransport) error {
			got, err := Broadcast(t.Context(), sizeCheckingTransport{transport, t}, expected)
			if err != nil || got != expected {
				t.Errorf("Broadcast on rank %d = %d bytes, %v; expected the %d bytes that were sent",
					transport.Rank(), len(got), err, len(expected))
			}
			return nil
		})
	}
}

func TestFailureStopsAllRanksWithOneReport(t *testing.T) {
	errInjected := errors.New("injected failure")
	for seed := range 40 {
		failingRank, otherRanksBlock, failsBySignal := seed%4, seed&4 == 0, seed&8 == 0
		reports := make(chan string, 4)
		errs := fixture.NewFakeNetwork(4, uint64(seed)).Run(func(transport fixture.FakeTransport) error {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			return Together(ctx, transport, func(ctx context.Context) error {
				switch {
				case transport.Rank() == failingRank && !failsBySignal:
					return errInjected
				case transport.Rank() == failingRank:
					cancel(errInjected)
				case !otherRanksBlock:
					return nil
				}
				<-ctx.Done()
				return ctx.Err()
			}, func(err error) { reports <- fmt.Sprint(transport.Rank(), " reports ", err) })
		})
		expected := fmt.Sprintf("0 reports rank %d: %v", failingRank, errInjected)
		if failingRank == 0 {
			expected = fmt.Sprint("0 reports ", errInjected)
		}
		if got := <-reports; got != expected || len(reports) > 0 {
			t.Errorf("seed %d: Together gave %q and %d more reports, expected only %q",
				seed, got, len(reports), expected)
		}
		if slices.ContainsFunc(errs, func(err error) bool { return err != ErrFailed }) {
			t.Errorf("seed %d: Together = %v, expected ErrFailed on every rank", seed, errs)
		}
	}
}

// runAgainstSilentRoot calls Together with work on rank 1, while rank 0 broadcasts rootHash and
// exits. It checks that Together fails, and returns the error that rank 1 reports.
func runAgainstSilentRoot(t *testing.T, rootHash string, work func(context.Context) error) (reportedErr error) {
	synctest.Test(t, func(t *testing.T) {
		errs := fixture.NewFakeNetwork(2, 1).Run(func(transport fixture.FakeTransport) error {
			if IsFirst(transport) {
				_, err := Broadcast(t.Context(), transport, rootHash)
				return err
			}
			return Together(t.Context(), transport, work, func(err error) { reportedErr = err })
		})
		if expected := []error{nil, ErrFailed}; !slices.Equal(errs, expected) {
			t.Errorf("Broadcast and Together = %v, expected %v", errs, expected)
		}
	})
	return reportedErr
}

func TestRankReportsItsFailureIfRootHasExited(t *testing.T) {
	work := func(context.Context) error { return errors.New("injected failure") }
	reportedErr := runAgainstSilentRoot(t, fixture.Must(hashExecutable()), work)
	if expected := "rank 1: injected failure"; fmt.Sprint(reportedErr) != expected {
		t.Errorf("Together reported %v, expected %s", reportedErr, expected)
	}
}

func TestDifferentBuildFailsBeforeWork(t *testing.T) {
	reportedErr := runAgainstSilentRoot(t, "0123", func(context.Context) error { return errors.New("work was called") })
	if expected := "expected 0123 as on rank 0"; !strings.Contains(fmt.Sprint(reportedErr), expected) {
		t.Errorf("Together reported %v, expected an error containing %q", reportedErr, expected)
	}
}
