//go:build unix

package kernel

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allocateGuardedRegions returns 2×regionCount+1 regions of regionWords words each.
// The odd regions are readable and writable, and the even ones are guard pages.
func allocateGuardedRegions(t *testing.T, regionCount int) (words []uint64, regionWords int) {
	const regionBytes = 128 << 10 // a multiple of every page size
	pages, err := unix.Mmap(-1, 0, (2*regionCount+1)*regionBytes, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Munmap(pages) })
	for region := range regionCount {
		regionPages := pages[(2*region+1)*regionBytes:][:regionBytes]
		if err := unix.Mprotect(regionPages, unix.PROT_READ|unix.PROT_WRITE); err != nil {
			t.Fatal(err)
		}
	}
	return unsafe.Slice((*uint64)(unsafe.Pointer(&pages[0])), len(pages)/8), regionBytes / 8
}
