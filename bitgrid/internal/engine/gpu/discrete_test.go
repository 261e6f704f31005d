package gpu

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"conwaycubes/bitgrid/internal/opencl"
)

// A discreteCard wraps the OpenCL library, and uses the freedom that the specification gives a driver. It executes
// a command only when the host awaits it, so transfers access host memory as late as they may. It fails
// the test if the host polls for a command that it has not flushed. New buffers contain garbage.
type discreteCard struct {
	t       testing.TB
	library opencl.Library

	mutex           sync.Mutex
	deviceHandle    uintptr
	queues          map[uintptr]*deferredQueue
	markers         map[uintptr]marker         // by event handle
	kernelArguments map[uintptr]map[int][]byte // by kernel handle and argument index
	lastEventHandle uintptr
}

// A deferredQueue is the commands of one queue, of which a prefix has been flushed and a shorter one executed.
type deferredQueue struct {
	handle                      uintptr
	commands                    []func()
	flushedCount, executedCount int
}

// A marker completes with the first commandCount commands of queue.
type marker struct {
	queue        *deferredQueue
	commandCount int
}

func newDiscreteCard(t testing.TB, library opencl.Library) *discreteCard {
	return &discreteCard{
		t:               t,
		library:         library,
		queues:          map[uintptr]*deferredQueue{},
		markers:         map[uintptr]marker{},
		kernelArguments: map[uintptr]map[int][]byte{},
	}
}

// toPointer converts a pointer argument of the call in progress.
func toPointer[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// call is an opencl.Library.
func (c *discreteCard) call(function string, arguments []uintptr) (uintptr, opencl.Status) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	arguments = slices.Clone(arguments)
	queue := c.queues[arguments[0]]
	switch function {
	case "clSetKernelArg":
		value := unsafe.Slice(toPointer[byte](arguments[3]), arguments[2])
		c.kernelArguments[arguments[0]][int(arguments[1])] = bytes.Clone(value)
	case "clEnqueueNDRangeKernel":
		c.deferLaunch(queue, arguments)
	case "clEnqueueReadBuffer", "clEnqueueWriteBuffer", "clEnqueueUnmapMemObject":
		queue.commands = append(queue.commands, func() { c.mustCall(function, arguments...) })
	case "clEnqueueMarkerWithWaitList":
		queue.commands = append(queue.commands, func() {})
		c.lastEventHandle++
		c.markers[c.lastEventHandle] = marker{queue, len(queue.commands)}
		*toPointer[uintptr](arguments[3]) = c.lastEventHandle
	case "clEnqueueBarrierWithWaitList":
		dependency := c.markers[*toPointer[uintptr](arguments[2])]
		queue.commands = append(queue.commands, func() { c.executeUntil(dependency) })
	case "clGetEventInfo":
		c.executeUntil(c.markers[arguments[0]])
		*toPointer[int32](arguments[3]) = 0 // CL_COMPLETE
	case "clReleaseEvent":
		delete(c.markers, arguments[0])
	case "clFlush":
		queue.flushedCount = len(queue.commands)
	case "clFinish", "clEnqueueMapBuffer": // the engine's maps are blocking
		queue.flushedCount = len(queue.commands)
		c.executeUntil(marker{queue, len(queue.commands)})
		return c.library(function, arguments)
	default:
		return c.forwardCall(function, arguments)
	}
	return 0, 0
}

// forwardCall makes a call that enqueues nothing, and records the object that it creates or releases.
func (c *discreteCard) forwardCall(function string, arguments []uintptr) (uintptr, opencl.Status) {
	handle, status := c.library(function, arguments)
	if status != 0 {
		return handle, status
	}
	switch function {
	case "clCreateContext":
		c.deviceHandle = *toPointer[uintptr](arguments[2])
	case "clCreateCommandQueue":
		c.queues[handle] = &deferredQueue{handle: handle}
	case "clReleaseCommandQueue":
		delete(c.queues, arguments[0])
	case "clCreateKernel":
		c.kernelArguments[handle] = map[int][]byte{}
	case "clCreateBuffer":
		c.fillWithGarbage(arguments[0], handle, arguments[2])
	}
	return handle, status
}

//go:uintptrescapes
func (c *discreteCard) mustCall(function string, arguments ...uintptr) uintptr {
	result, status := c.library(function, arguments)
	if status != 0 {
		c.t.Errorf("%s failed with status %d, expected 0", function, status)
	}
	return result
}

func (c *discreteCard) fillWithGarbage(context, buffer, byteCount uintptr) {
	const blocking = 1
	garbage := bytes.Repeat([]byte{0x5b}, int(byteCount))
	queue := c.mustCall("clCreateCommandQueue", context, c.deviceHandle, 0)
	c.mustCall("clEnqueueWriteBuffer",
		queue, buffer, blocking, 0, byteCount, uintptr(unsafe.Pointer(&garbage[0])), 0, 0, 0)
	c.mustCall("clFinish", queue)
	c.mustCall("clReleaseCommandQueue", queue)
}

// deferLaunch appends a launch to queue, with copies of the kernel's current arguments and of the grid.
func (c *discreteCard) deferLaunch(queue *deferredQueue, arguments []uintptr) {
	kernel := arguments[1]
	values := maps.Clone(c.kernelArguments[kernel])
	globalSize := *toPointer[[2]int](arguments[4])
	localSize := *toPointer[[2]int](arguments[5])
	queue.commands = append(queue.commands, func() {
		for index, value := range values {
			c.mustCall("clSetKernelArg",
				kernel, uintptr(index), uintptr(len(value)), uintptr(unsafe.Pointer(&value[0])))
		}
		c.mustCall("clEnqueueNDRangeKernel", queue.handle, kernel, uintptr(len(globalSize)), 0,
			uintptr(unsafe.Pointer(&globalSize)), uintptr(unsafe.Pointer(&localSize)), 0, 0, 0)
	})
}

// executeUntil executes the commands that m depends on, and no others.
func (c *discreteCard) executeUntil(m marker) {
	queue := m.queue
	if m.commandCount > queue.flushedCount {
		c.t.Errorf("awaited %d commands of a queue, expected at most the %d that are flushed",
			m.commandCount, queue.flushedCount)
	}
	for queue.executedCount < m.commandCount {
		command := queue.commands[queue.executedCount]
		queue.commands[queue.executedCount] = nil
		queue.executedCount++
		command()
	}
	c.mustCall("clFinish", queue.handle)
}
