// Package pattern reads the 2D start of a run from text: the puzzle's grid of '#' and '.',
// or a Life pattern as plaintext, RLE (also with the rules LifeHistory and LifeSuper), Life 1.05 or Life 1.06.
package pattern

import (
	"image"
	"iter"
	"math/bits"
	"slices"
	"sort"
)

// Input limits. Parsing stops with an error as soon as the input exceeds either.
const (
	MaxSide  = 1 << 16   // the maximum number of cells along x or y
	MaxBytes = 256 << 20 // the maximum length of the text
)

// A Pattern is a 2D set of active cells; x is the column and y the row, both
// 0-based. It is immutable and safe for concurrent use. The zero value is empty.
type Pattern struct {
	rows        [][]wordRun // the runs of each row, sorted by x, without zero words
	runCapacity int         // the number of wordRuns allocated for all rows
	bounds      image.Rectangle
}

// A wordRun is a run of equal 64-cell words. With this encoding, a pattern's
// memory is proportional to the length of its text rather than to its area.
type wordRun struct {
	cells      uint64 // bit i of word k is the cell x = 64k + i
	first, end uint16 // the word indices [first, end)
}

// wordAt returns the word at wordIndex, or 0 if wordIndex is outside the run.
func (r wordRun) wordAt(wordIndex int) uint64 {
	if wordIndex < int(r.first) || wordIndex >= int(r.end) {
		return 0
	}
	return r.cells
}

// Bounds returns the smallest rectangle that contains every active cell.
func (p *Pattern) Bounds() image.Rectangle { return p.bounds }

// Word returns 64 cells of row y: bit i is the cell at x+i.
// x and y may be outside the bounds.
func (p *Pattern) Word(x, y int) uint64 {
	if y < 0 || y >= len(p.rows) {
		return 0
	}
	row := p.rows[y]
	shift := uint(x & 63)
	// Fast path for a dense row, which has one run per word.
	if i := x >> 6; uint(i) < uint(max(len(row)-1, 0)) && int(row[i].first) == i && int(row[i+1].first) == i+1 {
		return row[i].cells>>shift | row[i+1].cells<<(63-shift)<<1
	}
	if len(row) == 1 {
		return row[0].wordAt(x>>6)>>shift | row[0].wordAt(x>>6+1)<<(64-shift)
	}
	return findWord(row, x>>6)>>shift | findWord(row, x>>6+1)<<(64-shift)
}

// Words yields the nonzero 64-cell words in row-major order, each with the
// position of its bit 0, whose X is a multiple of 64.
func (p *Pattern) Words() iter.Seq2[image.Point, uint64] {
	return func(yield func(image.Point, uint64) bool) {
		for y, row := range p.rows {
			for _, run := range row {
				for wordIndex := int(run.first); wordIndex < int(run.end); wordIndex++ {
					if !yield(image.Pt(64*wordIndex, y), run.cells) {
						return
					}
				}
			}
		}
	}
}

// Cells yields the active cells in row-major order.
func (p *Pattern) Cells() iter.Seq[image.Point] {
	return func(yield func(image.Point) bool) {
		for origin, cells := range p.Words() {
			for ; cells != 0; cells &= cells - 1 {
				if !yield(image.Pt(origin.X+bits.TrailingZeros64(cells), origin.Y)) {
					return
				}
			}
		}
	}
}

// Population returns the number of active cells.
func (p *Pattern) Population() (total int64) {
	for _, row := range p.rows {
		for _, run := range row {
			total += int64(bits.OnesCount64(run.cells)) * int64(run.end-run.first)
		}
	}
	return total
}

// Bytes returns the heap memory that p uses, in bytes.
func (p *Pattern) Bytes() int {
	const sliceHeaderBytes, runBytes = 24, 16
	return cap(p.rows)*sliceHeaderBytes + p.runCapacity*runBytes
}

// findWord returns the word of row at wordIndex, or 0 if no run contains it.
func findWord(row []wordRun, wordIndex int) uint64 {
	if len(row) == 0 || wordIndex < int(row[0].first) || wordIndex >= int(row[len(row)-1].end) {
		return 0
	}
	// A dense row has one run per word, and needs no binary search.
	i := min(wordIndex-int(row[0].first), len(row)-1)
	if int(row[i].first) > wordIndex {
		i = sort.Search(i, func(i int) bool { return int(row[i].end) > wordIndex })
	}
	return row[i].wordAt(wordIndex)
}

// Turn returns a copy of p that is turned by 180°, at an unspecified position. It takes about as much memory as p.
func (p *Pattern) Turn() *Pattern {
	var b builder
	endWordIndex := (p.bounds.Max.X + 63) / 64
	for y, row := range slices.Backward(p.rows) {
		for _, run := range slices.Backward(row) {
			first, end := endWordIndex-int(run.end), endWordIndex-int(run.first)
			b.addWords(len(p.rows)-1-y, first, end, bits.Reverse64(run.cells))
		}
	}
	return b.buildPattern()
}
