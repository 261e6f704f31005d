package opencl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Device is an OpenCL device and its properties.
type Device struct {
	Name   string
	Type   DeviceType
	Vendor Vendor

	// Platform is the name of the driver that lists the device, and DriverVersion is that driver's version.
	Platform, DriverVersion string

	// UUID and PCIAddress are in hexadecimal. Each is "" if the driver does not report it.
	UUID, PCIAddress string

	// NVIDIAGeneration is the major compute capability if the compiler is NVIDIA's, or else 0.
	NVIDIAGeneration int

	MemoryBytes        uint64
	MaxAllocationBytes uint64
	SharesHostMemory   bool

	// ComputeUnitCount is in units comparable to NVIDIA's multiprocessors on a GPU, and in threads on a CPU.
	ComputeUnitCount int
	ClockMegahertz   int

	library                Library
	platformHandle, handle uintptr
}

// A DeviceType is a cl_device_type bit field.
type DeviceType uint64

// The bits of a DeviceType.
const (
	TypeCPU DeviceType = 1 << 1
	TypeGPU DeviceType = 1 << 2

	typeAll = 0xFFFFFFFF
)

// A Vendor is the PCI vendor ID of a device's hardware.
type Vendor uint32

// The vendors that the engine distinguishes.
const (
	VendorAMD    Vendor = 0x1002
	VendorIntel  Vendor = 0x8086
	VendorNVIDIA Vendor = 0x10DE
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
	driverVersion                  = 0x102D
	deviceExtensions               = 0x1030
	deviceHostUnifiedMemory        = 0x1035
	deviceUUID                     = 0x106A
	deviceComputeCapabilityMajorNV = 0x4000
	devicePCIBusInfo               = 0x410F
)

// DescribeDriver returns the name and the version of the driver of d.
func (d *Device) DescribeDriver() string {
	return fmt.Sprintf("%q, version %q", d.Platform, d.DriverVersion)
}

// A propertyReader queries the properties of one device, and accumulates the errors.
type propertyReader struct {
	device *Device
	err    error
}

func (r *propertyReader) readString(parameter uintptr) string {
	text, err := r.device.library.queryString("clGetDeviceInfo", r.device.handle, parameter)
	r.err = errors.Join(r.err, err)
	return text
}

func readValue[T uint32 | uint64 | [16]byte](r *propertyReader, parameter uintptr) T {
	value, err := queryValue[T](r.device.library, "clGetDeviceInfo", r.device.handle, parameter)
	r.err = errors.Join(r.err, err)
	return value
}

func (d *Device) queryProperties() error {
	r := &propertyReader{device: d}
	d.Name = r.readString(deviceName)
	d.DriverVersion = r.readString(driverVersion)
	d.Type = DeviceType(readValue[uint64](r, deviceType))
	d.Vendor = Vendor(readValue[uint32](r, deviceVendorID))
	d.MemoryBytes = readValue[uint64](r, deviceGlobalMemSize)
	d.MaxAllocationBytes = readValue[uint64](r, deviceMaxMemAllocSize)
	d.SharesHostMemory = readValue[uint32](r, deviceHostUnifiedMemory) != 0
	d.ComputeUnitCount = int(readValue[uint32](r, deviceMaxComputeUnits))
	d.ClockMegahertz = int(readValue[uint32](r, deviceMaxClockFrequency))

	// Intel's GPUs report their execution units, of which a core has 8 or 16.
	const intelUnitsPerCore = 16
	if d.Vendor == VendorIntel && d.Type&TypeGPU != 0 {
		d.ComputeUnitCount = max(d.ComputeUnitCount/intelUnitsPerCore, 1)
	}
	extensions := strings.Fields(r.readString(deviceExtensions))
	hasExtension := func(name string) bool { return slices.Contains(extensions, name) }
	if hasExtension("cl_nv_compiler_options") && hasExtension("cl_nv_device_attribute_query") {
		d.NVIDIAGeneration = int(readValue[uint32](r, deviceComputeCapabilityMajorNV))
	}
	if hasExtension("cl_khr_device_uuid") {
		d.UUID = fmt.Sprintf("%x", readValue[[16]byte](r, deviceUUID))
	}
	if hasExtension("cl_khr_pci_bus_info") {
		d.PCIAddress = fmt.Sprintf("%x", readValue[[16]byte](r, devicePCIBusInfo))
	}
	return r.err
}
