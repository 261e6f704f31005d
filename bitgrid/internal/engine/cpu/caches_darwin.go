package cpu

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// readCPUsPerL2 returns the number of logical CPUs that share an L2 cache, or 0 if it is unknown.
// On Apple Silicon that is a whole cluster. It reads the last performance level, because
// hw.l2cachesize, which cpuid reports, is of that level.
func readCPUsPerL2() int {
	levelCount, _ := unix.SysctlUint32("hw.nperflevels")
	cpuCount, _ := unix.SysctlUint32(fmt.Sprintf("hw.perflevel%d.cpusperl2", levelCount-1)) // 0 after either error
	return int(cpuCount)
}
