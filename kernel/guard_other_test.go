//go:build !unix

package kernel

import "testing"

// allocateGuardedRegions has no guard pages on this platform, so the tests check only results.
func allocateGuardedRegions(_ *testing.T, regionCount int) (words []uint64, regionWords int) {
	regionWords = 16 << 10
	return make([]uint64, (2*regionCount+1)*regionWords), regionWords
}
