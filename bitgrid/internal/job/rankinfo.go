package job

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/placement"
	"conwaycubes/bitgrid/ranks"
)

// A rankInfo is one rank's share of its host and its device.
type rankInfo struct {
	Budget, DeviceBudget         uint64
	ThreadCount, HostThreadCount int               // the thread counts of engine.Limits
	Throughput                   engine.Throughput // the engine's nominal throughput
}

// sharing has the number of ranks that use each resource of this rank, including itself.
type sharing struct{ hostRankCount, cpuRankCount, deviceRankCount int }

var noSharing = sharing{hostRankCount: 1, cpuRankCount: 1, deviceRankCount: 1}

// readHostBudget returns the memory that the ranks of this host divide.
func (j *Job) readHostBudget() (uint64, error) {
	if j.BatchBudget > 0 {
		return j.BatchBudget, nil
	}
	// With MaxMemory, a limit that cannot be read is not an error, and the other limits still apply.
	var reservation memory.Reservation
	if j.MaxMemory > 0 {
		reservation.Limit = math.MaxUint64
	}
	return reservation.Budget()
}

// newRankInfo describes this process.
func (j *Job) newRankInfo(hostBudget uint64, shared sharing) rankInfo {
	info := j.Engine.Describe()
	info.DeviceThroughput /= engine.Throughput(shared.deviceRankCount)
	deviceBudget := min(info.DeviceBytes, cmp.Or(j.MaxDeviceMemory, math.MaxUint64))
	threadCount := cmp.Or(j.Threads, max(1, runtime.GOMAXPROCS(0)/shared.cpuRankCount))
	return rankInfo{
		Budget:          min(hostBudget/uint64(shared.hostRankCount), cmp.Or(j.MaxMemory, math.MaxUint64)),
		DeviceBudget:    deviceBudget / uint64(shared.deviceRankCount),
		ThreadCount:     threadCount,
		HostThreadCount: max(threadCount, min(threadCount, runtime.NumCPU())*shared.cpuRankCount),
		Throughput:      info.NominalThroughput(threadCount),
	}
}

// gatherRankInfo divides each host's memory, cores and devices among its ranks. It returns all ranks' shares on rank 0.
func (j *Job) gatherRankInfo(ctx context.Context) ([]rankInfo, error) {
	// Every rank reads its host's budget before the first exchange, and so before any rank allocates.
	hostBudget, err := j.readHostBudget()
	if err != nil {
		return nil, err
	}
	shared, err := j.findSharing(ctx)
	if err != nil {
		return nil, err
	}
	return ranks.Gather(ctx, j.Ranks, j.newRankInfo(hostBudget, shared))
}

// findSharing compares the hardware of this rank with that of the others.
func (j *Job) findSharing(ctx context.Context) (shared sharing, err error) {
	if j.Ranks == nil {
		return noSharing, nil
	}
	type hardware struct{ CPUs, DeviceID string }
	local := hardware{CPUs: cpuAffinityKey(), DeviceID: j.Engine.Describe().DeviceID}
	peers, err := placement.GatherOnHost(ctx, j.Ranks, local)
	if err != nil {
		return shared, err
	}
	for _, peer := range peers {
		shared.hostRankCount++
		if peer.CPUs == local.CPUs {
			shared.cpuRankCount++
		}
		if peer.DeviceID == local.DeviceID {
			shared.deviceRankCount++
		}
	}
	// Rank 0 estimates every rank's footprint with its own engine.
	rootID, err := ranks.Broadcast(ctx, j.Ranks, local.DeviceID)
	if err == nil && (local.DeviceID == "") != (rootID == "") {
		err = fmt.Errorf("this rank has device %q and rank 0 has device %q; expected a device on all ranks or on none",
			local.DeviceID, rootID)
	}
	return shared, err
}
