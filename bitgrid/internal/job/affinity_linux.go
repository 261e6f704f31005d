package job

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// cpuAffinityKey returns the CPU affinity mask of this process as text.
func cpuAffinityKey() string {
	var cpus unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cpus) // ranks for which it fails get the same key, and so share their CPUs
	return fmt.Sprintf("%x", cpus)
}
