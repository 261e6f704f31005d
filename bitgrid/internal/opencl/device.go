package opencl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"
)

// A Device is an OpenCL device and its properties.
type Device struct {
	Name string
	Type DeviceType
	// ID is the device's UUID or PCI address in hexadecimal, or "" if the driver gives neither.
	ID string
	// NVIDIAGeneration is the major compute capability if the compiler is NVIDIA's, or else 0.
	NVIDIAGeneration int

	MemoryBytes        uint64
	MaxAllocationBytes uint64
	SharesHostMemory   bool

	// ComputeUnitCount is in units comparable to NVIDIA's multiprocessors on a GPU, and in threads on a CPU.
	ComputeUnitCount int
	ClockMegahertz   int

	library          Library
	platform, handle uintptr
}

// A DeviceType is a cl_device_type bit field.
type DeviceType uint64

// The bits of a DeviceType.
const (
	TypeCPU DeviceType = 1 << 1
	TypeGPU DeviceType = 1 << 2

	typeAll = 0xFFFFFFFF
)

// The values of cl_device_info.
const (
	deviceType                     = 0x1000
	deviceVendorID                 = 0x1001
	deviceMaxComputeUnits          = 0x1002
	deviceMaxClockFrequency        = 0x100C
	deviceMaxMemAllocSize          = 0x1010
	deviceGlobalMemSize            = 0x101F
	deviceName                     = 0x102B
	deviceExtensions               = 0x1030
	deviceHostUnifiedMemory        = 0x1035
	deviceUUID                     = 0x106A
	deviceComputeCapabilityMajorNV = 0x4000
	devicePCIBusInfo               = 0x410F
)

// ListDevices returns the devices of all platforms, in the library's order. It is empty if no driver is installed.
// A faulty driver does not hide the devices of others: its error is returned only if there are none.
func (l Library) ListDevices() (devices []Device, err error) {
	defer SaveSignalHandlers()()
	platforms, err := l.listHandles("clGetPlatformIDs", platformNotFound)
	for _, platform := range platforms {
		handles, listErr := l.listHandles("clGetDeviceIDs", deviceNotFound, platform, typeAll)
		err = errors.Join(err, listErr)
		for _, handle := range handles {
			device := Device{library: l, platform: platform, handle: handle}
			if queryErr := device.queryProperties(); queryErr != nil {
				err = errors.Join(err, queryErr)
			} else {
				devices = append(devices, device)
			}
		}
	}
	if len(devices) == 0 {
		return nil, err
	}
	return devices, nil
}

// listHandles calls clGetPlatformIDs or clGetDeviceIDs. The function returns emptyStatus if there are no handles.
func (l Library) listHandles(function string, emptyStatus Status, selectors ...uintptr) ([]uintptr, error) {
	var count uint32
	err := l.query(function, selectors, 0, 0, uintptr(unsafe.Pointer(&count)))
	if failure, failed := errors.AsType[*Error](err); failed && failure.Status == emptyStatus {
		return nil, nil
	}
	if err != nil || count == 0 {
		return nil, err
	}
	handles := make([]uintptr, count)
	if err := l.query(function, selectors, uintptr(count), uintptr(unsafe.Pointer(&handles[0])), 0); err != nil {
		return nil, err
	}
	return handles, nil
}

// queryDevice returns a property of d, and adds its error to *err.
func queryDevice[T uint32 | uint64 | [16]byte](d *Device, parameter uintptr, err *error) T {
	value, queryErr := queryValue[T](d.library, "clGetDeviceInfo", d.handle, parameter)
	*err = errors.Join(*err, queryErr)
	return value
}

func (d *Device) queryProperties() error {
	name, nameErr := d.library.queryString("clGetDeviceInfo", d.handle, deviceName)
	extensionList, err := d.library.queryString("clGetDeviceInfo", d.handle, deviceExtensions)
	d.Name, d.Type = strings.Trim(name, " \x00"), DeviceType(queryDevice[uint64](d, deviceType, &err))
	d.MemoryBytes, d.MaxAllocationBytes = queryDevice[uint64](d, deviceGlobalMemSize, &err), queryDevice[uint64](d, deviceMaxMemAllocSize, &err)
	d.SharesHostMemory = queryDevice[uint32](d, deviceHostUnifiedMemory, &err) != 0
	d.ComputeUnitCount, d.ClockMegahertz = int(queryDevice[uint32](d, deviceMaxComputeUnits, &err)), int(queryDevice[uint32](d, deviceMaxClockFrequency, &err))

	// Intel's GPUs report their execution units, of which a core has 8 or 16.
	const vendorIntel, intelUnitsPerCore = 0x8086, 16
	if queryDevice[uint32](d, deviceVendorID, &err) == vendorIntel && d.Type&TypeGPU != 0 {
		d.ComputeUnitCount = max(d.ComputeUnitCount/intelUnitsPerCore, 1)
	}
	extensions := strings.Fields(extensionList)
	if slices.Contains(extensions, "cl_nv_compiler_options") && slices.Contains(extensions, "cl_nv_device_attribute_query") {
		d.NVIDIAGeneration = int(queryDevice[uint32](d, deviceComputeCapabilityMajorNV, &err))
	}
	if slices.Contains(extensions, "cl_khr_device_uuid") {
		d.ID = fmt.Sprintf("%x", queryDevice[[16]byte](d, deviceUUID, &err))
	} else if slices.Contains(extensions, "cl_khr_pci_bus_info") {
		d.ID = fmt.Sprintf("%x", queryDevice[[16]byte](d, devicePCIBusInfo, &err))
	}
	return errors.Join(nameErr, err)
}
