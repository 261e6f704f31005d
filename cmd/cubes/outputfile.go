package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"conwaycubes/bitgrid/pathfmt"
)

// outputBufferBytes exceeds the output of a series of 10,000 cycles, so a long
// run that is killed leaves no temporary file.
const outputBufferBytes = 1 << 20

// An outputFile replaces the file at a path atomically. Writes go to a temporary file in the
// same directory, which is created when the buffer first overflows and renamed by commit.
// Until commit succeeds, the file at the path is unchanged.
type outputFile struct {
	ctx  context.Context // canceling it removes the temporary file
	path string

	buffer     []byte // the output that is not yet in the temporary file
	hasSpilled bool   // the temporary file has output that is no longer in buffer
	writeErr   error

	temp        *os.File // nil before createTemp, and once the file has been renamed or kept
	target      string   // path with symbolic links resolved
	stopCleanup func() bool
}

// newOutputFile does not access the file system. The caller must call discard.
func newOutputFile(ctx context.Context, path string) *outputFile {
	return &outputFile{ctx: ctx, path: path}
}

// checkWritable returns an error if the file cannot be replaced.
func (f *outputFile) checkWritable() error {
	defer f.discard()
	return f.writeTemp([]byte("\n")) // a full disk may still accept an empty file
}

// Write returns the error of the first failed write from then on.
func (f *outputFile) Write(data []byte) (int, error) {
	f.buffer = append(f.buffer, data...)
	if len(f.buffer) > outputBufferBytes {
		if f.writeErr == nil {
			f.writeErr = f.writeTemp(f.buffer)
		}
		f.buffer = f.buffer[:0]
		f.hasSpilled = true
	}
	if f.writeErr != nil {
		return 0, wrapWriteError(f.path, f.writeErr)
	}
	return len(data), nil
}

func (f *outputFile) writeTemp(data []byte) error {
	if f.temp == nil {
		if err := f.createTemp(); err != nil {
			return err
		}
	}
	_, err := f.temp.Write(data)
	return err
}

// createTemp creates the temporary file, with the access rights of the file that it will replace.
func (f *outputFile) createTemp() error {
	// Unlike os.CreateTemp, this lets the umask decide the permissions of a new file.
	mode := fs.FileMode(0o666)
	existing, err := os.Stat(f.path)
	if err == nil {
		mode = 0o600
		err = checkReplaceable(f.path, existing)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.target = resolveSymlinks(f.path)
	directory, _ := filepath.Split(f.target)
	temp, err := os.OpenFile(directory+".cubes-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	f.temp = temp
	// After a signal, the process may exit before the caller's deferred discard runs.
	f.stopCleanup = context.AfterFunc(f.ctx, func() { removeFile(temp) })
	if existing != nil {
		copyAccess(temp, f.path, existing)
	}
	return nil
}

// commit syncs the written data and renames the temporary file over the target. It fails if an earlier
// Write failed or the context is canceled. If only commit fails, its error says where the output is kept.
func (f *outputFile) commit() error {
	if err := cmp.Or(f.ctx.Err(), f.writeErr); err != nil {
		return wrapWriteError(f.path, err)
	}
	err := f.writeTemp(f.buffer)
	if err == nil {
		err = cmp.Or(f.temp.Sync(), f.temp.Close())
	}
	if err != nil {
		return f.keepBuffer(wrapWriteError(f.path, err))
	}
	if !f.stopCleanup() {
		return wrapWriteError(f.path, f.ctx.Err())
	}
	tempPath := f.temp.Name()
	f.temp = nil
	if err := os.Rename(tempPath, f.target); err != nil {
		return newKeptError(wrapWriteError(f.path, err), tempPath)
	}
	return nil
}

// keepBuffer saves the output in the system's temporary directory, if all of it is in the buffer.
// It returns cause, with the path of that file.
func (f *outputFile) keepBuffer(cause error) error {
	if f.hasSpilled {
		return cause
	}
	file, err := os.CreateTemp("", "cubes-*-"+filepath.Base(f.path))
	if err != nil {
		return cause
	}
	_, err = file.Write(f.buffer)
	if cmp.Or(err, file.Close()) != nil {
		removeFile(file)
		return cause
	}
	return newKeptError(cause, file.Name())
}

func newKeptError(cause error, keptPath string) error {
	return fmt.Errorf("%w; the result is kept in %s", cause, pathfmt.Quote(keptPath))
}

// discard removes the temporary file, if there is one.
func (f *outputFile) discard() {
	if f.temp != nil {
		f.stopCleanup()
		removeFile(f.temp)
		f.temp = nil
	}
}

func removeFile(file *os.File) {
	file.Close()
	os.Remove(file.Name())
}

// checkReplaceable checks the type and permissions of the existing file at path, which a rename would ignore.
func checkReplaceable(path string, existing fs.FileInfo) error {
	if !existing.Mode().IsRegular() {
		return errors.New("not a regular file")
	}
	if existing.Mode().Perm()&0o222 == 0 {
		return errors.New("it is write-protected")
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// wrapWriteError returns err with path in place of the temporary file's name, or nil if err is nil.
func wrapWriteError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", pathfmt.Quote(path), cmp.Or(errors.Unwrap(err), err))
}
