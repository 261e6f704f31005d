// Package memory tracks the process-wide memory budget and allocates large
// arrays of words from the operating system. A caller first reserves bytes with
// a [Reservation], and then allocates them as an [Arena].
package memory

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"
)

const (
	// HeapLimit is the largest size, in bytes, that [Allocate] takes from the Go heap.
	HeapLimit = 4 << 20

	// HugePageBytes is the size of a transparent huge page on amd64, and on arm64 with 4 KiB base pages.
	HugePageBytes = 2 << 20

	// HugePageWords is HugePageBytes in 64-bit words.
	HugePageWords = HugePageBytes / 8
)

// An Arena is an array of words that Free releases immediately, without
// waiting for the garbage collector.
type Arena struct {
	Words      []uint64
	heapBuffer *[]uint64     // the storage of Words if they are on the Go heap
	mapping    []byte        // the storage of Words if they are mapped
	prefaulted []atomic.Bool // for each huge page, whether Prefault has written to it
}

// Allocate returns an arena of wordCount words, of which only the first
// zeroedCount are guaranteed to be zero. Above HeapLimit it calls [Map].
func Allocate(wordCount, zeroedCount int) (Arena, error) {
	if wordCount <= HeapLimit/8 {
		return allocateOnHeap(wordCount, zeroedCount), nil
	}
	return Map(wordCount)
}

// Map returns an arena of wordCount zeroed words outside the Go heap.
// It returns an error if the operating system cannot map them.
func Map(wordCount int) (Arena, error) {
	// One extra page allows aligning Words to a huge page. Otherwise both ends
	// would use base pages, whose faults dominate the time of a short run.
	pageCount := (wordCount-1)/HugePageWords + 1
	mapping, err := mapPages((pageCount + 1) * HugePageBytes)
	if err != nil {
		return Arena{}, fmt.Errorf("cannot map %d MiB of memory: %w", wordCount>>17, err)
	}
	aligned := unsafe.Pointer(&mapping[-uintptr(unsafe.Pointer(&mapping[0]))%HugePageBytes])
	return Arena{
		Words:      unsafe.Slice((*uint64)(aligned), wordCount),
		mapping:    mapping,
		prefaulted: make([]atomic.Bool, pageCount),
	}, nil
}

// arenaPool holds the heap buffers of freed arenas. Clearing a buffer for reuse
// is several times faster than allocating a new one.
var arenaPool = sync.Pool{New: func() any { return new([]uint64) }}

func allocateOnHeap(wordCount, zeroedCount int) Arena {
	buffer := arenaPool.Get().(*[]uint64)
	if len(*buffer) < wordCount {
		*buffer = make([]uint64, wordCount)
	} else {
		clear((*buffer)[:zeroedCount])
	}
	return Arena{Words: (*buffer)[:wordCount:wordCount], heapBuffer: buffer}
}

// Bytes returns a byte slice that aliases a.Words.
func (a *Arena) Bytes() []byte { return Reinterpret[byte](a.Words) }

// Reinterpret returns a slice of T that aliases words. T must contain no pointers.
func Reinterpret[T any](words []uint64) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), 8*uintptr(len(words))/unsafe.Sizeof(value))
}

// Mapped reports whether a.Words is outside the Go heap.
func (a *Arena) Mapped() bool { return a.mapping != nil }

// Prefault writes once to each huge page that overlaps a.Words[start:end] in a
// mapped arena. The write is an atomic addition of zero, so other goroutines may
// access the words concurrently. A page whose first access is a read maps to the
// shared zero page, which Linux before 6.13 splits into base pages on the first write.
func (a *Arena) Prefault(start, end int) {
	for start < end {
		page := start / HugePageWords
		if !a.prefaulted[page].Load() {
			atomic.AddUint64(&a.Words[start], 0)
			a.prefaulted[page].Store(true)
		}
		start = (page + 1) * HugePageWords
	}
}

// Free releases a.Words. It is idempotent.
func (a *Arena) Free() error {
	if a.heapBuffer != nil {
		arenaPool.Put(a.heapBuffer)
	}
	mapping := a.mapping
	*a = Arena{}
	if mapping == nil {
		return nil
	}
	return unmapPages(mapping)
}
