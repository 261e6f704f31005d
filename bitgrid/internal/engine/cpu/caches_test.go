package cpu

import (
	"testing"
	"testing/fstest"
)

func TestDivideCaches(t *testing.T) {
	smt := [2]cacheInfo{{48 << 10, 2}, {1 << 20, 2}}
	clustered := [2]cacheInfo{{64 << 10, 1}, {4 << 20, 4}}
	for _, c := range []struct {
		caches                [2]cacheInfo
		threadCount, cpuCount int
		expected              cacheSizes
	}{
		{smt, 8, 16, cacheSizes{48 << 10, 1 << 20}},
		{smt, 9, 16, cacheSizes{24 << 10, 512 << 10}},
		{smt, 64, 16, cacheSizes{24 << 10, 512 << 10}},
		{clustered, 1, 8, cacheSizes{64 << 10, 4 << 20}},
		{clustered, 8, 8, cacheSizes{64 << 10, 1 << 20}},
		{[2]cacheInfo{{-1, 0}, {0, -1}}, 16, 16, cacheSizes{32 << 10, 512 << 10}},
	} {
		if got := divideCaches(c.caches, c.threadCount, c.cpuCount); got != c.expected {
			t.Errorf("divideCaches(%v, %d threads, %d CPUs) = %v, expected %v",
				c.caches, c.threadCount, c.cpuCount, got, c.expected)
		}
	}
}

func TestReadSysfsCaches(t *testing.T) {
	directory := fstest.MapFS{}
	for index, values := range map[string][4]string{
		"index0": {"1", "Data", "64K", "00000000,00000001"},
		"index1": {"1", "Instruction", "192K", "00000000,00000001"},
		"index2": {"2", "Unified", "2048K", "00000003,00000003"},
		"index3": {"3", "Unified", "36864K", "ffffffff,ffffffff"},
	} {
		for i, name := range []string{"level", "type", "size", "shared_cpu_map"} {
			directory[index+"/"+name] = &fstest.MapFile{Data: []byte(values[i] + "\n")}
		}
	}
	expected := [2]cacheInfo{{64 << 10, 1}, {2 << 20, 4}}
	if got := readSysfsCaches(directory); got != expected {
		t.Errorf("readSysfsCaches() = %v, expected %v", got, expected)
	}
	delete(directory, "index2/size")
	expected[1].bytes = 0
	if got := readSysfsCaches(directory); got != expected {
		t.Errorf("readSysfsCaches(no L2 size) = %v, expected %v", got, expected)
	}
}
