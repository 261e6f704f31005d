//go:build unix

package memory

import "golang.org/x/sys/unix"

func mapPages(size int) ([]byte, error) {
	pages, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		adviseHugePages(pages)
	}
	return pages, err
}

func unmapPages(pages []byte) error { return unix.Munmap(pages) }
