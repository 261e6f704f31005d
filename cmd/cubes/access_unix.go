//go:build unix

package main

import (
	"io/fs"
	"os"
	"syscall"
)

// copyAccess gives file the owner, the group and the permissions of the file at oldPath, as far as the process may.
// It grants nobody else an access that the old file does not. Errors are ignored, because file begins
// with access for its owner only, and some file systems have no permissions.
func copyAccess(file *os.File, oldPath string, old fs.FileInfo) {
	owner := old.Sys().(*syscall.Stat_t)
	hasOldGroup := file.Chown(-1, int(owner.Gid)) == nil
	mode := old.Mode().Perm()
	if !hasOldGroup {
		// A member of either group may now be in the other class, so both classes get what both had.
		common := mode & (mode >> 3) & 0o007
		mode = mode&0o700 | common<<3 | common
	}
	if !copyACL(file, oldPath, hasOldGroup) {
		mode &= 0o700
	}
	_ = file.Chmod(mode)
	// This comes last, because only the owner may change the permissions.
	_ = file.Chown(int(owner.Uid), -1)
}
