package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// copyACL gives file the access control list of the file at oldPath, or none, and reports whether it has done so.
// With a list, the group bits of a mode are the limit of all its entries, and would grant more without it.
func copyACL(file *os.File, oldPath string, hasOldGroup bool) bool {
	const attribute, maxAttributeBytes = "system.posix_acl_access", 64 << 10
	isAbsent := func(err error) bool { return err == unix.ENODATA || err == unix.ENOTSUP }
	list := make([]byte, maxAttributeBytes)
	size, err := unix.Getxattr(oldPath, attribute, list)
	if isAbsent(err) {
		err = unix.Fremovexattr(int(file.Fd()), attribute) // file may have inherited one from its directory
		return err == nil || isAbsent(err)
	}
	return err == nil && hasOldGroup && unix.Fsetxattr(int(file.Fd()), attribute, list[:size], 0) == nil
}
