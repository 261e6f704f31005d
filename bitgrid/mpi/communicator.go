//go:build mpi && cgo

package mpi

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"conwaycubes/bitgrid/ranks"
)

const (
	// maxMessageBytes keeps a message's length within a C int. Longer data is sent as several messages.
	maxMessageBytes = 1 << 30

	// shutdownTimeout limits the wait for transfers that are still pending after the work has succeeded.
	shutdownTimeout = 10 * time.Second

	// MPI makes progress only during its calls, so it is polled every fastPollInterval
	// while a message of at least largeMessageBytes is pending.
	largeMessageBytes = 64 << 10
	fastPollInterval  = 20 * time.Microsecond
	idlePollInterval  = time.Millisecond
)

// A communicator implements ranks.Transport over MPI_COMM_WORLD. One goroutine,
// locked to its thread, makes all calls into MPI.
type communicator struct {
	bufferSet
	rank, size int
	queue      chan *transfer // the transfers to post; closing it ends runProgressLoop
}

// A transfer is one MPI message to send or receive.
type transfer struct {
	data      []byte
	isReceive bool
	peer, tag int
	done      chan error

	staging []byte // the libc memory that MPI uses in place of data, or nil if it uses data directly
}

func runWithMPI(work func(ranks.Transport) error) error {
	c := &communicator{queue: make(chan *transfer, 64)}
	initErr := make(chan error)
	loopDone := make(chan struct{})
	finalizeErr := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		var err error
		c.rank, c.size, err = initMPI()
		initErr <- err
		if err == nil {
			c.runProgressLoop()
			close(loopDone)
			finalizeErr <- finalizeMPI()
		}
	}()
	if err := <-initErr; err != nil {
		return err
	}
	if err := checkLauncher(c.size); err != nil {
		return err
	}
	if err := work(c); err != nil {
		return err
	}
	close(c.queue)
	interruptWait()
	select {
	case <-loopDone:
		return <-finalizeErr
	case <-time.After(shutdownTimeout):
		return fmt.Errorf("cannot finalize MPI: a canceled Send or Receive is still pending after %v", shutdownTimeout)
	}
}

// checkLauncher returns an error if a launcher started several processes but worldSize is 1.
// That happens under the launcher of another MPI, and every process would compute the whole run.
func checkLauncher(worldSize int) error {
	for _, variable := range []string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"} {
		processCount, _ := strconv.Atoi(os.Getenv(variable))
		if processCount > 1 && worldSize == 1 {
			const hint = "use the mpirun of the MPI library that the program was built with, " +
				"or give srun that library's --mpi type"
			return fmt.Errorf("MPI reports 1 rank, but %s is %d; %s", variable, processCount, hint)
		}
	}
	return nil
}

// runProgressLoop posts the transfers from c.queue and polls MPI until they complete.
// It returns when c.queue is closed and no transfer is pending.
func (c *communicator) runProgressLoop() {
	var pending []*transfer
	var requests []request // requests[i] belongs to pending[i]
	for {
		if len(pending) == 0 || len(c.queue) > 0 {
			t, isOpen := <-c.queue
			if !isOpen {
				return
			}
			r, err := c.postTransfer(t)
			if err != nil {
				t.complete(err)
			} else {
				pending = append(pending, t)
				requests = append(requests, r)
			}
			continue
		}
		pollInterval := idlePollInterval
		if slices.ContainsFunc(pending, func(t *transfer) bool { return len(t.data) >= largeMessageBytes }) {
			pollInterval = fastPollInterval
		}
		i, err := waitAny(requests, pollInterval)
		if i >= 0 {
			pending[i].complete(err)
			pending = slices.Delete(pending, i, i+1)
			requests = slices.Delete(requests, i, i+1)
		}
	}
}

// postTransfer passes t to MPI, through a staging buffer unless t.data is from AllocateBuffer.
func (c *communicator) postTransfer(t *transfer) (request, error) {
	if c.contains(t.data) {
		return postRequest(t.data, t.isReceive, t.peer, t.tag)
	}
	t.staging = mallocBytes(len(t.data))
	if !t.isReceive {
		copy(t.staging, t.data)
	}
	return postRequest(t.staging, t.isReceive, t.peer, t.tag)
}

// complete copies received data out of the staging buffer, frees it, and sends err to t.done.
func (t *transfer) complete(err error) {
	if t.isReceive && err == nil {
		copy(t.data, t.staging)
	}
	freeBytes(t.staging)
	t.done <- err
}

func (c *communicator) Rank() int { return c.rank }
func (c *communicator) Size() int { return c.size }

func (c *communicator) Send(ctx context.Context, to, tag int, data []byte) error {
	return c.transferData(ctx, data, false, to, tag)
}

func (c *communicator) Receive(ctx context.Context, from, tag int, data []byte) error {
	return c.transferData(ctx, data, true, from, tag)
}

// transferData sends or receives data as one or more messages. If ctx is canceled,
// the current message stays pending, because MPI cannot reliably cancel a send.
func (c *communicator) transferData(ctx context.Context, data []byte, isReceive bool, peer, tag int) error {
	for isFirst := true; isFirst || len(data) > 0; isFirst = false {
		if err := ctx.Err(); err != nil {
			return err
		}
		message := data[:min(len(data), maxMessageBytes)]
		data = data[len(message):]
		select {
		case err := <-c.enqueueTransfer(message, isReceive, peer, tag):
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// enqueueTransfer queues one message for runProgressLoop, and returns the channel that receives its result.
func (c *communicator) enqueueTransfer(data []byte, isReceive bool, peer, tag int) <-chan error {
	t := &transfer{data: data, isReceive: isReceive, peer: peer, tag: tag, done: make(chan error, 1)}
	c.queue <- t
	interruptWait()
	return t.done
}
