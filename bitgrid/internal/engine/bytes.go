package engine

import "math"

const (
	// MaxAddressableBytes is more memory than any processor addresses. Sizes saturate from here on.
	MaxAddressableBytes = 1 << 56
	// MaxPlannableCycles needs more than MaxAddressableBytes even in 3D. Below it, the size of a column fits an int64.
	MaxPlannableCycles = 1 << 20
	// Unlimited is a byte limit that every size fits, except a saturated one.
	Unlimited = math.MaxUint64 - 1
)

// SaturateBytes converts a size to an integer, or to math.MaxUint64 from MaxAddressableBytes on.
func SaturateBytes(bytes float64) uint64 {
	if bytes >= MaxAddressableBytes {
		return math.MaxUint64
	}
	return uint64(bytes)
}

// AddBytes returns a+b, or math.MaxUint64 if either is MaxAddressableBytes or more.
func AddBytes(a, b uint64) uint64 {
	if max(a, b) >= MaxAddressableBytes {
		return math.MaxUint64
	}
	return a + b
}
