package gpu

import (
	"context"

	"conwaycubes/bitgrid/internal/opencl"
)

// The queue holds at most maxPendingBatches of maxBatchLaunches each. That is enough to keep the device
// busy between two polls, and fewer launches than make a driver block, spinning, in an enqueue call.
const maxPendingBatches, maxBatchLaunches = 6, 64

// A throttle limits the work in a queue, so that a canceled sweep ends quickly.
// It reports progress as batches of launches complete.
type throttle struct {
	queue         opencl.Queue
	maxBatchWords int64
	onProgress    func(wordCount int64) // the receiver of progress, or nil

	current batch
	pending []batch // the submitted batches, oldest first
}

type batch struct {
	launchCount                int
	launchWords, progressWords int64
	completion                 opencl.Event
}

// addProgress adds wordCount to the progress that is reported when the commands enqueued so far have completed.
func (t *throttle) addProgress(wordCount int64) { t.current.progressWords += wordCount }

// addLaunch records a launch that writes at most wordCount words, and waits if the queue is full.
func (t *throttle) addLaunch(ctx context.Context, wordCount int64) error {
	t.current.launchCount++
	t.current.launchWords += wordCount
	if t.current.launchCount < maxBatchLaunches && t.current.launchWords < t.maxBatchWords {
		return nil
	}
	return t.submitAndWait(ctx, maxPendingBatches-1)
}

// drain waits for all commands in the queue.
func (t *throttle) drain(ctx context.Context) error { return t.submitAndWait(ctx, 0) }

// submitAndWait submits the current batch, and waits until at most maxPending batches remain.
func (t *throttle) submitAndWait(ctx context.Context, maxPending int) (err error) {
	t.current.completion, err = t.queue.Mark()
	if err != nil {
		return err
	}
	t.pending = append(t.pending, t.current)
	t.current = batch{}
	for ; len(t.pending) > maxPending; t.pending = t.pending[1:] {
		if err := t.pending[0].completion.Wait(ctx); err != nil {
			return err
		}
		if wordCount := t.pending[0].progressWords; t.onProgress != nil && wordCount > 0 {
			t.onProgress(wordCount)
		}
	}
	return ctx.Err()
}
