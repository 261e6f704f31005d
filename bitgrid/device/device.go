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
	"slices"
	"strconv"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/engine/gpu"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/internal/placement"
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
	Accelerator Type = "accelerator" // any device that is neither a GPU nor a CPU
)

const driverAdvice = "install the GPU vendor's OpenCL driver; in a container with NVIDIA's driver, " +
	"write the line libnvidia-opencl.so.1 to /etc/OpenCL/vendors/nvidia.icd"

// List returns the devices of all installed OpenCL drivers. It is an error if there are none.
func List() ([]Info, error) {
	list, err := listDevices(opencl.Load)
	return describeDevices(list.devices), err
}

// A deviceList is the usable devices, and the errors of the drivers that have failed to list theirs.
type deviceList struct {
	devices   []opencl.Device
	driverErr error
}

// listDevices returns an error if the library that loadLibrary returns has no device.
func listDevices(loadLibrary func() (opencl.Library, error)) (list deviceList, err error) {
	library, err := loadLibrary()
	if err != nil {
		return list, err
	}
	list.devices, list.driverErr = library.ListDevices()
	if len(list.devices) == 0 {
		return list, list.explainAbsence("OpenCL reports no device")
	}
	return list, nil
}

// explainAbsence returns an error with message, followed by the drivers' errors or, if there are none, by driverAdvice.
func (l deviceList) explainAbsence(message string) error {
	if cause := errors.Join(l.driverErr, opencl.CheckDriverLibraries()); cause != nil {
		return fmt.Errorf("%s; %w", message, cause)
	}
	return fmt.Errorf("%s; %s", message, driverAdvice)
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
// A nil *Device in the options of a run selects the CPU.
type Device struct{ engine *gpu.Engine }

// Open opens the device that has the given index in the result of [List].
func Open(index int) (*Device, error) {
	list, err := listDevices(opencl.Load)
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= len(list.devices) {
		return nil, fmt.Errorf("there is no OpenCL device with index %d; expected 0 to %d", index, len(list.devices)-1)
	}
	return list.openDevice(index)
}

func (l deviceList) openDevice(index int) (*Device, error) {
	reference, err := cpu.Select(kernel.Auto)
	if err != nil {
		return nil, err
	}
	// An index is ambiguous if a launcher shows each rank a different subset of the devices.
	device := l.devices[index]
	deviceID := cmp.Or(device.UUID, device.PCIAddress, strconv.Itoa(index))
	return &Device{gpu.New(device, deviceID, reference)}, nil
}

// OpenGPU opens the GPU with the most memory. If transport is non-nil, all its ranks must
// make the call, and the ranks of each host take its GPUs in turn, in descending order of memory.
// A GPU that several drivers list counts once.
func OpenGPU(ctx context.Context, transport ranks.Transport) (*Device, error) {
	localRank, err := findLocalRank(ctx, transport)
	if err != nil {
		return nil, err
	}
	list, err := listDevices(opencl.Load)
	if err != nil {
		return nil, err
	}
	index, err := list.selectGPU(localRank)
	if err != nil {
		return nil, err
	}
	return list.openDevice(index)
}

// selectGPU returns the index of the GPU for the rank that has localRank lower ranks on its host.
func (l deviceList) selectGPU(localRank int) (index int, err error) {
	infos := describeDevices(l.devices)
	slices.SortStableFunc(infos, func(a, b Info) int { return cmp.Compare(b.MemoryBytes, a.MemoryBytes) })
	var gpuIndexes []int
	for _, info := range infos {
		isDuplicate := slices.ContainsFunc(gpuIndexes, func(earlierIndex int) bool {
			return mayBeSameCard(&l.devices[earlierIndex], &l.devices[info.Index])
		})
		if info.Type == GPU && !isDuplicate {
			gpuIndexes = append(gpuIndexes, info.Index)
		}
	}
	if len(gpuIndexes) == 0 {
		return 0, l.explainAbsence(fmt.Sprintf("OpenCL reports no GPU, only devices such as %q", l.devices[0].Name))
	}
	return gpuIndexes[localRank%len(gpuIndexes)], nil
}

// mayBeSameCard reports whether a and b may be one card that two drivers list.
// Drivers disagree on names and UUIDs, so only the vendor and the PCI address can distinguish cards.
func mayBeSameCard(a, b *opencl.Device) bool {
	if a.Platform == b.Platform || a.Vendor != b.Vendor {
		return false
	}
	return a.PCIAddress == b.PCIAddress || a.PCIAddress == "" || b.PCIAddress == ""
}

// findLocalRank returns the number of lower ranks on this host.
func findLocalRank(ctx context.Context, transport ranks.Transport) (int, error) {
	if transport == nil {
		return 0, nil
	}
	peers, err := placement.GatherOnHost(ctx, transport, transport.Rank())
	return slices.Index(peers, transport.Rank()), err
}

// Engine is for package bitgrid. It returns nil if d is nil.
func (d *Device) Engine() engine.Engine {
	if d == nil {
		return nil
	}
	return d.engine
}

// Close waits for the runs that use the device, and releases it.
func (d *Device) Close() error { return d.engine.Close() }
