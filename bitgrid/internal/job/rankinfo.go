package job

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"runtime"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/ranks"
)

// A rankInfo is one rank's share of its host and its device.
type rankInfo struct {
	Budget, DeviceBudget         uint64
	ThreadCount, HostThreadCount int               // as in engine.Limits
	Throughput                   engine.Throughput // nominal
}

// newRankInfo describes this process, if deviceRankCount ranks use its device.
func (j *Job) newRankInfo(budget uint64, threadCount, deviceRankCount int) rankInfo {
	info := j.Engine.Describe()
	coreCount := min(threadCount, runtime.GOMAXPROCS(0))
	return rankInfo{Budget: budget, DeviceBudget: min(info.DeviceBytes, cmp.Or(j.MaxDeviceMemory, math.MaxUint64)) / uint64(deviceRankCount),
		ThreadCount: threadCount, HostThreadCount: threadCount,
		Throughput: info.DeviceThroughput/engine.Throughput(deviceRankCount) + engine.Throughput(coreCount)*info.ThreadThroughput}
}

// A placement identifies the hardware of a rank.
type placement struct {
	Host     string
	CPUs     string // equal for ranks with the same affinity
	DeviceID string
}

// gatherRankInfo divides each host's memory, cores and devices among its ranks. It returns all ranks' shares on rank 0.
func (j *Job) gatherRankInfo(ctx context.Context) ([]rankInfo, error) {
	// Every rank reads its host's budget before the first exchange, and so before any rank allocates.
	budget, budgetErr := (&memory.Reservation{}).Budget()
	if budgetErr != nil && j.MaxMemory == 0 {
		return nil, budgetErr
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	local := placement{host, cpuAffinityKey(), j.Engine.Describe().DeviceID}
	placements, err := ranks.Gather(ctx, j.Ranks, local)
	if err == nil {
		placements, err = ranks.Broadcast(ctx, j.Ranks, placements)
	}
	if err != nil {
		return nil, err
	}
	// Rank 0 estimates every rank's footprint with its own engine.
	if rootID := placements[0].DeviceID; (local.DeviceID == "") != (rootID == "") {
		return nil, fmt.Errorf("this rank has device %q and rank 0 has device %q; expected a device on all ranks or on none", local.DeviceID, rootID)
	}
	var hostRankCount, cpuRankCount, deviceRankCount int // the ranks that share each with this one
	for _, other := range placements {
		if other.Host != local.Host {
			continue
		}
		hostRankCount++
		if other.CPUs == local.CPUs {
			cpuRankCount++
		}
		if other.DeviceID == local.DeviceID {
			deviceRankCount++
		}
	}
	budget /= uint64(hostRankCount)
	if j.MaxMemory > 0 && (budgetErr != nil || j.MaxMemory < budget) {
		budget = j.MaxMemory
	}
	info := j.newRankInfo(budget, cmp.Or(j.Threads, max(1, runtime.GOMAXPROCS(0)/cpuRankCount)), deviceRankCount)
	info.HostThreadCount = max(info.ThreadCount, min(info.ThreadCount, runtime.NumCPU())*cpuRankCount)
	return ranks.Gather(ctx, j.Ranks, info)
}
