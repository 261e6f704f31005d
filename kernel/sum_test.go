package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// readTotal returns one of the bit-sliced totals of SumBricks.
func readTotal(totals []uint64, rowCount, row, bit int) (total int) {
	for digit := range len(totals) / rowCount {
		total += int(totals[digit*rowCount+row]>>bit&1) << digit
	}
	return total
}

func TestSumBricksAddsEachCell(t *testing.T) {
	f := &fixture{random: rand.New(rand.NewPCG(5, 5))}
	f.words, f.regionWords = allocateGuardedRegions(t, 2)
	for iteration := range 100 {
		rowCount := 1 + f.random.IntN(20)
		stride := rowCount + f.random.IntN(3)
		brickCount := []int{1 + f.random.IntN(9), maxSummedBricks - 4 + f.random.IntN(9)}[iteration%2]
		digitCount := 1 + f.random.IntN(10)
		f.alignToEnd = iteration%4 < 2
		_, words := f.allocateOperand(0, (brickCount-1)*stride+rowCount, 1)
		_, totals := f.allocateOperand(1, digitCount*rowCount, 1)
		for i := range words {
			words[i] = f.random.Uint64()&f.random.Uint64() | 1 // bit 0 has the largest sum
		}
		for _, k := range Supported() {
			for i := range totals {
				totals[i] = f.random.Uint64()
			}
			oldTotals := slices.Clone(totals)
			k.SumBricks(totals, words, stride, brickCount, rowCount)
			for cell := range rowCount * 64 {
				row, bit := cell/64, cell%64
				expected := readTotal(oldTotals, rowCount, row, bit)
				for brick := range brickCount {
					expected += int(words[brick*stride+row] >> bit & 1)
				}
				if got := readTotal(totals, rowCount, row, bit); got != expected%(1<<digitCount) {
					t.Fatalf("%s: %d bricks give %d at bit %d of row %d of %d, expected %d modulo 2^%d",
						k.Name(), brickCount, got, bit, row, rowCount, expected, digitCount)
				}
			}
		}
	}
}

func TestSumBricksPanicsOutsideWords(t *testing.T) {
	for _, k := range Supported() {
		expectPanic(t, k.Name()+": SumBricks", "the 28 words", func() {
			k.SumBricks(make([]uint64, 8), make([]uint64, 27), 10, 3, 8)
		})
	}
}
