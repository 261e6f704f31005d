package workdir

import (
	"path/filepath"

	"golang.org/x/sys/windows"
)

// ResolvePath is lexical, because Windows applies ".." before it follows links.
func (OS) ResolvePath(path string) (string, error) { return filepath.Clean(path), nil }

// SyncDir does nothing. Windows cannot flush a directory that is open for reading, and NTFS journals the names.
func (OS) SyncDir(string) error { return nil }

func (OS) QueryUsage(path string) (usage DiskUsage, err error) {
	// A UNC path must end with a separator.
	directory, err := windows.UTF16PtrFromString(path + `\`)
	if err != nil {
		return usage, err
	}
	// The first two results are within the quota of the calling user.
	var totalBytes uint64
	if err := windows.GetDiskFreeSpaceEx(directory, &usage.Free, &totalBytes, nil); err != nil {
		return usage, err
	}
	if totalBytes == 0 {
		usage.Free = unknownFreeBytes
	}
	// A volume that does not report its flags is assumed to be writable.
	var root [windows.MAX_LONG_PATH]uint16
	var flags uint32
	if windows.GetVolumePathName(directory, &root[0], uint32(len(root))) == nil &&
		windows.GetVolumeInformation(&root[0], nil, 0, nil, nil, &flags, nil, 0) == nil &&
		flags&windows.FILE_READ_ONLY_VOLUME != 0 {
		usage.WriteError = windows.ERROR_WRITE_PROTECT
	}
	return usage, nil
}
