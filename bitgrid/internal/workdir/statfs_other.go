//go:build unix && !linux

package workdir

import "github.com/shirou/gopsutil/v4/disk"

// statFileSystem returns Free and InMemory for the file system that contains path.
func statFileSystem(path string) (DiskUsage, error) {
	stats, err := disk.Usage(path)
	if err != nil {
		return DiskUsage{}, err
	}
	if stats.Total == 0 {
		stats.Free = unknownFreeBytes
	}
	return DiskUsage{Free: stats.Free, InMemory: stats.Fstype == "tmpfs"}, nil
}
