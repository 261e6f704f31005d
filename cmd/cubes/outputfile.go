package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
)

// outputBufferBytes exceeds the output of a series of 10,000 cycles, so a long
// run that is killed leaves no temporary file.
const outputBufferBytes = 1 << 20

// An outputFile replaces the file at a path atomically. Writes go to a temporary file in the
// same directory, which is created when the buffer is first flushed and renamed by commit.
// Until commit succeeds, the file at the path is unchanged.
type outputFile struct {
	ctx    context.Context // canceling it removes the temporary file
	path   string
	buffer *bufio.Writer

	temp        *os.File // nil until createTemp
	target      string   // path with symbolic links resolved
	stopCleanup func() bool
}

// newOutputFile does not access the file system. The caller must call discard.
func newOutputFile(ctx context.Context, path string) *outputFile {
	f := &outputFile{ctx: ctx, path: path}
	f.buffer = bufio.NewWriterSize(writerFunc(f.writeTemp), outputBufferBytes)
	return f
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(data []byte) (int, error) { return write(data) }

func (f *outputFile) Write(data []byte) (int, error) {
	n, err := f.buffer.Write(data)
	return n, wrapWriteError(f.path, err)
}

func (f *outputFile) writeTemp(data []byte) (int, error) {
	if err := f.createTemp(); err != nil {
		return 0, err
	}
	return f.temp.Write(data)
}

// createTemp creates the temporary file unless it exists, with the permissions of the file that it will replace.
func (f *outputFile) createTemp() (err error) {
	if f.temp != nil {
		return nil
	}
	existing, err := os.Stat(f.path)
	if err == nil {
		err = checkReplaceable(f.path, existing)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.target = resolveSymlinks(f.path)
	dir, _ := filepath.Split(f.target)
	// Unlike os.CreateTemp, this lets the umask decide the permissions of a new file.
	f.temp, err = os.OpenFile(dir+".cubes-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	// After a signal, the process may exit before the caller's deferred discard runs.
	f.stopCleanup = context.AfterFunc(f.ctx, f.removeTemp)
	if existing != nil {
		_ = f.temp.Chmod(existing.Mode().Perm()) // some file systems have no permissions
	}
	return nil
}

// commit syncs the written data and renames the temporary file over the target.
// It fails if an earlier Write failed or the context is canceled.
func (f *outputFile) commit() error {
	err := f.createTemp()
	if err == nil {
		err = cmp.Or(f.buffer.Flush(), f.temp.Sync(), f.temp.Close())
	}
	if err = cmp.Or(f.ctx.Err(), err); err == nil {
		err = os.Rename(f.temp.Name(), f.target)
	}
	return wrapWriteError(f.path, err)
}

// discard removes the temporary file. After a successful commit it has no effect.
func (f *outputFile) discard() {
	if f.temp != nil {
		f.stopCleanup()
		f.removeTemp()
	}
}

func (f *outputFile) removeTemp() {
	f.temp.Close()
	os.Remove(f.temp.Name())
}

// replaceFile replaces the file at path with the output of write. On any error the file is unchanged.
func replaceFile(ctx context.Context, path string, write func(io.Writer) error) error {
	file := newOutputFile(ctx, path)
	defer file.discard()
	if err := write(file); err != nil {
		return err
	}
	return file.commit()
}

// checkWritable returns an error if the file at path cannot be replaced, or is one of
// inputPaths. Commands call it before a run, so that the run's result is not lost.
func checkWritable(path string, inputPaths ...string) error {
	if existing, err := os.Stat(path); err == nil {
		for _, inputPath := range inputPaths {
			input, err := os.Stat(inputPath)
			if inputPath == pattern.Stdin {
				input, err = os.Stdin.Stat()
			}
			if err == nil && os.SameFile(existing, input) {
				return wrapWriteError(path, errors.New("it is the input"))
			}
		}
	}
	file := newOutputFile(context.Background(), path)
	defer file.discard()
	err := file.createTemp()
	if err == nil {
		_, err = file.temp.WriteString("\n") // a full disk may still accept an empty file
	}
	return wrapWriteError(path, err)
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

// resolveSymlinks follows the symbolic links in the last element of path, which must not form a loop.
// Unlike filepath.EvalSymlinks, it also follows a link whose target does not exist.
func resolveSymlinks(path string) string {
	for {
		target, err := os.Readlink(path)
		if err != nil {
			return path
		}
		// filepath.Join would resolve ".." lexically, which is wrong after a link to a directory.
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
}

// wrapWriteError returns err with path in place of the temporary file's name, or nil if err is nil.
func wrapWriteError(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", pathfmt.Quote(path), cmp.Or(errors.Unwrap(err), err))
}
