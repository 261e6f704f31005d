package kernel

import "math/bits"

// StridedBricks selects one brick from each of BrickCount consecutive slabs, such as the bricks
// on a symmetry plane. As in a [TileColumn], the first is at the offset First, the second is Pitch
// words after it, and the distance grows by Stride words with each further brick.
type StridedBricks struct{ First, Pitch, Stride, BrickCount int }

// Count returns the number of active cells in the first rowCount rows of bricks, excluding
// halos. It panics if a size is out of range or a brick is outside words.
func (k *Kernel) Count(words []uint64, bricks StridedBricks, rowCount int) int {
	checkRange("BrickCount", bricks.BrickCount, 0, maxSlabs)
	checkRange("Stride", bricks.Stride, Margin, maxStride)
	checkRange("Pitch", bricks.Pitch, 0, maxPitch)
	checkRange("rowCount", rowCount, 0, int64(bricks.Stride-Margin))
	if bricks.BrickCount == 0 {
		return 0
	}
	lastBrickOffset := slabOffset(bricks.BrickCount-1, bricks.Pitch, bricks.Stride)
	checkRegion("First", bricks.First, lastBrickOffset+int64(bricks.Stride), len(words))
	return k.countStrided(words[bricks.First+Margin:], bricks, rowCount)
}

// portableCountStrided implements Count. firstRow begins after the row halo of the first brick.
func portableCountStrided(firstRow []uint64, bricks StridedBricks, rowCount int) (total int) {
	for i := range bricks.BrickCount {
		for _, word := range firstRow[slabOffset(i, bricks.Pitch, bricks.Stride):][:rowCount] {
			total += bits.OnesCount64(word >> Margin)
		}
	}
	return total
}
