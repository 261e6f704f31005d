// Package workdir stores a run's progress on disk: a checkpoint, the input
// boundary of the next strip, and the states of its observers. docs/work-dir.md specifies the format.
//
// One rename replaces the checkpoint, after all files that it refers to have been
// synced. After a crash the directory therefore has either the old state or the
// new one, and possibly stale files, which the next run deletes.
//
// A lock refuses a second process, but correctness does not depend on it: the lock
// file can be deleted, and a rank can outlive its job. Every file is created exclusively,
// under a name with a [WriterID], and commit.go fences off the commits of a stale process.
package workdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"conwaycubes/bitgrid/pathfmt"
)

// A Dir is one run's work directory.
type Dir struct {
	files    FileSystem
	path     string // the result of files.ResolvePath
	identity Identity

	// Checkpoint is the last committed checkpoint, or nil if the run has not begun.
	// If it is finished, it may have more cycles than the identity given to Inspect.
	Checkpoint *Checkpoint

	// AcquireLock sets these fields.
	Writer         WriterID
	lock           io.Closer
	tempCheckpoint File // nil once it has been closed
}

// Inspect reads the directory at path, which need not exist, and modifies nothing. It fails if the
// directory belongs to a run with another identity, unless that run is finished and only has more cycles.
func Inspect(files FileSystem, path string, identity Identity) (*Dir, error) {
	resolved, err := files.ResolvePath(path)
	if err != nil {
		return nil, pathfmt.WrapError(path, fmt.Errorf("cannot resolve the work directory: %w", err))
	}
	d := &Dir{files: files, path: resolved, identity: identity}
	names, err := d.listFiles()
	if err != nil {
		return nil, err
	}
	return d, d.readCheckpoint(names)
}

func (d *Dir) filePath(name string) string { return filepath.Join(d.path, name) }

// listFiles returns the names in the directory, or none if it does not exist.
func (d *Dir) listFiles() ([]string, error) {
	names, err := d.files.ReadDir(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the work directory: %w", err)
	}
	return names, nil
}

// readCheckpoint updates d.Checkpoint. names is an earlier result of listFiles.
func (d *Dir) readCheckpoint(names []string) error {
	if slices.Contains(names, mismatchName) {
		return d.newMismatchError()
	}
	path := d.filePath(checkpointName)
	file, size, err := d.files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if d.Checkpoint != nil || slices.ContainsFunc(names, isDataName) {
			cause := errors.New("the checkpoint of a run that has begun is missing; " + recoveryHint)
			return pathfmt.WrapError(path, cause)
		}
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.NewSectionReader(file, 0, min(size, maxCheckpointBytes)))
	if err != nil {
		return err
	}
	checkpoint, err := unmarshalCheckpoint(text)
	if err != nil {
		return pathfmt.WrapError(path, err)
	}
	expected := d.identity
	if checkpoint.Finished {
		expected.Cycles = max(expected.Cycles, checkpoint.Cycles)
	}
	if err := expected.CheckEqual(checkpoint.Identity); err != nil {
		cause := fmt.Errorf("the work directory belongs to a run of %w; use another directory", err)
		return pathfmt.WrapError(d.path, cause)
	}
	d.Checkpoint = checkpoint
	return nil
}

// QueryUsage returns the state of the file system that has the directory or its nearest
// existing ancestor. The result's Free includes Used, because the run can reuse those bytes.
func (d *Dir) QueryUsage() (DiskUsage, error) {
	usage, err := d.files.QueryUsage(d.path)
	for path := d.path; errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path); {
		path = filepath.Dir(path)
		usage, err = d.files.QueryUsage(path)
	}
	if err != nil {
		return DiskUsage{}, pathfmt.WrapError(d.path, fmt.Errorf("cannot query the free disk space: %w", err))
	}
	if usage.WriteError != nil {
		cause := fmt.Errorf("the work directory is not writable: %w", usage.WriteError)
		usage.WriteError = pathfmt.WrapError(d.path, cause)
	}
	if d.Checkpoint == nil {
		return usage, nil
	}
	names, err := d.listFiles()
	for _, name := range names {
		if isDataName(name) && strings.HasPrefix(name, formatRunPrefix(d.Checkpoint.RunID())) {
			if file, size, err := d.files.Open(d.filePath(name)); err == nil {
				usage.Used += uint64(size)
				file.Close()
			}
		}
	}
	usage.Free += min(usage.Used, math.MaxUint64-usage.Free)
	return usage, err
}

// mkdirAllSync creates the directory at path and its missing ancestors, and syncs the parent of each.
func (d *Dir) mkdirAllSync(path string) error {
	parent := filepath.Dir(path)
	err := d.files.Mkdir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		err = d.mkdirAllSync(parent)
		if err == nil {
			err = d.files.Mkdir(path)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A parent without read permission, such as one of mode 1733, cannot be opened for syncing.
	if err := syncDir(d.files, parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
