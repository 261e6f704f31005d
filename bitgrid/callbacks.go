package bitgrid

import (
	"context"
	"errors"
	"slices"
	"sync"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/internal/workdir"
)

// A callbackSerializer runs the callbacks of a run one at a time, and runs none after one has failed.
type callbackSerializer struct {
	mutex        sync.Mutex
	err          error
	lastFraction float64 // the last one passed to Options.Progress
}

var errCallbackAborted = errors.New("a callback has panicked or called runtime.Goexit")

// runCallback returns the error of callback, or that of an earlier one without calling it.
func (s *callbackSerializer) runCallback(callback func() error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil {
		s.err = errCallbackAborted // remains if callback does not return
		s.err = callback()
	}
	return s.err
}

// newCallbacks connects j to the callbacks in o, and to onCount for the cycles from firstCycle on.
func (o *Options) newCallbacks(j *job.Job, firstCycle int, onCount func(int, int64) error) job.Callbacks {
	callbacks := job.Callbacks{FirstCountedCycle: firstCycle, OnCount: onCount}
	onProgress, watch, observer := o.Progress, o.Watch, o.Observer
	if onProgress == nil && watch == nil && observer == nil {
		return callbacks // the job serializes the calls of OnCount itself
	}
	serializer := new(callbackSerializer)
	callbacks.OnCount = func(cycle int, active int64) error {
		return serializer.runCallback(func() error { return onCount(cycle, active) })
	}
	if onProgress != nil {
		callbacks.Progress = func(progress job.Progress) {
			_ = serializer.runCallback(func() error { // an earlier callback's error is already ending the run
				if progress.Fraction > serializer.lastFraction {
					serializer.lastFraction = progress.Fraction
					onProgress(Progress{progress.Fraction, progress.CellUpdates, progress.Resumed})
				}
				return nil
			})
		}
	}
	if watch != nil || observer != nil {
		kernelName := j.Engine.Describe().Name
		hasOtherRanks := j.Ranks != nil && j.Ranks.Size() > 1
		callbacks.Taps = func(info job.SweepInfo) ([]engine.Tap, error) {
			return buildEngineTaps(newSweep(info, kernelName, hasOtherRanks), watch, observer, serializer)
		}
	}
	if checker, ok := observer.(RoundChecker); ok {
		callbacks.CheckRound = func(ctx context.Context, info job.RoundInfo) (workdir.CheckTotals, error) {
			totals, err := checker.CheckRound(ctx, Round{info.Counts, info.EarlierCycleCount, info.LastCycleCount, info.Domain, info.Columns})
			return workdir.CheckTotals(totals), err
		}
	}
	return callbacks
}

// buildEngineTaps returns the taps of watch and observer, either of which may be nil.
func buildEngineTaps(sweep Sweep, watch *Watch, observer Observer, serializer *callbackSerializer) (engineTaps []engine.Tap, err error) {
	var taps []Tap
	if observer != nil {
		taps, err = observer.Taps(sweep)
		if err != nil {
			return nil, err
		}
	}
	if watch != nil {
		if sweep.Partial && watch.From <= sweep.Cycles {
			return nil, errors.New("the watch would miss the cells that other ranks compute, or that were computed before the run was resumed")
		}
		taps = append(slices.Clip(taps), watch.newTap(serializer))
	}
	for _, tap := range taps {
		engineTaps = append(engineTaps, tap.toEngineTap(sweep.domain.Symmetry))
	}
	return engineTaps, nil
}
