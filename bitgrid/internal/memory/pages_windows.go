package memory

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func mapPages(size int) ([]byte, error) {
	const allocationType = windows.MEM_RESERVE | windows.MEM_COMMIT
	address, err := windows.VirtualAlloc(0, uintptr(size), allocationType, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	// The pages are outside the Go heap, so converting address to a pointer is safe.
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil
}

func unmapPages(pages []byte) error {
	// MEM_RELEASE frees the whole allocation, and requires a size of 0.
	return windows.VirtualFree(uintptr(unsafe.Pointer(&pages[0])), 0, windows.MEM_RELEASE)
}
