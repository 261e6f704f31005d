package bitgrid

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
)

// A FileCount is a result of [CountFiles] or [SeriesFiles].
type FileCount struct {
	Path   string
	Active int64
	Err    error // if non-nil, the file has no count, or no further one; the message includes Path
	Cycle  int
}

const (
	// batchWindow is the maximum number of files whose results are buffered, to be reported in order.
	batchWindow = 256
	// smallFileBytes is the maximum size of a file that is read concurrently with others.
	smallFileBytes = 64 << 10
	// maxBufferedCycleCount is the maximum number of buffered counts for each file.
	maxBufferedCycleCount = 1024
	// smallRunBytes is the memory of one small run, including its start and its garbage.
	smallRunBytes = job.SmallBytes + 2<<20
)

// CountFiles is [Count] for many files, within one memory budget: small runs
// are concurrent, and the others sequential. It calls onCount for every file
// in the order given, and an invalid file does not stop the rest. The path "-"
// reads stdin. Only sequential runs report progress, and none is watched or
// observed. With a device, all runs are sequential. A work directory or ranks are for one file only.
func CountFiles(
	ctx context.Context, paths []string, stdin io.Reader, n int, o Options, onCount func(FileCount) error,
) error {
	b := batch{firstCycle: n, n: n, options: o, stdin: stdin, onResult: onCount}
	return b.countFiles(ctx, paths)
}

// SeriesFiles is [CountFiles] with a result for every cycle of each file, as [Series] gives them.
func SeriesFiles(
	ctx context.Context, paths []string, stdin io.Reader, n int, o Options, onCount func(FileCount) error,
) error {
	b := batch{n: n, options: o, stdin: stdin, onResult: onCount}
	return b.countFiles(ctx, paths)
}

// A batch counts the cycles firstCycle..n of many files.
type batch struct {
	firstCycle, n int
	options       Options
	stdin         io.Reader
	onResult      func(FileCount) error
}

// A bufferedResult is the result of a small file until the earlier files have been reported.
type bufferedResult struct {
	isComplete bool
	counts     []int64
	err        error
}

func (b *batch) countFiles(ctx context.Context, paths []string) error {
	b.options.Watch = nil
	b.options.Observer = nil
	b.options.Observers = nil
	template, err := b.options.newJob(&pattern.Pattern{}, b.n)
	if err != nil {
		return err
	}
	if len(paths) > 1 && (b.options.WorkDir != "" || b.options.Ranks != nil) {
		return fmt.Errorf("a run with a work directory or ranks takes one file, not %d", len(paths))
	}
	for window := range slices.Chunk(paths, batchWindow) {
		results := make([]bufferedResult, len(window))
		if err := b.countSmallFiles(ctx, window, results, template.ThreadCount()); err != nil {
			return err
		}
		for i, path := range window {
			if err := b.reportFile(ctx, path, results[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// reportFile passes the results of path to b.onResult. It computes them first unless result.isComplete.
func (b *batch) reportFile(ctx context.Context, path string, result bufferedResult) error {
	if !result.isComplete {
		var callbackErr error
		result, callbackErr = b.countFile(ctx, path)
		if callbackErr != nil {
			return callbackErr
		}
	}
	if err := ctx.Err(); err != nil {
		if errors.Is(result.err, ErrResumable) {
			return result.err
		}
		return err
	}
	if result.err != nil {
		return b.onResult(FileCount{Path: path, Err: result.err})
	}
	for i, active := range result.counts {
		if err := b.onResult(FileCount{Path: path, Active: active, Cycle: b.firstCycle + i}); err != nil {
			return err
		}
	}
	return nil
}

// countFile runs the start at path alone. It passes the counts of a series to b.onResult
// as they become final, and returns the error of that as callbackErr.
func (b *batch) countFile(ctx context.Context, path string) (result bufferedResult, callbackErr error) {
	start, err := pattern.OpenWithin(path, b.stdin, b.options.MaxMemory)
	if err != nil {
		return bufferedResult{err: err}, nil
	}
	err = countCycleRange(ctx, start, b.firstCycle, b.n, &b.options, func(cycle int, active int64) error {
		// A single count is reported only after its run has succeeded.
		if b.firstCycle == b.n {
			result.counts = []int64{active}
			return nil
		}
		callbackErr = b.onResult(FileCount{Path: path, Active: active, Cycle: cycle})
		return callbackErr
	})
	result.err = pathfmt.WrapError(path, err)
	return result, callbackErr
}

// countSmallFiles sets results[i], concurrently, for each paths[i] whose run is small.
func (b *batch) countSmallFiles(ctx context.Context, paths []string, results []bufferedResult, threadCount int) error {
	workerCount := min(threadCount, len(paths))
	if workerCount == 1 || b.options.hasDevice() || b.n-b.firstCycle >= maxBufferedCycleCount {
		return nil
	}
	reservation := memory.Reservation{Limit: b.options.MaxMemory}
	defer reservation.Release()
	budget, err := reservation.Budget()
	if err != nil {
		return err
	}
	workerCount = int(min(uint64(workerCount), (budget-min(budget, memory.ProcessOverheadBytes))/smallRunBytes))
	if reserved, _ := reservation.Reserve(uint64(workerCount) * smallRunBytes); !reserved || workerCount < 2 {
		return nil
	}
	var group sync.WaitGroup
	var nextIndex atomic.Int32
	for range workerCount {
		group.Go(func() {
			for i := int(nextIndex.Add(1)) - 1; i < len(paths) && ctx.Err() == nil; i = int(nextIndex.Add(1)) - 1 {
				results[i] = b.countSmallFile(ctx, paths[i], budget)
			}
		})
	}
	group.Wait()
	return nil
}

func (b *batch) countSmallFile(ctx context.Context, path string, budget uint64) bufferedResult {
	// Only a regular file can be read a second time, and the size of a compressed one does not bound its contents.
	info, err := os.Stat(path)
	isCompressed := strings.EqualFold(filepath.Ext(path), ".gz")
	if err != nil || path == pattern.Stdin || !info.Mode().IsRegular() || info.Size() > smallFileBytes || isCompressed {
		return bufferedResult{}
	}
	// ReadFile allocates less than the buffers of a streaming parser.
	text, err := os.ReadFile(path)
	if err != nil {
		return bufferedResult{}
	}
	start, err := pattern.Parse(path, text)
	if err != nil {
		return bufferedResult{isComplete: true, err: err}
	}
	var counts []int64
	j, err := b.options.newJob(start, b.n)
	if err == nil {
		j.Threads = 1
		j.BatchBudget = budget
		appendCount := func(_ int, active int64) error {
			counts = append(counts, active)
			return nil
		}
		err = j.Run(ctx, &job.Callbacks{FirstCountedCycle: b.firstCycle, OnCount: appendCount})
	}
	return bufferedResult{
		isComplete: err != job.ErrNotSmall,
		counts:     counts,
		err:        pathfmt.WrapError(path, convertAdmissionError(err, b.n)),
	}
}
