// Package workgroup runs goroutines that call user code. Unlike errgroup, it
// transfers a panic or runtime.Goexit to the goroutine that waits for them.
package workgroup

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// ErrAborted is the cancellation cause after a goroutine has panicked or called runtime.Goexit.
var ErrAborted = errors.New("a goroutine of the run has panicked or exited")

// A Group is a set of goroutines whose first failure cancels a context.
type Group struct {
	goroutines sync.WaitGroup
	cancel     context.CancelCauseFunc

	mutex     sync.Mutex
	err       error
	propagate func() // repeats a panic or Goexit, if non-nil
}

// New returns a group and a context that ends on the group's first failure, or when Wait returns.
func New(parent context.Context) (*Group, context.Context) {
	ctx, cancel := context.WithCancelCause(parent)
	return &Group{cancel: cancel}, ctx
}

// Go calls f in a new goroutine.
func (g *Group) Go(f func() error) {
	g.goroutines.Add(1)
	go func() {
		defer g.goroutines.Done()
		returned := false
		defer func() {
			if returned {
				return
			}
			propagate := runtime.Goexit
			if value := recover(); value != nil {
				stack := debug.Stack()
				propagate = func() { repeatPanic(value, stack) }
			}
			g.mutex.Lock()
			g.propagate = propagate
			g.mutex.Unlock()
			g.Fail(ErrAborted)
		}()
		g.Fail(f())
		returned = true
	}()
}

// repeatPanic panics with value, so that recover returns it unchanged. It does so during a first
// panic with stack, because the runtime prints both if the program does not recover.
func repeatPanic(value any, stack []byte) {
	defer func() { panic(value) }()
	panic(fmt.Sprintf("%v [in a worker]\n\n%s", value, stack))
}

// Fail cancels the group's context with err, if err is the first non-nil error.
func (g *Group) Fail(err error) {
	if err == nil {
		return
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.err == nil {
		g.err = err
		g.cancel(err)
	}
}

// Wait waits for all goroutines and returns the first error. If one
// of them panicked or called runtime.Goexit, Wait does the same.
func (g *Group) Wait() error {
	g.goroutines.Wait()
	g.cancel(nil)
	if g.propagate != nil {
		g.propagate()
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.err
}
