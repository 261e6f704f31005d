package memory

import (
	"io/fs"
	"maps"
	"math"
	"testing"
	"testing/fstest"
)

func TestCgroupAvailableBytes(t *testing.T) {
	type files = map[string]string
	unified := files{
		"proc/self/cgroup":    "0::/jobs/one\n",
		"proc/self/mountinfo": "1 0 0:1 / /cg rw - cgroup2 cgroup2 rw\n",
	}
	container := files{
		"proc/self/cgroup":    "5:cpu:/\n4:memory:/box\n",
		"proc/self/mountinfo": "1 0 0:1 /box /cg rw - cgroup cgroup rw,memory\n",
	}
	const expectError = 0
	for name, c := range map[string]struct {
		mounts, files files
		expected      uint64
	}{
		"no cgroups":  {nil, nil, math.MaxUint64},
		"no limit":    {unified, files{"cg/jobs/one/memory.max": "max\n"}, math.MaxUint64},
		"memory.high": {unified, files{"cg/jobs/one/memory.max": "900\n", "cg/jobs/one/memory.high": "700\n"}, 700},
		"usage in the parent": {
			mounts: unified,
			files: files{
				"cg/jobs/one/memory.max": "900\n",
				"cg/jobs/memory.max":     "1000\n",
				"cg/jobs/memory.current": "800\n",
				"cg/jobs/memory.stat":    "anon 500\nfile 350\nactive_file 100\ninactive_file 200\n",
			},
			expected: 500,
		},
		"version 1": {
			mounts: container,
			files: files{
				"cg/memory.limit_in_bytes": "1000\n",
				"cg/memory.usage_in_bytes": "300\n",
				"cg/memory.stat":           "inactive_file 1\ntotal_inactive_file 100\n",
			},
			expected: 800,
		},
		"version 1 without a limit": {
			mounts:   container,
			files:    files{"cg/memory.limit_in_bytes": "9223372036854771712\n"},
			expected: math.MaxUint64,
		},
		"malformed limit":  {unified, files{"cg/jobs/memory.max": "lots\n"}, expectError},
		"unreadable limit": {unified, files{"cg/jobs/memory.max/is a directory": ""}, expectError},
	} {
		root := fstest.MapFS{}
		allFiles := files{}
		maps.Copy(allFiles, c.mounts)
		maps.Copy(allFiles, c.files)
		for name, text := range allFiles {
			root[name] = &fstest.MapFile{Data: []byte(text), Mode: fs.ModePerm}
		}
		got, err := readCgroupAvailableBytes(root)
		if (err != nil) != (c.expected == expectError) || err == nil && got != c.expected {
			t.Errorf("%s: readCgroupAvailableBytes() = %d, %v, expected %d (0 for an error)",
				name, got, err, c.expected)
		}
	}
}
