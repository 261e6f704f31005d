//go:build unix

package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

// openDescriptor returns the open file that path names if path is in a directory of descriptors,
// such as /dev/fd, and otherwise nil. stdout is the file of descriptor 1.
func openDescriptor(path string, stdout *os.File) (*os.File, error) {
	directory, name := filepath.Split(path)
	descriptor, err := strconv.Atoi(name)
	if err != nil {
		return nil, nil
	}
	directory, _ = filepath.Abs(cmp.Or(directory, "."))
	directory, _ = filepath.EvalSymlinks(directory) // the result for a missing directory does not match
	match := regexp.MustCompile(`^/dev/fd$|^/proc/(\d+)(?:/task/\d+)?/fd$`).FindStringSubmatch(directory)
	switch {
	case match == nil:
		return nil, nil
	case match[1] != "" && !isSameFile("/proc/self", "/proc/"+match[1]):
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) // another process has the descriptor
	case descriptor == unix.Stdout:
		return stdout, nil
	}
	// Opening the path again would give another offset than that of the parent's descriptor.
	// The descriptors that this process has opened itself are all closed on exec.
	descriptorFlags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFD, 0)
	if err != nil || descriptorFlags&unix.FD_CLOEXEC != 0 {
		return nil, unix.EBADF
	}
	statusFlags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFL, 0)
	if err != nil || statusFlags&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, errors.New("the descriptor is not open for writing")
	}
	duplicate, err := unix.FcntlInt(uintptr(descriptor), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(duplicate), path), nil
}
