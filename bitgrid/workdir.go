package bitgrid

import (
	"conwaycubes/bitgrid/internal/workdir"
)

// RecordMismatch makes the work directory at path refuse all later calls, with the text of mismatch and
// an error that wraps [ErrMismatch]. It is for a check that follows a run, and does nothing if there is no directory.
func RecordMismatch(path string, mismatch error) error {
	return workdir.RecordMismatch(workdir.OS{}, path, mismatch.Error())
}

// IsWorkDirFileName reports whether name is reserved in a work directory. Files with other names are left alone there.
func IsWorkDirFileName(name string) bool { return workdir.IsReservedName(name) }
