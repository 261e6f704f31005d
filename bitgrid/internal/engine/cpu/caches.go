package cpu

import (
	"cmp"
	"io/fs"
	"math/bits"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/cpuid/v2"
)

// cacheSizes are one worker's shares of the first two data caches, in bytes.
type cacheSizes struct{ l1, l2 int }

// A cacheInfo is the size of a data cache, and the number of logical CPUs
// that share it. A field that is not positive is unknown.
type cacheInfo struct{ bytes, cpuCount int }

// hostCaches returns the L1 and L2 of this processor.
var hostCaches = sync.OnceValue(func() [2]cacheInfo {
	cpu := &cpuid.CPU
	if cpu.Cache.L1D <= 0 { // always the case on Linux arm64, where user code cannot read the cache registers
		return readSysfsCaches(os.DirFS("/sys/devices/system/cpu/cpu0/cache"))
	}
	return [2]cacheInfo{
		{bytes: cpu.Cache.L1D, cpuCount: cpu.ThreadsPerCore},
		{bytes: cpu.Cache.L2, cpuCount: cmp.Or(readCPUsPerL2(), cpu.ThreadsPerCore)},
	}
})

func detectWorkerCaches(threadCount int) cacheSizes {
	return divideCaches(hostCaches(), threadCount, runtime.NumCPU())
}

// divideCaches returns one worker's shares of caches, if threadCount threads are distributed
// evenly over cpuCount logical CPUs. It substitutes a common size for an unknown one.
func divideCaches(caches [2]cacheInfo, threadCount, cpuCount int) cacheSizes {
	divide := func(cache cacheInfo, defaultBytes int) int {
		if cache.bytes <= 0 {
			cache.bytes = defaultBytes
		}
		threadsPerCache := (min(threadCount, cpuCount)*max(cache.cpuCount, 1) + cpuCount - 1) / cpuCount
		return cache.bytes / max(1, threadsPerCache)
	}
	return cacheSizes{l1: divide(caches[0], 32<<10), l2: divide(caches[1], 512<<10)}
}

// readSysfsCaches returns the L1 and L2 in directory, which is the cache directory of one CPU in Linux's sysfs.
// The kernel omits the attributes that the firmware does not provide, and those stay unknown.
func readSysfsCaches(directory fs.FS) (caches [2]cacheInfo) {
	indexes, _ := fs.Glob(directory, "index*") // the pattern is valid
	for _, index := range indexes {
		readAttribute := func(name string) string {
			text, _ := fs.ReadFile(directory, path.Join(index, name))
			return strings.TrimSpace(string(text))
		}
		level, _ := strconv.Atoi(readAttribute("level"))
		if level < 1 || level > len(caches) || readAttribute("type") == "Instruction" {
			continue
		}
		kibibytes, _ := strconv.Atoi(strings.TrimSuffix(readAttribute("size"), "K"))
		cache := cacheInfo{bytes: kibibytes << 10}
		for group := range strings.SplitSeq(readAttribute("shared_cpu_map"), ",") {
			mask, _ := strconv.ParseUint(group, 16, 32)
			cache.cpuCount += bits.OnesCount64(mask)
		}
		caches[level-1] = cache
	}
	return caches
}
