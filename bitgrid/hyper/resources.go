package hyper

import (
	"context"
	"errors"

	"conwaycubes/bitgrid/internal/memory"
)

var errBudgetExceeded = errors.New("memory budget exceeded")

// A resourceTracker accounts for a grid's memory, polls for cancellation and
// reports progress. Its error is sticky: once err is set, no node or leaf is
// created, so every recursion returns quickly with an invalid result.
type resourceTracker struct {
	reservation   memory.Reservation
	reservedBytes uint64
	ctx           context.Context
	onProgress    func(bytes uint64) // the callback of each poll, if non-nil
	workSincePoll int                // the number of words processed since the last poll
	err           error
}

// reserveBytes adds bytes to the reservation. If that fails, it sets t.err and returns false.
func (t *resourceTracker) reserveBytes(bytes int) bool {
	if t.err != nil {
		return false
	}
	ok, err := t.reservation.Reserve(t.reservedBytes + uint64(bytes))
	t.err = err
	if ok {
		t.reservedBytes += uint64(bytes)
	} else if err == nil {
		t.err = errBudgetExceeded
	}
	return ok
}

func (t *resourceTracker) releaseBytes(bytes int) { t.reservedBytes -= uint64(bytes) }

// recordWork counts wordCount processed words toward the next poll, and reports whether t.err is nil.
func (t *resourceTracker) recordWork(wordCount int) bool {
	const pollIntervalWords = 1 << 16
	t.workSincePoll += wordCount
	if t.workSincePoll > pollIntervalWords {
		t.pollContext()
	}
	return t.err == nil
}

func (t *resourceTracker) pollContext() {
	t.workSincePoll = 0
	if t.err == nil {
		t.err = t.ctx.Err()
	}
	if t.onProgress != nil {
		t.onProgress(t.reservedBytes)
	}
}
