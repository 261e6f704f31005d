package memory

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// availableUnderLimits returns the bytes that the process can allocate within its cgroup limits and rlimits.
func availableUnderLimits() (uint64, error) {
	cgroupBytes, cgroupErr := readCgroupAvailableBytes(os.DirFS("/"))
	rlimitBytes, rlimitErr := rlimitAvailableBytes()
	return min(cgroupBytes, rlimitBytes), errors.Join(cgroupErr, rlimitErr)
}

// rlimitAvailableBytes returns the bytes available under RLIMIT_AS and RLIMIT_DATA.
// Both count mapped pages, resident or not, and the Go runtime aborts if a mapping
// fails. The result therefore excludes the stacks of future threads and one heap arena.
func rlimitAvailableBytes() (uint64, error) {
	const stackBytes = 8 << 20
	const arenaBytes = 64 << 20
	var addressLimit, dataLimit unix.Rlimit
	addressErr := unix.Getrlimit(unix.RLIMIT_AS, &addressLimit)
	dataErr := unix.Getrlimit(unix.RLIMIT_DATA, &dataLimit)
	if err := errors.Join(addressErr, dataErr); err != nil {
		return math.MaxUint64, err
	}
	if min(addressLimit.Cur, dataLimit.Cur) == unix.RLIM_INFINITY {
		return math.MaxUint64, nil
	}
	var addressPageCount, dataPageCount, ignored uint64
	text, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(text), &addressPageCount, &ignored, &ignored, &ignored, &ignored, &dataPageCount)
	}
	pageBytes := uint64(os.Getpagesize())
	threadCount := uint64(runtime.GOMAXPROCS(0) + 2)
	addressBytes := addressPageCount*pageBytes + threadCount*stackBytes + arenaBytes
	dataBytes := dataPageCount*pageBytes + threadCount*stackBytes
	available := min(saturatingSub(addressLimit.Cur, addressBytes), saturatingSub(dataLimit.Cur, dataBytes))
	// The process overhead is already mapped, and the current heap arena has heapSlackBytes free.
	const heapSlackBytes = 1 << 20
	return min(available, math.MaxInt64) + ProcessOverheadBytes + heapSlackBytes, err
}
