package memory

import (
	"errors"
	"math"
	"testing"
)

func TestAllocateAndFree(t *testing.T) {
	for _, wordCount := range []int{1, HeapLimit / 8, HeapLimit/8 + 1} {
		arena, err := Allocate(wordCount, wordCount)
		if err != nil {
			t.Fatalf("Allocate(%d): %v", wordCount, err)
		}
		if arena.Mapped() {
			arena.Prefault(0, wordCount)
		}
		if len(arena.Words) != wordCount || arena.Words[wordCount-1] != 0 {
			t.Errorf("Allocate(%d) returned %d words that end in %#x, expected %[1]d zeros",
				wordCount, len(arena.Words), arena.Words[len(arena.Words)-1])
		}
		if expected := 8*wordCount > HeapLimit; arena.Mapped() != expected {
			t.Errorf("Allocate(%d).Mapped() = %v, expected %v", wordCount, arena.Mapped(), expected)
		}
		firstErr := arena.Free()
		secondErr := arena.Free()
		if err := errors.Join(firstErr, secondErr); err != nil || arena.Words != nil {
			t.Errorf("calling Free twice on %d words returned %v and left %d words, expected nil and 0",
				wordCount, err, len(arena.Words))
		}
	}
}

func TestAllocateReturnsMappingError(t *testing.T) {
	if math.MaxInt == math.MaxInt32 {
		t.Skip("on a 32-bit platform, a mapping of any int size can succeed")
	}
	if _, err := Allocate(math.MaxInt/16, 0); err == nil {
		t.Error("Allocate of 4 EiB succeeded, expected an error")
	}
}
