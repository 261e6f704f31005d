//go:build mpi && cgo

package mpi

/*
#cgo !mpich,!mpicc pkg-config: mpi
#cgo mpich pkg-config: mpich

// Go's build cache ignores pkg-config lines, so without this flag both libraries would share one cache entry.
#cgo mpich CFLAGS: -DCUBES_MPICH

#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// A request wraps MPI_Request, which is a pointer in Open MPI and an int in MPICH.
typedef struct { MPI_Request handle; void *data; int byte_count, is_receive; } request;

static atomic_int wait_interrupted;
static void interrupt_wait(void) { atomic_store(&wait_interrupted, 1); }

// set_sa_onstack sets SA_ONSTACK on every installed signal handler, as the Go runtime requires.
static void set_sa_onstack(void) {
	for (int signal = 1; signal < NSIG; signal++) {
		struct sigaction action;
		if (sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
			action.sa_flags |= SA_ONSTACK;
			sigaction(signal, &action, NULL);
		}
	}
}

static int init_mpi(int *allows_threads, int *rank, int *size) {
	// Libraries that MPI loads replace these handlers: UCX uses SIGHUP to raise its log level.
	enum { signal_count = 3 };
	const int termination_signals[signal_count] = {SIGHUP, SIGINT, SIGTERM};
	struct sigaction saved[signal_count];
	for (int i = 0; i < signal_count; i++) sigaction(termination_signals[i], NULL, &saved[i]);
	int provided;
	int code = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
	for (int i = 0; i < signal_count; i++) sigaction(termination_signals[i], &saved[i], NULL);
	set_sa_onstack();
	if (code != MPI_SUCCESS) return code;

	*allows_threads = provided >= MPI_THREAD_FUNNELED;
	MPI_Comm_rank(MPI_COMM_WORLD, rank);
	MPI_Comm_size(MPI_COMM_WORLD, size);
	return MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static int post_request(request *r, int peer, int tag) {
	if (r->is_receive) return MPI_Irecv(r->data, r->byte_count, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &r->handle);
	return MPI_Isend(r->data, r->byte_count, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &r->handle);
}

// wait_any returns the index of a completed request and stores its MPI error code in *code,
// or returns -1 after interrupt_wait. Unlike MPI_Waitany it does not spin: it sleeps between
// polls, doubling the interval up to max_interval_ns.
static int wait_any(request **requests, int count, long max_interval_ns, int *code) {
	long interval_ns = 10000;
	while (!atomic_exchange(&wait_interrupted, 0)) {
		for (int i = 0; i < count; i++) {
			int done, received_bytes;
			MPI_Status status;
			*code = MPI_Test(&requests[i]->handle, &done, &status);
			if (*code == MPI_SUCCESS && done && requests[i]->is_receive) {
				MPI_Get_count(&status, MPI_BYTE, &received_bytes);
				if (received_bytes != requests[i]->byte_count) *code = MPI_ERR_COUNT;
			}
			if (*code != MPI_SUCCESS || done) return i;
		}
		nanosleep(&(struct timespec){0, interval_ns}, NULL);
		interval_ns = 2 * interval_ns < max_interval_ns ? 2 * interval_ns : max_interval_ns;
	}
	return -1;
}

// map_pages returns NULL and sets errno on failure.
static void *map_pages(size_t size) {
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
	if (pages == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
	madvise(pages, size, MADV_HUGEPAGE);
#endif
	return pages;
}

// redirect_stdout returns a duplicate of the original standard output, or -1 and sets errno.
static int redirect_stdout(void) {
	int original = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return original < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ? -1 : original;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"
)

// This file contains all calls into MPI and libc. finalizeMPI, postRequest and waitAny
// must be called on the thread that called initMPI.

func initMPI() (rank, size int, err error) {
	var allowsThreads, cRank, cSize C.int
	if err := convertErrorCode(C.init_mpi(&allowsThreads, &cRank, &cSize)); err != nil {
		return 0, 0, err
	}
	if allowsThreads == 0 {
		return 0, 0, errors.New("the MPI library provides MPI_THREAD_SINGLE, expected at least MPI_THREAD_FUNNELED")
	}
	return int(cRank), int(cSize), nil
}

func finalizeMPI() error { return convertErrorCode(C.MPI_Finalize()) }

// A request is a nonblocking MPI operation. It is allocated in C memory.
type request = *C.request

// postRequest starts to send data to peer, or to receive it from peer.
// data must be libc memory, and shorter than 2 GiB.
func postRequest(data []byte, isReceive bool, peer, tag int) (request, error) {
	r := request(C.malloc(C.sizeof_request))
	*r = C.request{data: unsafe.Pointer(unsafe.SliceData(data)), byte_count: C.int(len(data))}
	if isReceive {
		r.is_receive = 1
	}
	if err := convertErrorCode(C.post_request(r, C.int(peer), C.int(tag))); err != nil {
		C.free(unsafe.Pointer(r))
		return nil, err
	}
	return r, nil
}

// waitAny waits until one of requests completes, frees it, and returns its index and error.
// It polls at least every maxPollInterval, and returns -1 after interruptWait.
func waitAny(requests []request, maxPollInterval time.Duration) (int, error) {
	var code C.int
	index := int(C.wait_any(unsafe.SliceData(requests), C.int(len(requests)), C.long(maxPollInterval), &code))
	if index < 0 {
		return index, nil
	}
	C.free(unsafe.Pointer(requests[index]))
	return index, convertErrorCode(code)
}

// interruptWait makes the current or the next call of waitAny return.
func interruptWait() { C.interrupt_wait() }

// convertErrorCode returns the error for an MPI error code, or nil for MPI_SUCCESS.
func convertErrorCode(code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var message [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &message[0], &length)
	return fmt.Errorf("MPI: %s", C.GoStringN(&message[0], length))
}

// mallocBytes returns size bytes from libc's malloc, to be released with freeBytes.
func mallocBytes(size int) []byte { return unsafe.Slice((*byte)(C.malloc(C.size_t(size))), size) }

func freeBytes(data []byte) { C.free(unsafe.Pointer(unsafe.SliceData(data))) }

// mapPages returns size bytes from libc's mmap. Unlike freeBytes, unmapPages always returns them to the system.
func mapPages(size int) ([]byte, error) {
	pages, err := C.map_pages(C.size_t(size))
	if pages == nil {
		return nil, fmt.Errorf("cannot map a message buffer of %d bytes: %w", size, err)
	}
	return unsafe.Slice((*byte)(pages), size), nil
}

func unmapPages(pages []byte) error {
	result, err := C.munmap(unsafe.Pointer(unsafe.SliceData(pages)), C.size_t(len(pages)))
	if result != 0 {
		return fmt.Errorf("cannot unmap a message buffer of %d bytes: %w", len(pages), err)
	}
	return nil
}

func isolateStdout() (*os.File, error) {
	descriptor, err := C.redirect_stdout()
	if descriptor < 0 {
		return nil, fmt.Errorf("cannot redirect standard output: %w", err)
	}
	return os.NewFile(uintptr(descriptor), os.Stdout.Name()), nil
}
