package gpu

import (
	"errors"
	"sync"
)

var errClosed = errors.New("the device is closed")

// A lifetime counts the users of an engine, so that closing it can wait for them.
// A user may retain the engine again while that waits, as a run does for each of its strips.
type lifetime struct {
	mutex     sync.Mutex
	released  sync.Cond // signaled when userCount falls; its lock is mutex
	userCount int
	isClosed  bool
}

// Retain implements engine.Engine.
func (l *lifetime) Retain() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.isClosed {
		return errClosed
	}
	l.userCount++
	return nil
}

// Release implements engine.Engine.
func (l *lifetime) Release() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.userCount--
	l.released.Broadcast()
}

// closeWhenIdle waits until there is no user, and then makes Retain fail. It reports whether it is the first call.
func (l *lifetime) closeWhenIdle() (isFirstCall bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.released.L == nil {
		l.released.L = &l.mutex
	}
	for l.userCount > 0 {
		l.released.Wait()
	}
	isFirstCall = !l.isClosed
	l.isClosed = true
	return isFirstCall
}
