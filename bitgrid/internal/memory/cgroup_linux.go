package memory

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// A cgroupVersion names the files of a memory controller.
type cgroupVersion struct {
	limitFiles    []string
	usageFile     string
	fileCacheKeys []string // the keys of memory.stat that count reclaimable page cache
}

// readCgroupAvailableBytes returns the minimum available bytes over the process's cgroup
// and its ancestors. root is the root of the file system.
func readCgroupAvailableBytes(root fs.FS) (uint64, error) {
	memberships, membershipErr := readFileIfExists(root, "proc/self/cgroup")
	mountTable, mountTableErr := readFileIfExists(root, "proc/self/mountinfo")
	cgroupFilter := mountinfo.FSTypeFilter("cgroup", "cgroup2")
	mounts, mountErr := mountinfo.GetMountsFromReader(bytes.NewReader(mountTable), cgroupFilter)
	minAvailable := uint64(math.MaxUint64)
	err := errors.Join(membershipErr, mountTableErr, mountErr)
	for line := range strings.Lines(string(memberships)) {
		_, line, _ = strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, group, _ := strings.Cut(line, ":")
		for _, mount := range mounts {
			version, hasLimits := detectCgroupVersion(mount, controllers)
			relativePath, relErr := filepath.Rel(mount.Root, group)
			if !hasLimits || relErr != nil || !filepath.IsLocal(relativePath) {
				continue
			}
			for {
				available, readErr := version.readAvailableBytes(root, path.Join(".", mount.Mountpoint, relativePath))
				minAvailable = min(minAvailable, available)
				err = errors.Join(err, readErr)
				if relativePath == "." {
					break
				}
				relativePath = path.Dir(relativePath)
			}
		}
	}
	return minAvailable, err
}

// detectCgroupVersion returns the version of mount, and whether mount has the memory
// limits of the /proc/self/cgroup entry with the given controllers field.
func detectCgroupVersion(mount *mountinfo.Info, controllers string) (cgroupVersion, bool) {
	if mount.FSType == "cgroup2" {
		version2 := cgroupVersion{
			limitFiles:    []string{"memory.max", "memory.high"},
			usageFile:     "memory.current",
			fileCacheKeys: []string{"active_file", "inactive_file"},
		}
		return version2, controllers == ""
	}
	version1 := cgroupVersion{
		limitFiles:    []string{"memory.limit_in_bytes"},
		usageFile:     "memory.usage_in_bytes",
		fileCacheKeys: []string{"total_active_file", "total_inactive_file"},
	}
	hasMemory := func(list string) bool { return slices.Contains(strings.Split(list, ","), "memory") }
	return version1, hasMemory(controllers) && hasMemory(mount.VFSOptions)
}

// readAvailableBytes returns the limit of the cgroup at dir minus its usage, excluding page cache.
func (v cgroupVersion) readAvailableBytes(root fs.FS, dir string) (uint64, error) {
	limit := uint64(math.MaxUint64)
	for _, name := range v.limitFiles {
		value, err := readUint(root, path.Join(dir, name), math.MaxUint64)
		if err != nil {
			return limit, err
		}
		limit = min(limit, value)
	}
	const noLimit = 1 << 62 // version 1 represents no limit as a value near 2⁶³
	if limit >= noLimit {
		return math.MaxUint64, nil
	}
	usedBytes, usageErr := readUint(root, path.Join(dir, v.usageFile), 0)
	stat, statErr := readFileIfExists(root, path.Join(dir, "memory.stat"))
	for line := range strings.Lines(string(stat)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		cacheBytes, err := strconv.ParseUint(value, 10, 64)
		if err == nil && slices.Contains(v.fileCacheKeys, name) {
			usedBytes = saturatingSub(usedBytes, cacheBytes)
		}
	}
	return saturatingSub(limit, usedBytes), errors.Join(usageErr, statErr)
}

// readUint parses the file name as a decimal integer. It returns defaultValue if
// the file does not exist or contains "max".
func readUint(root fs.FS, name string, defaultValue uint64) (uint64, error) {
	text, err := readFileIfExists(root, name)
	field := strings.TrimSpace(string(text))
	if text == nil || field == "max" {
		return defaultValue, err
	}
	value, err := strconv.ParseUint(field, 10, 64)
	if err != nil {
		return defaultValue, fmt.Errorf("/%s: %w", name, err)
	}
	return value, nil
}

func readFileIfExists(root fs.FS, name string) ([]byte, error) {
	text, err := fs.ReadFile(root, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}
