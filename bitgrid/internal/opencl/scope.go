package opencl

import (
	"errors"
	"sync"
	"unsafe"
)

// A Scope owns queues, buffers, kernels and events, and releases all that remain when it is closed.
// Its methods are safe for concurrent use, except Close.
type Scope struct {
	context *Context

	mutex            sync.Mutex
	queues           []Queue
	mappings         []mapping
	releaseFunctions map[uintptr]string // the name of the function that releases each handle
}

// A mapping is a buffer that is mapped into the host's address space.
type mapping struct {
	queue           Queue
	buffer, address uintptr
}

// NewScope returns an empty scope.
func (c *Context) NewScope() *Scope {
	return &Scope{context: c, releaseFunctions: map[uintptr]string{}}
}

// create calls a function that returns a new object, and takes ownership of that object.
//
//go:uintptrescapes
func (s *Scope) create(function, releaseFunction string, arguments ...uintptr) (uintptr, error) {
	handle, err := s.context.library.call(function, arguments...)
	if err == nil {
		s.adopt(handle, releaseFunction)
	}
	return handle, err
}

func (s *Scope) adopt(handle uintptr, releaseFunction string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.releaseFunctions[handle] = releaseFunction
}

func (s *Scope) release(handle uintptr) error {
	s.mutex.Lock()
	function := s.releaseFunctions[handle]
	delete(s.releaseFunctions, handle)
	s.mutex.Unlock()
	_, err := s.context.library.call(function, handle)
	return err
}

// NewQueue creates an in-order command queue.
func (s *Scope) NewQueue() (Queue, error) {
	handle, err := s.create("clCreateCommandQueue", "clReleaseCommandQueue", s.context.handle, s.context.device, 0)
	if err != nil {
		return Queue{}, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.queues = append(s.queues, Queue{s, handle})
	return Queue{s, handle}, nil
}

// A Buffer is device memory. This package gives all sizes and offsets of buffers in 64-bit words.
type Buffer uintptr

const wordBytes = 8

// The values of cl_mem_flags and cl_map_flags.
const (
	memReadWrite    = 1 << 0
	memAllocHostPtr = 1 << 4
	mapRead         = 1 << 0
	mapWrite        = 1 << 1
)

// NewBuffer creates a buffer with undefined contents. A driver may defer the allocation until the first use.
func (s *Scope) NewBuffer(wordCount int64) (Buffer, error) {
	return s.newBuffer(memReadWrite, wordCount)
}

func (s *Scope) newBuffer(flags uintptr, wordCount int64) (Buffer, error) {
	handle, err := s.create("clCreateBuffer", "clReleaseMemObject",
		s.context.handle, flags, uintptr(wordCount*wordBytes), 0)
	return Buffer(handle), err
}

// NewHostWords returns page-locked host memory for asynchronous transfers, which is valid until the scope is closed.
// It maps the memory on queue, and blocks until that queue is idle.
func (s *Scope) NewHostWords(queue Queue, wordCount int64) ([]uint64, error) {
	buffer, err := s.newBuffer(memReadWrite|memAllocHostPtr, wordCount)
	if err != nil {
		return nil, err
	}
	address, err := s.context.library.call("clEnqueueMapBuffer",
		queue.handle, uintptr(buffer), blocking, mapRead|mapWrite, 0, uintptr(wordCount*wordBytes), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.mappings = append(s.mappings, mapping{queue, uintptr(buffer), address})
	// The address is outside the Go heap, so the garbage collector neither moves nor frees it.
	return unsafe.Slice(*(**uint64)(unsafe.Pointer(&address)), wordCount), nil
}

// A Kernel is a kernel function and its current arguments. It is for one goroutine at a time.
type Kernel uintptr

// NewKernel creates the kernel of the given name.
func (s *Scope) NewKernel(program *Program, name string) (Kernel, error) {
	handle, err := s.create("clCreateKernel", "clReleaseKernel",
		program.handle, uintptr(unsafe.Pointer(newCString(name))))
	return Kernel(handle), err
}

// Close waits for all enqueued commands and releases every object, even after an error.
func (s *Scope) Close() error {
	err := s.finishQueues() // a transfer on any queue may be using a mapping
	for _, m := range s.mappings {
		_, unmapErr := s.context.library.call("clEnqueueUnmapMemObject", m.queue.handle, m.buffer, m.address, 0, 0, 0)
		err = errors.Join(err, unmapErr)
	}
	err = errors.Join(err, s.finishQueues())
	for handle := range s.releaseFunctions {
		err = errors.Join(err, s.release(handle))
	}
	return err
}

func (s *Scope) finishQueues() (err error) {
	// A command may wait for an event of another queue, which must therefore be flushed first.
	for _, function := range []string{"clFlush", "clFinish"} {
		for _, queue := range s.queues {
			_, callErr := s.context.library.call(function, queue.handle)
			if err == nil {
				err = callErr
			}
		}
	}
	return err
}
