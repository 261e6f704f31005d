package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestCountExcludesHalos(t *testing.T) {
	f := &fixture{random: rand.New(rand.NewPCG(4, 4))}
	f.words, f.regionWords = allocateGuardedRegions(t, 1)
	for range 300 {
		rowCount := f.random.IntN(22)
		bricks := StridedBricks{
			Stride:     Margin + rowCount + f.random.IntN(2),
			Pitch:      f.random.IntN(90),
			BrickCount: f.random.IntN(7),
		}
		var offsets []int // offset of each brick, relative to bricks.First
		length := 0
		nextOffset := 0
		pitch := bricks.Pitch
		for range bricks.BrickCount {
			offsets = append(offsets, nextOffset)
			length = nextOffset + bricks.Stride
			nextOffset += pitch
			pitch += bricks.Stride
		}
		f.alignToEnd = !f.alignToEnd
		firstOffset, cells := f.allocateOperand(cellRegion, length, 1)
		expected := 0
		for _, offset := range offsets {
			for _, word := range cells[offset+Margin:][:rowCount] {
				for bit := Margin; bit < 64; bit++ {
					expected += int(word >> bit & 1)
				}
			}
		}
		bricks.First = firstOffset
		for _, k := range Supported() {
			if got := k.Count(f.words, bricks, rowCount); got != expected {
				t.Fatalf("%s: Count(%+v, %d) = %d, expected %d", k.Name(), bricks, rowCount, got, expected)
			}
		}
	}
}

func TestCountPanicsOnInvalidArguments(t *testing.T) {
	words := make([]uint64, 200)[:100]
	for _, test := range []struct {
		bricks   StridedBricks
		rowCount int
		expected string
	}{
		{StridedBricks{-1, 20, 10, 1}, 8, "the 10 words at First = -1 are outside the slice of 100 words"},
		{StridedBricks{91, 20, 10, 1}, 8, "the 10 words at First = 91 "},
		{StridedBricks{41, 20, 10, 3}, 8, "the 60 words at First = 41 "},
		{StridedBricks{50, -20, 10, 2}, 8, "Pitch = -20,"},
		{StridedBricks{0, math.MaxInt, 10, 3}, 8, hugePitchCause},
		{StridedBricks{0, 20, -10, 2}, 0, "Stride = -10,"},
		{StridedBricks{0, 20, 10, -1}, 8, "BrickCount = -1,"},
		{StridedBricks{90, 20, 10, 1}, 9, "rowCount = 9, expected 0 to 8"},
		{StridedBricks{0, 20, 10, 1}, -1, "rowCount = -1,"},
	} {
		for _, k := range Supported() {
			expectPanic(t, k.Name()+": Count", test.expected, func() { k.Count(words, test.bricks, test.rowCount) })
		}
	}
}
