package opencl

import (
	"context"
	"time"
	"unsafe"
)

// A Queue is an in-order command queue.
// Except for Finish, its methods enqueue a command and return without waiting for it.
type Queue struct {
	scope  *Scope
	handle uintptr
}

// The values of a cl_bool that selects a blocking call.
const nonBlocking, blocking = 0, 1

//go:uintptrescapes
func (q Queue) call(function string, arguments ...uintptr) error {
	_, err := q.scope.context.library.call(function, append([]uintptr{q.handle}, arguments...)...)
	return err
}

// Finish waits for all commands, and returns an error if the driver knows of one that failed.
// It cannot be canceled and may occupy a core, so it is for a queue that is nearly idle.
func (q Queue) Finish() error { return q.call("clFinish") }

// Write copies source to buffer at offset. source must be a nonempty part of the result of NewHostWords.
func (q Queue) Write(buffer Buffer, offset int64, source []uint64) error {
	return q.transfer("clEnqueueWriteBuffer", buffer, offset, source)
}

// Read copies from buffer at offset to destination, which must be a nonempty part of the result of NewHostWords.
func (q Queue) Read(buffer Buffer, offset int64, destination []uint64) error {
	return q.transfer("clEnqueueReadBuffer", buffer, offset, destination)
}

func (q Queue) transfer(function string, buffer Buffer, offset int64, words []uint64) error {
	byteOffset := uintptr(offset * wordBytes)
	byteCount := uintptr(len(words) * wordBytes)
	return q.call(function, uintptr(buffer), nonBlocking, byteOffset, byteCount,
		uintptr(unsafe.Pointer(&words[0])), 0, 0, 0)
}

// A Grid is the work-items of a launch: CountX by CountY work-groups, each with GroupSize items along x.
type Grid struct{ GroupSize, CountX, CountY int }

// Launch runs kernel over grid. The kernel's arguments are buffers, followed by
// parameters, which must have the layout of the kernel's struct.
func Launch[P any](q Queue, kernel Kernel, grid Grid, parameters *P, buffers ...Buffer) error {
	library := q.scope.context.library
	for i := range buffers {
		if err := setArgument(library, kernel, i, &buffers[i]); err != nil {
			return err
		}
	}
	if err := setArgument(library, kernel, len(buffers), parameters); err != nil {
		return err
	}
	globalSize := [...]int{grid.GroupSize * grid.CountX, grid.CountY}
	localSize := [...]int{grid.GroupSize, 1}
	return q.call("clEnqueueNDRangeKernel", uintptr(kernel), uintptr(len(globalSize)), 0,
		uintptr(unsafe.Pointer(&globalSize)), uintptr(unsafe.Pointer(&localSize)), 0, 0, 0)
}

func setArgument[T any](library Library, kernel Kernel, index int, value *T) error {
	_, err := library.call("clSetKernelArg",
		uintptr(kernel), uintptr(index), unsafe.Sizeof(*value), uintptr(unsafe.Pointer(value)))
	return err
}

// An Event completes with the commands that were enqueued before it. Event.Wait and Queue.WaitFor each release it.
type Event struct {
	scope  *Scope
	handle uintptr
}

// Mark submits the enqueued commands to the device, and returns an event that completes after them.
func (q Queue) Mark() (Event, error) {
	var handle uintptr
	if err := q.call("clEnqueueMarkerWithWaitList", 0, 0, uintptr(unsafe.Pointer(&handle))); err != nil {
		return Event{}, err
	}
	q.scope.adopt(handle, "clReleaseEvent")
	return Event{q.scope, handle}, q.call("clFlush")
}

// WaitFor delays the commands that are enqueued from now on until event has completed.
func (q Queue) WaitFor(event Event) error {
	if err := q.call("clEnqueueBarrierWithWaitList", 1, uintptr(unsafe.Pointer(&event.handle)), 0); err != nil {
		return err
	}
	return q.scope.release(event.handle)
}

// pollInterval is the time between two queries of an event. clWaitForEvents
// is not used, because it cannot be canceled, and NVIDIA's occupies a core.
const pollInterval = 100 * time.Microsecond

// Wait returns when the event has completed or ctx has ended. It returns at once for the zero Event.
func (e Event) Wait(ctx context.Context) error {
	const eventCommandExecutionStatus, complete = 0x11D3, 0
	for e.scope != nil {
		library := e.scope.context.library
		status, err := queryValue[int32](library, "clGetEventInfo", e.handle, eventCommandExecutionStatus)
		switch {
		case err != nil:
			return err
		case status < complete:
			return &Error{"a command on the device", Status(status)}
		case status == complete:
			return e.scope.release(e.handle)
		case ctx.Err() != nil:
			return ctx.Err()
		}
		time.Sleep(pollInterval)
	}
	return nil
}
