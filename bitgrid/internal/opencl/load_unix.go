//go:build !noopencl && (linux || darwin) && (amd64 || arm64)

package opencl

import (
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

const loaderPackage = "the GPU's driver and, on Linux, an OpenCL loader (ocl-icd-libopencl1 on Debian and Ubuntu)"

func openLoader() (findSymbol func(name string) (uintptr, error), err error) {
	path := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		path = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return func(name string) (uintptr, error) { return purego.Dlsym(handle, name) }, err
}

// SaveSignalHandlers returns a function that reinstalls the current handlers of all standard signals.
// Drivers that embed LLVM replace them while they initialize and compile, some without the
// SA_ONSTACK flag that the Go runtime requires.
func SaveSignalHandlers() (restore func()) {
	const standardSignalEnd = 32
	sigaction, err := purego.Dlsym(purego.RTLD_DEFAULT, "sigaction")
	if err != nil {
		panic(err) // the C library that provides dlsym also provides sigaction
	}
	// Each element is an opaque struct sigaction, which has at most 152 bytes.
	actions := new([standardSignalEnd][32]uint64)
	for signal := uintptr(1); signal < standardSignalEnd; signal++ {
		purego.SyscallN(sigaction, signal, 0, uintptr(unsafe.Pointer(&actions[signal])))
	}
	return func() {
		for signal := uintptr(1); signal < standardSignalEnd; signal++ {
			// This fails only for SIGKILL and SIGSTOP, which have no handler.
			purego.SyscallN(sigaction, signal, uintptr(unsafe.Pointer(&actions[signal])), 0)
		}
	}
}
