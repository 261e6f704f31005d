// Package opencl binds the part of OpenCL 1.2 that the GPU engine uses. It loads
// the system's OpenCL library at run time, without cgo, and checks the status of every call.
package opencl

import (
	"fmt"
	"strings"
	"sync"
	"unsafe"
)

// A Library calls the OpenCL function of the given name. For a function that
// returns an object, arguments omits errcode_ret, and result is the object.
type Library func(function string, arguments []uintptr) (result uintptr, status Status)

// Load returns the system's OpenCL library, which stays loaded until the process exits.
var Load = sync.OnceValues(loadLibrary)

// call invokes a function. Pointers among arguments must be converted to uintptr in the call expression.
//
//go:uintptrescapes
func (l Library) call(function string, arguments ...uintptr) (uintptr, error) {
	result, status := l(function, arguments)
	if status != success {
		return 0, &Error{function, status}
	}
	return result, nil
}

// queryString calls a clGet…Info function whose leading arguments select a string.
func (l Library) queryString(function string, selectors ...uintptr) (string, error) {
	var size uintptr
	if err := l.query(function, selectors, 0, 0, uintptr(unsafe.Pointer(&size))); err != nil || size == 0 {
		return "", err
	}
	text := make([]byte, size)
	err := l.query(function, selectors, size, uintptr(unsafe.Pointer(&text[0])), 0)
	return strings.Trim(string(text), " \x00"), err
}

// queryValue calls a clGet…Info function whose leading arguments select a value of type T.
func queryValue[T int32 | uint32 | uint64 | [16]byte](
	l Library, function string, selectors ...uintptr,
) (value T, err error) {
	result := new(T)
	err = l.query(function, selectors, unsafe.Sizeof(value), uintptr(unsafe.Pointer(result)), 0)
	return *result, err
}

//go:uintptrescapes
func (l Library) query(function string, selectors []uintptr, size, value, sizeResult uintptr) error {
	_, err := l.call(function, append(selectors, size, value, sizeResult)...)
	return err
}

// A Status is an OpenCL error code.
type Status int32

// The codes that this package distinguishes.
const (
	success          Status = 0
	platformNotFound Status = -1001 // from the extension cl_khr_icd
)

var statusDescriptions = map[Status]string{
	-1:  "CL_DEVICE_NOT_FOUND: it has no device, or could not initialize, as when its cache directory is not writable",
	-2:  "CL_DEVICE_NOT_AVAILABLE: the device is lost, or another process has exclusive use of it",
	-3:  "CL_COMPILER_NOT_AVAILABLE: the driver has no OpenCL C compiler",
	-4:  "CL_MEM_OBJECT_ALLOCATION_FAILURE: the device is out of memory; another process may be using it",
	-5:  "CL_OUT_OF_RESOURCES: the device is out of memory, or was lost or reset",
	-6:  "CL_OUT_OF_HOST_MEMORY: the driver could not allocate host memory",
	-11: "CL_BUILD_PROGRAM_FAILURE",
	-14: "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST: an earlier command failed",
	-36: "CL_INVALID_COMMAND_QUEUE: the device may have been lost or reset",
}

// An Error is a failed OpenCL call, or a command that failed on the device.
type Error struct {
	Function string
	Status   Status
}

func (e *Error) Error() string {
	message := fmt.Sprintf("OpenCL: %s failed with status %d", e.Function, e.Status)
	if description, known := statusDescriptions[e.Status]; known {
		return fmt.Sprintf("%s (%s)", message, description)
	}
	return message
}
