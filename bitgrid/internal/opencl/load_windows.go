//go:build !noopencl && (amd64 || arm64)

package opencl

import "golang.org/x/sys/windows"

const loaderPackage = "the GPU vendor's driver, which includes OpenCL.dll"

func openLoader() (findSymbol func(name string) (uintptr, error), err error) {
	handle, err := windows.LoadLibraryEx("OpenCL.dll", 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	return func(name string) (uintptr, error) { return windows.GetProcAddress(handle, name) }, err
}

// SaveSignalHandlers returns a function that does nothing, because Windows has no signal handlers to restore.
func SaveSignalHandlers() (restore func()) { return func() {} }

// CheckDriverLibraries returns nil, because Windows does not register drivers in files.
func CheckDriverLibraries() error { return nil }
