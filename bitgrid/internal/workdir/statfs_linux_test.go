package workdir

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"conwaycubes/bitgrid/internal/fixture"
)

func TestConvertStatfs(t *testing.T) {
	for name, c := range map[string]struct {
		stats    unix.Statfs_t
		expected DiskUsage
	}{
		"large transfer size": {
			unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 100, Bfree: 20, Bavail: 10},
			DiskUsage{Free: 40960},
		},
		"full": {unix.Statfs_t{Bsize: 4096, Frsize: 4096, Blocks: 100}, DiskUsage{}},
		"FUSE without statfs": {
			unix.Statfs_t{Type: unix.FUSE_SUPER_MAGIC, Bsize: 512, Frsize: 512},
			DiskUsage{Free: unknownFreeBytes},
		},
		"unlimited tmpfs": {
			unix.Statfs_t{Type: unix.TMPFS_MAGIC, Bsize: 4096, Frsize: 4096},
			DiskUsage{Free: unknownFreeBytes, InMemory: true},
		},
	} {
		if got := convertStatfs(&c.stats); got != c.expected {
			t.Errorf("convertStatfs(%s) = %+v, expected %+v", name, got, c.expected)
		}
	}
}

func TestQueryUsageDetectsAnUnwritableDirectory(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root ignores permissions")
	}
	path := t.TempDir()
	fixture.Must(0, os.Chmod(path, 0o555))
	usage, err := fixture.Must(Inspect(OS{}, path+"/run", newExampleIdentity(6))).QueryUsage()
	if err != nil || !errors.Is(usage.WriteError, fs.ErrPermission) {
		t.Errorf("QueryUsage = %+v, %v, expected a WriteError of fs.ErrPermission", usage, err)
	}
}
