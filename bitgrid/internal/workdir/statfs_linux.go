package workdir

import "golang.org/x/sys/unix"

// statFileSystem returns Free and InMemory for the file system that contains path.
func statFileSystem(path string) (DiskUsage, error) {
	var stats unix.Statfs_t
	err := unix.Statfs(path, &stats)
	return convertStatfs(&stats), err
}

func convertStatfs(stats *unix.Statfs_t) DiskUsage {
	// Block counts are in units of Frsize. Bsize is only the preferred transfer size.
	usage := DiskUsage{Free: stats.Bavail * uint64(stats.Frsize)}
	if stats.Blocks == 0 {
		usage.Free = unknownFreeBytes
	}
	magic := uint32(stats.Type)
	usage.InMemory = magic == unix.TMPFS_MAGIC || magic == unix.RAMFS_MAGIC
	return usage
}
