//go:build !noopencl && (linux || darwin) && (amd64 || arm64)

package opencl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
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

// CheckDriverLibraries returns the dynamic linker's error for each registered driver that cannot be loaded.
// The loader skips such a driver silently. A driver is registered by a file that holds the name of its library.
func CheckDriverLibraries() (loadErr error) {
	defer SaveSignalHandlers()()
	directory := cmp.Or(os.Getenv("OCL_ICD_VENDORS"), os.Getenv("OPENCL_VENDOR_PATH"), "/etc/OpenCL/vendors")
	entries, _ := os.ReadDir(directory) // without the directory, no driver is registered in it
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if filepath.Ext(path) != ".icd" {
			continue
		}
		libraryName, err := os.ReadFile(path)
		if err == nil {
			_, err = purego.Dlopen(strings.TrimSpace(string(libraryName)), purego.RTLD_LAZY|purego.RTLD_LOCAL)
		}
		if err != nil {
			loadErr = errors.Join(loadErr, fmt.Errorf("cannot load the driver that %q registers: %w", path, err))
		}
	}
	return loadErr
}
