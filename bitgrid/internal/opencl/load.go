//go:build !noopencl && (linux || darwin || windows) && (amd64 || arm64)

package opencl

import (
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"
)

// returnsObject has every function that this package calls. It is true for
// those that report their status through a final errcode_ret parameter.
var returnsObject = map[string]bool{
	"clCreateBuffer":               true,
	"clCreateCommandQueue":         true,
	"clCreateContext":              true,
	"clCreateKernel":               true,
	"clCreateProgramWithSource":    true,
	"clEnqueueMapBuffer":           true,
	"clBuildProgram":               false,
	"clEnqueueBarrierWithWaitList": false,
	"clEnqueueMarkerWithWaitList":  false,
	"clEnqueueNDRangeKernel":       false,
	"clEnqueueReadBuffer":          false,
	"clEnqueueUnmapMemObject":      false,
	"clEnqueueWriteBuffer":         false,
	"clFinish":                     false,
	"clFlush":                      false,
	"clGetDeviceIDs":               false,
	"clGetDeviceInfo":              false,
	"clGetEventInfo":               false,
	"clGetPlatformIDs":             false,
	"clGetPlatformInfo":            false,
	"clGetProgramBuildInfo":        false,
	"clReleaseCommandQueue":        false,
	"clReleaseContext":             false,
	"clReleaseEvent":               false,
	"clReleaseKernel":              false,
	"clReleaseMemObject":           false,
	"clReleaseProgram":             false,
	"clSetKernelArg":               false,
}

func loadLibrary() (Library, error) {
	findSymbol, err := openLoader()
	if err != nil {
		return nil, fmt.Errorf("cannot load OpenCL: %w; install %s", err, loaderPackage)
	}
	addresses := map[string]uintptr{}
	for function := range returnsObject {
		addresses[function], err = findSymbol(function)
		if err != nil {
			return nil, fmt.Errorf("the OpenCL loader has no %s, which OpenCL 1.2 defines; "+
				"install a newer version of %s", function, loaderPackage)
		}
	}
	return func(function string, arguments []uintptr) (uintptr, Status) {
		if !returnsObject[function] {
			status, _, _ := purego.SyscallN(addresses[function], arguments...)
			return 0, Status(status)
		}
		var status Status
		object := callWithStatus(addresses[function], arguments, uintptr(unsafe.Pointer(&status)))
		return object, status
	}, nil
}

//go:uintptrescapes
func callWithStatus(address uintptr, arguments []uintptr, statusPointer uintptr) uintptr {
	object, _, _ := purego.SyscallN(address, append(arguments, statusPointer)...)
	return object
}
