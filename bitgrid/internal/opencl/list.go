package opencl

import (
	"errors"
	"fmt"
	"unsafe"
)

// ListDevices returns the devices of all drivers, in the library's order. A faulty driver does not hide the
// devices of others: driverErr has the error of each driver that fails or has no device, even if there are devices.
// Both results are nil if the loader has loaded no driver.
func (l Library) ListDevices() (devices []Device, driverErr error) {
	defer SaveSignalHandlers()()
	platforms, driverErr := l.listHandles("clGetPlatformIDs")
	if failure, failed := errors.AsType[*Error](driverErr); failed && failure.Status == platformNotFound {
		return nil, nil
	}
	for _, platform := range platforms {
		platformDevices, err := l.listPlatformDevices(platform)
		devices = append(devices, platformDevices...)
		driverErr = errors.Join(driverErr, err)
	}
	return devices, driverErr
}

// listPlatformDevices returns the usable devices of one driver, and an error that names the driver if any call fails.
func (l Library) listPlatformDevices(platform uintptr) (devices []Device, err error) {
	const platformName = 0x0902
	name, err := l.queryString("clGetPlatformInfo", platform, platformName)
	if err != nil {
		return nil, err
	}
	handles, err := l.listHandles("clGetDeviceIDs", platform, typeAll)
	for _, handle := range handles {
		device := Device{Platform: name, library: l, platformHandle: platform, handle: handle}
		if queryErr := device.queryProperties(); queryErr != nil {
			err = errors.Join(err, queryErr)
		} else {
			devices = append(devices, device)
		}
	}
	if err != nil {
		err = fmt.Errorf("the driver %q reports: %w", name, err)
	}
	return devices, err
}

// listHandles calls clGetPlatformIDs or clGetDeviceIDs.
func (l Library) listHandles(function string, selectors ...uintptr) ([]uintptr, error) {
	var count uint32
	err := l.query(function, selectors, 0, 0, uintptr(unsafe.Pointer(&count)))
	if err != nil || count == 0 {
		return nil, err
	}
	handles := make([]uintptr, count)
	if err := l.query(function, selectors, uintptr(count), uintptr(unsafe.Pointer(&handles[0])), 0); err != nil {
		return nil, err
	}
	return handles, nil
}
