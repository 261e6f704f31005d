package kernel

// maxSummedBricks is the largest count that the digits of sumWords and of its assembly equivalents hold.
const maxSummedBricks = 1<<6 - 1

// SumBricks adds up brickCount bricks cell by cell, and adds the sums to totals. Row r of brick i is
// words[i*stride+r], for r < rowCount. The totals are bit-sliced: binary digit d of the 64 totals of row r is
// totals[d*rowCount+r]. A carry out of the last digit is lost. It panics if a size is out of range.
func (k *Kernel) SumBricks(totals, words []uint64, stride, brickCount, rowCount int) {
	checkRange("brickCount", brickCount, 1, maxSlabs)
	checkRange("stride", stride, 0, maxStride)
	checkRange("rowCount", rowCount, 1, maxStride)
	checkRange("len(totals)", len(totals), rowCount, maxPitch)
	checkRegion("words", 0, int64(brickCount-1)*int64(stride)+int64(rowCount), len(words))
	for first := 0; first < brickCount; first += maxSummedBricks {
		bricks := words[first*stride:]
		summedCount := min(brickCount-first, maxSummedBricks)
		doneRowCount := k.sumBrickVectors(totals, bricks, stride, summedCount, rowCount)
		for row := doneRowCount; row < rowCount; row++ {
			addDigits(totals, row, rowCount, sumWords(bricks[row:], stride, summedCount))
		}
	}
}

// addBits is a full adder for each bit position.
func addBits(a, b, c uint64) (sum, carry uint64) {
	partial := a ^ b
	return partial ^ c, a&b | partial&c
}

// sumWords returns the binary digits of the number of set bits at each position of wordCount words, stride apart.
func sumWords(words []uint64, stride, wordCount int) [6]uint64 {
	var ones, twos, fours, eights, sixteens, thirtyTwos uint64
	for offset := 0; wordCount > 0; {
		var carry uint64
		if wordCount >= 4 {
			var firstCarry, secondCarry uint64
			ones, firstCarry = addBits(ones, words[offset], words[offset+stride])
			ones, secondCarry = addBits(ones, words[offset+2*stride], words[offset+3*stride])
			twos, carry = addBits(twos, firstCarry, secondCarry)
			offset += 4 * stride
			wordCount -= 4
		} else {
			ones, carry = addBits(ones, words[offset], 0)
			twos, carry = addBits(twos, carry, 0)
			offset += stride
			wordCount--
		}
		fours, carry = fours^carry, fours&carry
		eights, carry = eights^carry, eights&carry
		sixteens, carry = sixteens^carry, sixteens&carry
		thirtyTwos |= carry
	}
	return [...]uint64{ones, twos, fours, eights, sixteens, thirtyTwos}
}

// addDigits adds the bit-sliced numbers in addend to those of row in totals, which is as in SumBricks.
func addDigits(totals []uint64, row, rowCount int, addend [6]uint64) {
	var carry uint64
	offset := row
	for _, digit := range addend {
		if offset >= len(totals) {
			return
		}
		totals[offset], carry = addBits(totals[offset], digit, carry)
		offset += rowCount
	}
	for ; carry != 0 && offset < len(totals); offset += rowCount {
		totals[offset], carry = addBits(totals[offset], carry, 0)
	}
}
