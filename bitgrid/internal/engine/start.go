package engine

import (
	"math/bits"

	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
)

// LoadStart sets words[i] to row firstRow+i of column at cycle 0. Bit b of a word is the cell at skewed x
// column*geometry.ColumnCells - geometry.HaloWidth + b, so the halo bits are included. firstRow may be negative.
func LoadStart(start *pattern.Pattern, domain *geometry.Domain, column, firstRow int, words []uint64) {
	clear(words)
	firstX := column*geometry.ColumnCells - geometry.HaloWidth
	words = words[:min(max(domain.Height-firstRow, 0), len(words))]
	if !domain.Transposed {
		for i := range words {
			words[i] = start.Word(domain.Unskew(0, firstX, firstRow+i))
		}
		return
	}
	for bit := range min(64, domain.Width-firstX) {
		for i := 0; i < len(words); i += 64 {
			cells := start.Word(domain.Unskew(0, firstX+bit, firstRow+i)) & (1<<min(len(words)-i, 64) - 1)
			for ; cells != 0; cells &= cells - 1 {
				words[i+bits.TrailingZeros64(cells)] |= 1 << bit
			}
		}
	}
}
