package workdir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"conwaycubes/bitgrid/pathfmt"
)

// A mismatch is recorded in a file of its own, and not in the checkpoint. So it needs no lock, it can
// mark a finished run, and it takes effect even if a full disk or a crash leaves the file empty.

// ErrMismatch is wrapped by the error for a directory in which a mismatch has been recorded.
var ErrMismatch = errors.New("a check has found a wrong result")

// RecordMismatch makes every later use of the work directory at path fail with
// description. It does nothing if the directory does not exist or already has a mismatch.
func RecordMismatch(files FileSystem, path, description string) error {
	resolved, err := files.ResolvePath(path)
	if err == nil {
		err = createMismatchFile(files, resolved, description)
	}
	if err != nil {
		return pathfmt.WrapError(path,
			fmt.Errorf("cannot record the mismatch, so do not use this work directory again: %w", err))
	}
	return nil
}

func createMismatchFile(files FileSystem, directory, description string) error {
	file, err := files.Create(filepath.Join(directory, mismatchName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, _ = file.WriteAt([]byte(description+"\n"), 0) // the file's existence is the record
	return cmp.Or(file.Sync(), file.Close(), syncDir(files, directory))
}

// newMismatchError returns the error for a directory that has a mismatch file.
func (d *Dir) newMismatchError() error {
	const maxDescriptionBytes = 1 << 10
	var text []byte
	if file, size, err := d.files.Open(d.filePath(mismatchName)); err == nil {
		text, _ = io.ReadAll(io.NewSectionReader(file, 0, min(size, maxDescriptionBytes)))
		file.Close()
	}
	description := cmp.Or(strings.TrimSpace(string(text)), "its description is lost")
	err := fmt.Errorf("%w in this work directory: %q; start again in an empty directory", ErrMismatch, description)
	return pathfmt.WrapError(d.path, unrecoverableError{err})
}
