package memory

import (
	"errors"
	"testing"
	"time"
)

// stubProcessBudget caches totalBytes and queryErr as the result of the system query until the test ends.
func stubProcessBudget(t *testing.T, totalBytes uint64, queryErr error) {
	processBudget.totalBytes = totalBytes
	processBudget.queryErr = queryErr
	processBudget.refreshedAt = time.Now().Add(time.Hour)
	t.Cleanup(func() { processBudget.refreshedAt = time.Time{} })
}

func TestReservationsShareProcessBudget(t *testing.T) {
	const mib = 1 << 20
	const totalBytes = ProcessOverheadBytes + 100*mib
	stubProcessBudget(t, totalBytes, nil)
	var first, second Reservation
	limited := Reservation{Limit: ProcessOverheadBytes + 10*mib}
	for i, step := range []struct {
		reservation *Reservation
		bytes       uint64
		expected    bool
	}{
		{&first, 60 * mib, true},
		{&second, 41 * mib, false},
		{&limited, 11 * mib, false},
		{&second, 40 * mib, true},
		{&limited, mib, false},
		{&first, 50 * mib, true},
		{&limited, 10 * mib, true},
	} {
		if ok, err := step.reservation.Reserve(step.bytes); ok != step.expected || err != nil {
			t.Errorf("step %d: Reserve(%d) = %v, %v, expected %v, nil", i, step.bytes, ok, err, step.expected)
		}
	}
	first.Release()
	second.Release()
	limited.Release()
	if budget, _ := first.Budget(); budget != totalBytes {
		t.Errorf("Budget() = %d after releasing all reservations, expected %d", budget, totalBytes)
	}
}

func TestQueryErrorRequiresLimit(t *testing.T) {
	const limit = 1 << 29
	queryErr := errors.New("injected query error")
	stubProcessBudget(t, 2*limit, queryErr)
	if _, err := new(Reservation).Reserve(1 << 20); !errors.Is(err, queryErr) {
		t.Errorf("Reserve without a Limit returned %v, expected %v", err, queryErr)
	}
	if budget, err := (&Reservation{Limit: limit}).Budget(); budget != limit || err != nil {
		t.Errorf("Budget() with a Limit = %d, %v, expected %d, nil", budget, err, limit)
	}
}

func TestQueryAppliesSlurmLimit(t *testing.T) {
	t.Setenv("SLURM_MEM_PER_NODE", "64")
	const expected = 62 << 20
	if available, err := queryAvailableBytes(); available != expected || err != nil {
		t.Errorf("queryAvailableBytes() = %d, %v, expected %d, nil", available, err, expected)
	}
}
