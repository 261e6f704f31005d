package verify

import (
	"math/bits"
	"sync/atomic"

	"conwaycubes/bitgrid"
)

// A recounter counts the active cells of patches, with code that is independent of the engine's counting.
type recounter struct {
	is3D bool

	// Each shard has its own pair of cache lines, so concurrent calls of addPatch rarely contend.
	shards [1 << shardBits]struct {
		count atomic.Int64
		_     [120]byte
	}
}

const shardBits = 8

// addPatch adds the active cells of patch and of its symmetric images. It is safe for concurrent use.
func (r *recounter) addPatch(patch bitgrid.Patch) error {
	var count int64
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		count += int64(countBits(patch.Rows(z))) * int64(computeMultiplicity(z, patch.W, r.is3D))
	}
	// Fibonacci hashing of the patch's first layer.
	shardIndex := uint32(patch.W<<12+patch.Z.Min) * 0x9e3779b9 >> (32 - shardBits)
	r.add(shardIndex, count)
	return nil
}

func (r *recounter) add(shardIndex uint32, count int64) { r.shards[shardIndex].count.Add(count) }

func countBits(words []uint64) (count int) {
	for ; len(words) >= 4; words = words[4:] {
		count += bits.OnesCount64(words[0]) + bits.OnesCount64(words[1]) +
			bits.OnesCount64(words[2]) + bits.OnesCount64(words[3])
	}
	for _, word := range words {
		count += bits.OnesCount64(word)
	}
	return count
}

// takeTotal returns the sum of the patches added since its previous call.
func (r *recounter) takeTotal() (total int64) {
	for i := range r.shards {
		total += r.shards[i].count.Swap(0)
	}
	return total
}

// computeMultiplicity returns the number of layers that equal (z, w) by symmetry, including itself.
// It doubles for each nonzero coordinate, and in 4D again if z and w differ.
func computeMultiplicity(z, w int, is3D bool) int {
	multiplicity := 1
	for _, doubles := range [...]bool{z != 0, w != 0, z != w && !is3D} {
		if doubles {
			multiplicity *= 2
		}
	}
	return multiplicity
}
