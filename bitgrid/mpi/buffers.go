//go:build mpi && cgo

package mpi

import (
	"slices"
	"sync"
	"unsafe"
)

// A bufferSet implements ranks.BufferAllocator, and records the buffers that are allocated.
//
// On an RDMA network, MPI registers a message's pages with the adapter and caches the
// registration by address. It invalidates the cache by intercepting libc's munmap and
// madvise. Go releases memory with raw system calls, after which MPI would transfer the
// stale pages. So MPI is given only libc memory: a buffer of this set, or a copy from malloc.
type bufferSet struct {
	mutex   sync.Mutex
	buffers [][]byte
}

func (s *bufferSet) AllocateBuffer(size int) (buffer []byte, free func() error, err error) {
	buffer, err = mapPages(size)
	if err != nil {
		return nil, nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.buffers = append(s.buffers, buffer)
	return buffer, sync.OnceValue(func() error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.buffers = slices.DeleteFunc(s.buffers, func(other []byte) bool { return &other[0] == &buffer[0] })
		return unmapPages(buffer)
	}), nil
}

// contains reports whether data starts within an allocated buffer.
func (s *bufferSet) contains(data []byte) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.ContainsFunc(s.buffers, func(buffer []byte) bool {
		return getAddress(data)-getAddress(buffer) < uintptr(len(buffer))
	})
}

func getAddress(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
