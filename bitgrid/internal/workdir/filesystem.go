package workdir

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"

	"github.com/gofrs/flock"
)

// A FileSystem is the operating system calls of this package. Tests
// implement it to inject errors, and to discard data that was not synced.
type FileSystem interface {
	// ResolvePath returns a path to the same location that is safe for
	// lexical operations such as filepath.Join. The location need not exist.
	ResolvePath(path string) (string, error)

	// Mkdir creates a directory whose parent exists.
	Mkdir(path string) error
	ReadDir(path string) ([]string, error)
	// SyncDir makes the creations, renames and removals in a directory durable.
	SyncDir(path string) error
	// QueryUsage describes the file system of an existing directory. It leaves Used zero.
	QueryUsage(path string) (DiskUsage, error)
	// Lock locks a file, which it creates if necessary. It returns nil, nil if another process holds the lock.
	Lock(path string) (io.Closer, error)

	// Create opens a new file for writing. It fails if the file exists.
	Create(path string) (File, error)
	// Open opens a file for reading.
	Open(path string) (_ File, size int64, _ error)
	Rename(oldPath, newPath string) error
	Remove(path string) error
}

// A File is open either for reading or for writing.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
}

// DiskUsage describes the file system of a work directory.
type DiskUsage struct {
	Free       uint64 // bytes available to this user, or unknownFreeBytes
	Used       uint64 // bytes in the run's segments
	InMemory   bool   // files occupy RAM
	WriteError error  // if non-nil, the reason why no file can be created
}

// unknownFreeBytes is the sentinel for the free space of a file system that reports a total
// size of zero, as ramfs, an unlimited tmpfs and FUSE without a statfs handler do.
const unknownFreeBytes = math.MaxUint64

// syncDir calls files.SyncDir, and succeeds on file systems that do
// not implement it. SMB and VirtualBox shares, for example, return EINVAL.
func syncDir(files FileSystem, path string) error {
	err := files.SyncDir(path)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// OS is the FileSystem of the operating system.
type OS struct{}

func (OS) Mkdir(path string) error              { return os.Mkdir(path, 0o777) }
func (OS) Rename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }
func (OS) Remove(path string) error             { return os.Remove(path) }

func (OS) Create(path string) (File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (OS) Open(path string) (File, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (OS) ReadDir(path string) (names []string, err error) {
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (OS) Lock(path string) (io.Closer, error) {
	// NFS grants an exclusive lock only on a file that is open for writing.
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(fs.FileMode(0o666)))
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	return lock, nil
}
