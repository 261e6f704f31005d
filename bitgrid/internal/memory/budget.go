package memory

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/mem"
)

const (
	// ProcessOverheadBytes is the allowance for memory outside any Reservation: the
	// executable, the Go runtime, garbage, and the unused tails of huge pages.
	ProcessOverheadBytes = 24 << 20

	// untrackedBytes is the largest reservation that is treated as part of
	// ProcessOverheadBytes, and so needs no query of the operating system.
	untrackedBytes = 256 << 10

	// availableCacheTTL is how long the result of queryAvailableBytes is cached.
	// The query takes longer than a small run.
	availableCacheTTL = 100 * time.Millisecond
)

// ErrUnknownBudget is wrapped by the error of a Reservation without a Limit, if a system limit cannot be read.
var ErrUnknownBudget = errors.New("cannot determine the available memory, and no memory limit is set")

// processBudget is the state that all reservations of the process share.
var processBudget struct {
	sync.Mutex
	totalBytes       uint64 // the memory that is available or reserved
	reservedBytes    uint64 // the sum over all reservations
	baselineBytes    uint64 // totalBytes at the last refresh with reservedBytes == 0
	uncollectedBytes uint64 // the memory that is released, but possibly still on the Go heap
	refreshedAt      time.Time
	queryErr         error // the error of the last refresh; if non-nil, totalBytes may be too high
}

// A Reservation is one caller's part of the process budget. The zero value
// reserves nothing and has no Limit. It is not safe for concurrent use.
type Reservation struct {
	// Limit, if nonzero, is an upper bound on the result of Budget, in bytes.
	Limit uint64
	// OnHeap marks the bytes as allocated on the Go heap, where releasing them
	// frees no memory until the next garbage collection.
	OnHeap bool

	reservedBytes uint64
}

// Budget returns the maximum bytes that r can reserve, plus ProcessOverheadBytes.
// It returns an error if a system limit cannot be read and r.Limit is 0.
func (r *Reservation) Budget() (uint64, error) {
	processBudget.Lock()
	defer processBudget.Unlock()
	return r.budgetLocked()
}

func (r *Reservation) budgetLocked() (uint64, error) {
	if time.Since(processBudget.refreshedAt) > availableCacheTTL {
		var available uint64
		available, processBudget.queryErr = queryAvailableBytes()
		if processBudget.reservedBytes == 0 {
			processBudget.baselineBytes = available
		}
		// Reserved pages that are not yet resident still count as available, so the sum can exceed baselineBytes.
		processBudget.totalBytes = min(processBudget.baselineBytes, available+processBudget.reservedBytes)
		processBudget.refreshedAt = time.Now()
	}
	budget := saturatingSub(processBudget.totalBytes, processBudget.reservedBytes-r.reservedBytes)
	if r.Limit > 0 {
		return min(budget, r.Limit), nil
	}
	if processBudget.queryErr != nil {
		return 0, fmt.Errorf("%w: %w", ErrUnknownBudget, processBudget.queryErr)
	}
	return budget, nil
}

// Reserve sets the total size of r to bytes and returns true. If r would grow and
// bytes + ProcessOverheadBytes exceeds its budget, it changes nothing and returns false.
func (r *Reservation) Reserve(bytes uint64) (bool, error) {
	if bytes <= untrackedBytes && r.reservedBytes == 0 {
		return r.Limit == 0 || bytes+ProcessOverheadBytes <= r.Limit, nil
	}
	processBudget.Lock()
	defer processBudget.Unlock()
	if bytes > r.reservedBytes {
		budget, err := r.budgetLocked()
		if err != nil || bytes > saturatingSub(budget, ProcessOverheadBytes) {
			return false, err
		}
		uncollectedBytes := processBudget.uncollectedBytes
		if uncollectedBytes > HeapLimit && bytes+uncollectedBytes > budget-ProcessOverheadBytes {
			r.collectGarbage()
		}
	}
	r.resizeLocked(bytes)
	return true, nil
}

// Release returns all of r's bytes to the process budget.
func (r *Reservation) Release() {
	if r.reservedBytes > 0 {
		processBudget.Lock()
		defer processBudget.Unlock()
		r.resizeLocked(0)
	}
}

func (r *Reservation) collectGarbage() {
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if r.OnHeap {
		stats.HeapAlloc = saturatingSub(stats.HeapAlloc, r.reservedBytes)
	}
	// Released objects that are still reachable survive this collection, so they remain uncollected.
	processBudget.uncollectedBytes = min(processBudget.uncollectedBytes, stats.HeapAlloc)
}

func (r *Reservation) resizeLocked(bytes uint64) {
	if r.OnHeap {
		processBudget.uncollectedBytes += saturatingSub(r.reservedBytes, bytes)
	}
	processBudget.reservedBytes += bytes - r.reservedBytes
	r.reservedBytes = bytes
}

// queryAvailableBytes returns the bytes that the process can allocate without swapping or
// exceeding a limit. If one limit cannot be read, it returns the minimum of the others and an error.
func queryAvailableBytes() (uint64, error) {
	available, err := availableUnderLimits()
	stats, statsErr := mem.VirtualMemory()
	if statsErr != nil {
		err = statsErr
	} else {
		available = min(available, stats.Available)
	}
	available = min(available, readSlurmLimit(), math.MaxInt)
	// The kernel needs 1/headroomDivisor of the memory for page tables and its own allocations.
	const headroomDivisor = 32
	return available - available/headroomDivisor, err
}

// readSlurmLimit returns the Slurm job's memory limit on this host in bytes, or
// math.MaxUint64 outside a job. Slurm does not always enforce it through a cgroup.
func readSlurmLimit() uint64 {
	parseEnv := func(name string) uint64 {
		value, _ := strconv.ParseUint(os.Getenv(name), 10, 32) // an unset variable gives 0
		return value
	}
	nodeMebibytes := parseEnv("SLURM_MEM_PER_NODE")
	allCPUsMebibytes := parseEnv("SLURM_MEM_PER_CPU") * parseEnv("SLURM_CPUS_ON_NODE")
	if mebibytes := max(nodeMebibytes, allCPUsMebibytes); mebibytes > 0 {
		return mebibytes << 20
	}
	return math.MaxUint64
}

// saturatingSub returns a - b, or 0 if b > a.
func saturatingSub(a, b uint64) uint64 { return a - min(a, b) }
