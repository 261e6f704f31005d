package hyper

import (
	"math"
	"slices"
	"unsafe"

	"conwaycubes/bitgrid/internal/memory"
)

// maxHeapWords is the size of the largest arena on the Go heap. Larger arenas are
// mapped, because the garbage from growing them would exceed the process overhead.
const maxHeapWords = 1 << 15

// allocateArena returns an arena of wordCount zeroed words. On failure it sets t.err, and the arena's Words is nil.
func (t *resourceTracker) allocateArena(wordCount int) (arena memory.Arena) {
	switch {
	case !t.reserveBytes(computeArenaBytes(wordCount)):
	case wordCount > maxHeapWords:
		arena, t.err = memory.Map(wordCount)
	default:
		arena, t.err = memory.Allocate(wordCount, wordCount)
	}
	return arena
}

func (t *resourceTracker) freeArena(arena *memory.Arena) {
	if len(arena.Words) > 0 {
		t.releaseBytes(computeArenaBytes(len(arena.Words)))
		_ = arena.Free() // unmapping a valid mapping cannot fail
	}
}

// computeArenaBytes returns the memory that an arena of wordCount words occupies.
// A mapped arena occupies whole huge pages.
func computeArenaBytes(wordCount int) int {
	if wordCount <= maxHeapWords {
		return 8 * wordCount
	}
	return int(min((8*int64(wordCount)+memory.HugePageBytes-1)&^(memory.HugePageBytes-1), math.MaxInt))
}

// A bumpAllocator allocates slices of words from arenas, and releases them all in one reset.
type bumpAllocator struct {
	arenas     []memory.Arena
	arenaIndex int // the index of the arena that the next allocation tries first
	usedWords  int // the number of allocated words in arenas[arenaIndex]
	totalWords int // the number of words in all arenas
}

// allocate returns wordCount uninitialized words. On failure it sets t.err and returns nil.
func (b *bumpAllocator) allocate(t *resourceTracker, wordCount int) []uint64 {
	for b.arenaIndex < len(b.arenas) && b.usedWords+wordCount > len(b.arenas[b.arenaIndex].Words) {
		if b.usedWords > 0 {
			b.arenaIndex++
			b.usedWords = 0
			continue
		}
		// The arena is unused and too small. Such arenas would accumulate while layers grow.
		b.totalWords -= len(b.arenas[b.arenaIndex].Words)
		t.freeArena(&b.arenas[b.arenaIndex])
		b.arenas = slices.Delete(b.arenas, b.arenaIndex, b.arenaIndex+1)
	}
	if b.arenaIndex == len(b.arenas) {
		arenaWords := max(wordCount, maxHeapWords)
		if b.totalWords >= memory.HugePageWords/2 {
			arenaWords = max(wordCount, memory.HugePageWords, b.totalWords/8)
		}
		arena := t.allocateArena(computeArenaBytes(arenaWords) / 8)
		if arena.Words == nil {
			return nil
		}
		b.arenas = append(b.arenas, arena)
		b.totalWords += len(arena.Words)
	}
	b.usedWords += wordCount
	return b.arenas[b.arenaIndex].Words[b.usedWords-wordCount : b.usedWords : b.usedWords]
}

// reset invalidates all allocations, and retains the arenas for reuse.
func (b *bumpAllocator) reset() {
	b.arenaIndex = 0
	b.usedWords = 0
}

func (b *bumpAllocator) free(t *resourceTracker) {
	for i := range b.arenas {
		t.freeArena(&b.arenas[i])
	}
	*b = bumpAllocator{}
}

// A vector is a growable slice whose memory counts toward the budget.
// T must contain no pointers, and its size must be a multiple of 8 bytes.
type vector[T any] struct {
	items []T
	arena memory.Arena
}

// push appends item. On failure it sets t.err and leaves v unchanged.
func (v *vector[T]) push(t *resourceTracker, item T) {
	if len(v.items) < cap(v.items) || v.grow(t) {
		v.items = append(v.items, item)
	}
}

func (v *vector[T]) grow(t *resourceTracker) bool {
	const initialCapacity = 16
	arena := t.allocateArena(max(2*len(v.arena.Words), initialCapacity*int(unsafe.Sizeof(v.items[0]))/8))
	if arena.Words == nil {
		return false
	}
	v.items = append(memory.Reinterpret[T](arena.Words)[:0], v.items...)
	t.freeArena(&v.arena)
	v.arena = arena
	return true
}

func (v *vector[T]) free(t *resourceTracker) {
	t.freeArena(&v.arena)
	v.items = nil
}
