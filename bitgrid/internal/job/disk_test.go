package job

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"

	"conwaycubes/bitgrid/internal/workdir"
)

// A fakeDisk is a workdir.FileSystem with one directory, in memory. It can
// fail any operation, and can discard the changes that were not synced.
type fakeDisk struct {
	mutex                 sync.Mutex
	inodes, durableInodes map[string]*inode // by file name
	isLocked              bool
	usage                 workdir.DiskUsage // a WriteError fails every modification

	operationCount int
	shouldFail     func(operationIndex int) bool // may be nil; indexes begin at 1
}

type inode struct{ data, durableData []byte }

var errDisk = errors.New("injected disk error")

func newFakeDisk() *fakeDisk { return newFakeDiskWith(nil) }

// newFakeDiskWith returns a disk with files, which maps names to contents.
func newFakeDiskWith(files map[string]string) *fakeDisk {
	d := &fakeDisk{inodes: map[string]*inode{}, usage: workdir.DiskUsage{Free: 1 << 40}}
	for name, text := range files {
		d.inodes[name] = &inode{[]byte(text), []byte(text)}
	}
	d.durableInodes = maps.Clone(d.inodes)
	return d
}

// runOperation calls operation under the mutex, unless d.shouldFail selects it.
func (d *fakeDisk) runOperation(operation func() error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.operationCount++
	if d.shouldFail != nil && d.shouldFail(d.operationCount) {
		return &fs.PathError{Op: "access", Path: "disk", Err: errDisk}
	}
	return operation()
}

// runModification is runOperation for an operation that fails on a read-only disk.
func (d *fakeDisk) runModification(operation func() error) error {
	if d.usage.WriteError != nil {
		return d.usage.WriteError
	}
	return d.runOperation(operation)
}

// simulatePowerLoss randomly keeps or discards each unsynced change of a directory
// entry, and discards all unsynced data.
func (d *fakeDisk) simulatePowerLoss(random *rand.Rand) {
	allInodes := maps.Clone(d.durableInodes)
	maps.Copy(allInodes, d.inodes)
	for _, name := range slices.Sorted(maps.Keys(allInodes)) {
		if file := d.inodes[name]; random.IntN(2) == 0 && file != nil {
			d.durableInodes[name] = file
		} else if random.IntN(2) == 0 && file == nil {
			delete(d.durableInodes, name)
		}
	}
	for _, file := range d.durableInodes {
		file.data = slices.Clone(file.durableData)
	}
	d.inodes = maps.Clone(d.durableInodes)
}

// readAllFiles returns the contents of every file, by name.
func (d *fakeDisk) readAllFiles() map[string]string {
	files := map[string]string{}
	for name, file := range d.inodes {
		files[name] = string(file.data)
	}
	return files
}

func (d *fakeDisk) listNames() []string { return slices.Sorted(maps.Keys(d.inodes)) }

// lookUp returns the inode at path. The caller holds the mutex.
func (d *fakeDisk) lookUp(path string) (*inode, error) {
	if file := d.inodes[filepath.Base(path)]; file != nil {
		return file, nil
	}
	return nil, &fs.PathError{Op: "look up", Path: path, Err: fs.ErrNotExist}
}

func doNothing() error { return nil }

func (d *fakeDisk) ResolvePath(path string) (string, error) { return path, d.runOperation(doNothing) }
func (d *fakeDisk) Mkdir(string) error                      { return d.runModification(doNothing) }
func (d *fakeDisk) QueryUsage(string) (workdir.DiskUsage, error) {
	return d.usage, d.runOperation(doNothing)
}

func (d *fakeDisk) ReadDir(string) (names []string, err error) {
	err = d.runOperation(func() error { names = d.listNames(); return nil })
	return names, err
}

func (d *fakeDisk) SyncDir(string) error {
	return d.runOperation(func() error { d.durableInodes = maps.Clone(d.inodes); return nil })
}

func (d *fakeDisk) Rename(oldPath, newPath string) error {
	return d.runModification(func() error {
		file, err := d.lookUp(oldPath)
		if err == nil {
			delete(d.inodes, filepath.Base(oldPath))
			d.inodes[filepath.Base(newPath)] = file
		}
		return err
	})
}

func (d *fakeDisk) Remove(path string) error {
	return d.runModification(func() error {
		_, err := d.lookUp(path)
		delete(d.inodes, filepath.Base(path))
		return err
	})
}

func (d *fakeDisk) Lock(path string) (lock io.Closer, err error) {
	err = d.runModification(func() error {
		if !d.isLocked {
			d.isLocked = true
			d.inodes[filepath.Base(path)] = &inode{}
			lock = fakeLock{d}
		}
		return nil
	})
	return lock, err
}

type fakeLock struct{ disk *fakeDisk }

func (l fakeLock) Close() error {
	l.disk.mutex.Lock()
	defer l.disk.mutex.Unlock()
	l.disk.isLocked = false
	return nil
}

func (d *fakeDisk) Create(path string) (workdir.File, error) {
	file := &inode{}
	return fakeFile{d, file}, d.runModification(func() error {
		if _, err := d.lookUp(path); err == nil {
			return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		}
		d.inodes[filepath.Base(path)] = file
		return nil
	})
}

func (d *fakeDisk) Open(path string) (file workdir.File, size int64, err error) {
	err = d.runOperation(func() error {
		found, err := d.lookUp(path)
		if err == nil {
			file, size = fakeFile{d, found}, int64(len(found.data))
		}
		return err
	})
	return file, size, err
}

type fakeFile struct {
	disk  *fakeDisk
	inode *inode
}

func (f fakeFile) Close() error { return f.disk.runOperation(doNothing) }

func (f fakeFile) Sync() error {
	return f.disk.runOperation(func() error { f.inode.durableData = slices.Clone(f.inode.data); return nil })
}

func (f fakeFile) ReadAt(data []byte, offset int64) (n int, err error) {
	err = f.disk.runOperation(func() (err error) {
		if len(data) > 0 {
			n, err = bytes.NewReader(f.inode.data).ReadAt(data, offset)
		}
		return err
	})
	return n, err
}

func (f fakeFile) WriteAt(data []byte, offset int64) (int, error) {
	return len(data), f.disk.runModification(func() error {
		f.inode.data = append(f.inode.data, make([]byte, max(0, int(offset)+len(data)-len(f.inode.data)))...)
		copy(f.inode.data[offset:], data)
		return nil
	})
}
