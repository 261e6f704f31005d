//go:build unix

package workdir

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ResolvePath follows symbolic links before it applies "..", as the kernel does.
// It treats a missing component as a directory, as mkdir -p does. A relative path stays relative.
func (OS) ResolvePath(path string) (string, error) {
	resolved := "."
	if filepath.IsAbs(path) {
		resolved = "/"
	}
	for name := range strings.SplitSeq(path, "/") {
		resolved = filepath.Join(resolved, name)
		if target, err := filepath.EvalSymlinks(resolved); err == nil {
			resolved = target
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return resolved, nil
}

func (OS) SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(dir.Sync(), dir.Close())
}

func (OS) QueryUsage(path string) (DiskUsage, error) {
	usage, err := statFileSystem(path)
	if err != nil {
		return DiskUsage{}, err
	}
	err = unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK|unix.X_OK, unix.AT_EACCESS)
	if err == unix.EROFS || err == unix.EACCES {
		usage.WriteError = err
	}
	return usage, nil
}
