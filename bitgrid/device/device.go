// Package device lists and opens OpenCL devices, for the Device field of bitgrid.Options:
//
//	gpu, err := device.OpenGPU(ctx, nil)
//	if err != nil {
//		return err
//	}
//	defer gpu.Close()
//	count, err := bitgrid.Count(ctx, start, 1000, bitgrid.Options{Device: gpu})
//
// It loads the system's OpenCL library on first use, without cgo, on 64-bit Linux, macOS and Windows.
// With the build tag noopencl, or on another platform, every function returns an error. See docs/gpu.md.
package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/engine/gpu"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/ranks"
	"conwaycubes/kernel"
)

// Info describes an OpenCL device.
type Info struct {
	Index       int // the argument of Open
	Name        string
	Type        Type
	MemoryBytes uint64
}

// A Type is a kind of device.
type Type string

// The types of device.
const (
	GPU         Type = "gpu"
	CPU         Type = "cpu"
	Accelerator Type = "accelerator" // any other
)

const driverAdvice = "install the GPU vendor's OpenCL driver; in a container with NVIDIA's driver, " +
	"write the line libnvidia-opencl.so.1 to /etc/OpenCL/vendors/nvidia.icd"

// List returns the devices of all installed OpenCL drivers. It is an error if there are none.
func List() ([]Info, error) {
	devices, err := listDevices()
	return describeDevices(devices), err
}

func listDevices() ([]opencl.Device, error) {
	library, err := opencl.Load()
	if err != nil {
		return nil, err
	}
	devices, err := library.ListDevices()
	if err == nil && len(devices) == 0 {
		return nil, errors.New("OpenCL reports no device; " + driverAdvice)
	}
	return devices, err
}

func describeDevices(devices []opencl.Device) (infos []Info) {
	for index, device := range devices {
		info := Info{index, device.Name, Accelerator, device.MemoryBytes}
		if device.Type&opencl.TypeGPU != 0 {
			info.Type = GPU
		} else if device.Type&opencl.TypeCPU != 0 {
			info.Type = CPU
		}
		infos = append(infos, info)
	}
	return infos
}

// A Device is an open OpenCL device. Concurrent runs may share it, and then share its memory.
// Its first run in 3D and its first in 4D compile the kernels and check them against the CPU.
type Device struct{ engine *gpu.Engine }

// Open opens the device that has the given index in the result of [List].
func Open(index int) (*Device, error) {
	devices, err := listDevices()
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= len(devices) {
		return nil, fmt.Errorf("there is no OpenCL device with index %d; expected 0 to %d", index, len(devices)-1)
	}
	reference, err := cpu.Select(kernel.Auto)
	if err != nil {
		return nil, err
	}
	// An index is ambiguous if a launcher shows each rank a different subset of the devices.
	deviceID := cmp.Or(devices[index].ID, strconv.Itoa(index))
	return &Device{gpu.New(devices[index], deviceID, reference)}, nil
}

// OpenGPU opens the GPU with the most memory. If transport is non-nil, all its ranks must
// make the call, and the ranks of each host take its GPUs in turn, in descending order of memory.
func OpenGPU(ctx context.Context, transport ranks.Transport) (*Device, error) {
	localRank, err := findLocalRank(ctx, transport)
	if err != nil {
		return nil, err
	}
	infos, err := List()
	if err != nil {
		return nil, err
	}
	index, err := selectGPU(infos, localRank)
	if err != nil {
		return nil, err
	}
	return Open(index)
}

// selectGPU returns the index of the GPU for the rank that has localRank lower ranks on its host.
func selectGPU(infos []Info, localRank int) (index int, err error) {
	gpus := slices.DeleteFunc(slices.Clone(infos), func(info Info) bool { return info.Type != GPU })
	if len(gpus) == 0 {
		return 0, fmt.Errorf("OpenCL reports no GPU, only devices such as %q; %s", infos[0].Name, driverAdvice)
	}
	slices.SortStableFunc(gpus, func(a, b Info) int { return cmp.Compare(b.MemoryBytes, a.MemoryBytes) })
	return gpus[localRank%len(gpus)].Index, nil
}

// findLocalRank returns the number of lower ranks on this host.
func findLocalRank(ctx context.Context, transport ranks.Transport) (localRank int, err error) {
	if transport == nil {
		return 0, nil
	}
	host, err := os.Hostname()
	if err != nil {
		return 0, err
	}
	hosts, err := ranks.Gather(ctx, transport, host)
	if err == nil {
		hosts, err = ranks.Broadcast(ctx, transport, hosts)
	}
	if err != nil {
		return 0, err
	}
	for _, other := range hosts[:transport.Rank()] {
		if other == host {
			localRank++
		}
	}
	return localRank, nil
}

// Engine is for package bitgrid.
func (d *Device) Engine() engine.Engine { return d.engine }

// Close waits for the runs that use the device, and releases it.
func (d *Device) Close() error { return d.engine.Close() }
