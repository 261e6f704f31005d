package kernel

import "fmt"

// The assembly has no bounds checks, so the checks in this file are all that keeps it inside
// the caller's words. They inline to comparisons: a message is formatted only after a panic.

// Within these limits, slabOffset cannot overflow.
const (
	maxSlabs  = 1 << 20
	maxStride = 1 << 22
	maxPitch  = 1 << 42
)

// checkRange panics unless low ≤ value ≤ high. It requires low ≤ high.
func checkRange(name string, value, low int, high int64) {
	if uint64(int64(value)-int64(low)) > uint64(high-int64(low)) {
		panic(rangeError{name, value, low, high})
	}
}

type rangeError struct {
	name       string
	value, low int
	high       int64
}

func (e rangeError) Error() string {
	return fmt.Sprintf("kernel: %s = %d, expected %d to %d", e.name, e.value, e.low, e.high)
}

// checkRegion panics unless [offset, offset+length) is inside a slice of wordCount words.
func checkRegion(name string, offset int, length int64, wordCount int) {
	if uint(offset) > uint(wordCount) || uint64(length) > uint64(wordCount-offset) {
		panic(regionError{name, offset, length, wordCount})
	}
}

type regionError struct {
	name      string
	offset    int
	length    int64
	wordCount int
}

func (e regionError) Error() string {
	return fmt.Sprintf("kernel: the %d words at %s = %d are outside the slice of %d words",
		e.length, e.name, e.offset, e.wordCount)
}
