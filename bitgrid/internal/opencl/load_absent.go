//go:build noopencl || !((linux || darwin || windows) && (amd64 || arm64))

package opencl

import "errors"

func loadLibrary() (Library, error) {
	return nil, errors.New("this build has no OpenCL support; " +
		"install one for 64-bit Linux, macOS or Windows that was built without the tag noopencl")
}

// SaveSignalHandlers returns a function that does nothing, because this build loads no driver.
func SaveSignalHandlers() (restore func()) { return func() {} }

// CheckDriverLibraries returns nil, because this build loads no driver.
func CheckDriverLibraries() error { return nil }
