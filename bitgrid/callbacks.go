package bitgrid

import (
	"context"
	"errors"
	"sync"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/internal/workdir"
)

// A callbackSerializer runs the callbacks of a run one at a time, and runs none after one has failed.
type callbackSerializer struct {
	mutex sync.Mutex
	err   error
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
	observers := o.listObservers()
	if o.Progress == nil && o.Watch == nil && len(observers) == 0 {
		return callbacks // the job serializes the calls of OnCount itself
	}
	serializer := new(callbackSerializer)
	callbacks.OnCount = func(cycle int, active int64) error {
		return serializer.runCallback(func() error { return onCount(cycle, active) })
	}
	if o.Progress != nil {
		callbacks.OnProgress = serializer.wrapProgress(o.Progress)
	}
	if o.Watch != nil {
		observers = append(observers, watchObserver{o.Watch, serializer})
	}
	if len(observers) > 0 {
		connectObservers(&callbacks, new(*j), observers) // only the copy escapes
	}
	return callbacks
}

// wrapProgress returns a job.Callbacks.OnProgress that calls onProgress serially, with increasing fractions.
func (s *callbackSerializer) wrapProgress(onProgress func(Progress)) func(_, _, _ float64) {
	var lastFraction float64
	return func(fraction, resumedFraction, cellUpdates float64) {
		_ = s.runCallback(func() error { // an earlier callback's error is already ending the run
			if fraction > lastFraction {
				lastFraction = fraction
				onProgress(Progress{Fraction: fraction, CellUpdates: cellUpdates, Resumed: resumedFraction})
			}
			return nil
		})
	}
}

// connectObservers sets the taps, the states and the check of callbacks.
func connectObservers(callbacks *job.Callbacks, j *job.Job, observers []Observer) {
	callbacks.Taps = func(info job.SweepInfo) (allTaps []engine.Tap, err error) {
		for _, observer := range observers {
			sweep := newSweep(j, info)
			if stateful, hasState := observer.(StatefulObserver); hasState {
				name, _ := stateful.DescribeState()
				sweep.Settings = info.Settings[name]
			}
			taps, err := collectEngineTaps(observer, sweep)
			if err != nil {
				return nil, err
			}
			allTaps = append(allTaps, taps...)
		}
		return allTaps, nil
	}
	for _, observer := range observers {
		checker, isChecker := observer.(RoundChecker)
		if stateful, hasState := observer.(StatefulObserver); hasState {
			callbacks.States = append(callbacks.States, job.State{StateSaver: stateful, IsOptional: isChecker})
		}
		if isChecker {
			callbacks.CheckRound = func(ctx context.Context, info job.RoundInfo) (workdir.CheckTotals, error) {
				totals, err := checker.CheckRound(ctx, newRound(j, info))
				return workdir.CheckTotals(totals), err
			}
		}
	}
}
