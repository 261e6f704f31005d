package ranks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrFailed is returned by [Together] for a failure that has been reported.
var ErrFailed = errors.New("the job has failed")

// failureReportTimeout limits how long a failed rank waits to exchange status
// messages, because the peer process may have exited.
const failureReportTimeout = 3 * time.Second

// A statusMessage carries a rank's result to rank 0, or the job's result from rank 0 to the other ranks.
type statusMessage struct {
	Failed bool
	Cause  string // the text of the rank's error
}

// Together runs work on this rank, and returns nil once it has succeeded on all ranks.
// A rank whose executable file differs from that of rank 0 fails without calling work.
//
// The first failure cancels the context of work on every rank, and every rank returns
// [ErrFailed]. Rank 0 passes the error to report before it notifies the other ranks, because
// a launcher kills all ranks once one has exited. Another rank calls report only if
// rank 0 does not respond.
func Together(ctx context.Context, t Transport, work func(context.Context) error, report func(error)) error {
	workCtx, cancelWork := context.WithCancelCause(ctx)
	defer cancelWork(nil)
	// Status messages must still be exchanged after a signal has canceled ctx.
	controlCtx, cancelControl := context.WithCancel(context.WithoutCancel(ctx))
	s := &session{
		transport:     t,
		controlCtx:    controlCtx,
		cancelControl: cancelControl,
		cancelWork:    cancelWork,
		report:        report,
	}
	defer s.goroutines.Wait()
	defer cancelControl()
	runWork := func() error {
		err := checkSameBuild(workCtx, t)
		if err == nil {
			err = work(workCtx)
		}
		if err == nil || workCtx.Err() == nil {
			return err
		}
		return context.Cause(workCtx)
	}
	if IsFirst(t) {
		return s.runRoot(runWork)
	}
	return s.runNonRoot(runWork)
}

// A session is the state of one call of Together.
type session struct {
	transport     Transport
	controlCtx    context.Context // the context of the status messages
	cancelControl context.CancelFunc
	cancelWork    context.CancelCauseFunc
	goroutines    sync.WaitGroup
	report        func(error)
}

// runRoot runs work on rank 0, collects the status of the other ranks, and sends them the job's status.
func (s *session) runRoot(work func() error) error {
	rankCount := getRankCount(s.transport)
	rankErrs := make(chan error, rankCount)
	for rank := 1; rank < rankCount; rank++ {
		s.goroutines.Go(func() {
			status, err := receiveValue[statusMessage](s.controlCtx, s.transport, rank, statusTag)
			if status.Failed {
				err = fmt.Errorf("rank %d: %s", rank, status.Cause)
			}
			if err != nil {
				s.cancelWork(err)
			}
			rankErrs <- err
		})
	}
	err := work()
	for i := 1; i < rankCount && err == nil; i++ {
		err = <-rankErrs
	}
	if err != nil {
		s.report(err)
		defer time.AfterFunc(failureReportTimeout, s.cancelControl).Stop()
	}
	for rank := 1; rank < rankCount; rank++ {
		sendErr := sendValue(s.controlCtx, s.transport, rank, statusTag, statusMessage{Failed: err != nil})
		if err == nil && sendErr != nil {
			err = sendErr
			s.report(err)
		}
	}
	if err != nil {
		return ErrFailed
	}
	return nil
}

// runNonRoot runs work, sends its status to rank 0, and waits for the job's status.
func (s *session) runNonRoot(work func() error) error {
	jobResult := make(chan error, 1)
	s.goroutines.Go(func() {
		status, err := receiveValue[statusMessage](s.controlCtx, s.transport, 0, statusTag)
		if status.Failed {
			err = ErrFailed
		}
		jobResult <- err
		if err != nil {
			s.cancelWork(err)
		}
	})
	workErr := work()
	var status statusMessage
	if workErr != nil {
		status = statusMessage{Failed: true, Cause: workErr.Error()}
		defer time.AfterFunc(failureReportTimeout, s.cancelControl).Stop()
	}
	// The send is asynchronous, because rank 0 stops receiving once the job has failed.
	s.goroutines.Go(func() {
		if sendValue(s.controlCtx, s.transport, 0, statusTag, status) != nil {
			s.cancelControl()
		}
	})
	jobErr := <-jobResult
	if jobErr == nil {
		return nil
	}
	if jobErr != ErrFailed {
		s.report(fmt.Errorf("rank %d: %w", s.transport.Rank(), cmp.Or(workErr, jobErr)))
	}
	return ErrFailed
}
