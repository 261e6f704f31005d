package pattern

import (
	"image"
	"math/bits"
	"slices"
)

const (
	initialRowCount  = 8       // the capacity of the first allocation: the puzzle's start has 8 rows
	maxChunkRunCount = 1 << 15 // the maximum number of wordRuns by which one allocation grows a pattern
)

// A builder constructs a Pattern from active cells in row-major order.
// Coordinates must be in [0, MaxSide).
type builder struct {
	pattern *Pattern  // the result; nil until the first active cell
	y       int       // the index of the current row
	row     []wordRun // row y, not yet stored in pattern
}

// allocatePattern creates the pattern, its row table and its first chunk of
// wordRuns in a single allocation. y is the row of the first active cell.
func (b *builder) allocatePattern(y int) {
	storage := new(struct {
		pattern Pattern
		rows    [initialRowCount][]wordRun
		chunk   [initialRowCount]wordRun
	})
	b.pattern = &storage.pattern
	b.y = y
	b.row = storage.chunk[:0]
	b.pattern.rows = storage.rows[:0]
	b.pattern.runCapacity = initialRowCount
	b.pattern.bounds.Min = image.Pt(MaxSide, y)
}

func (b *builder) memoryBytes() int {
	if b.pattern == nil {
		return 0
	}
	return b.pattern.Bytes()
}

// addWords sets the bits of cells in each of the words [first, end) of row y.
// The range may overlap the previous call's only if both are the same single word.
func (b *builder) addWords(y, first, end int, cells uint64) {
	if cells == 0 || first == end {
		return
	}
	if b.pattern == nil {
		b.allocatePattern(y)
	} else if y != b.y {
		b.flushRow()
		b.y = y
	}
	if last := len(b.row) - 1; last >= 0 && int(b.row[last].first) == first {
		b.row[last].cells |= cells
		return
	}
	if len(b.row) == cap(b.row) {
		// Only the current row is copied to the new chunk, so growth creates little garbage.
		extraRunCount := min(b.pattern.runCapacity, maxChunkRunCount)
		chunk := make([]wordRun, 0, len(b.row)+extraRunCount)
		b.row = append(chunk, b.row...)
		b.pattern.runCapacity += cap(b.row)
	}
	b.row = append(b.row, wordRun{cells: cells, first: uint16(first), end: uint16(end)})
}

// addRange activates the cells of row y with x in [startX, endX).
func (b *builder) addRange(y, startX, endX int) {
	const allOnes = ^uint64(0)
	first, last := startX>>6, (endX-1)>>6
	firstMask := allOnes << (startX & 63)
	lastMask := allOnes >> (63 - (endX-1)&63)
	if first == last {
		b.addWords(y, first, first+1, firstMask&lastMask)
		return
	}
	b.addWords(y, first, first+1, firstMask)
	b.addWords(y, first+1, last, allOnes)
	b.addWords(y, last, last+1, lastMask)
}

// flushRow stores the current row in the pattern and extends the pattern's bounds.
func (b *builder) flushRow() {
	p := b.pattern
	first, last := b.row[0], b.row[len(b.row)-1]
	startX := int(first.first)*64 + bits.TrailingZeros64(first.cells)
	endX := int(last.end)*64 - bits.LeadingZeros64(last.cells)
	p.bounds.Min.X = min(p.bounds.Min.X, startX)
	p.bounds.Max.X = max(p.bounds.Max.X, endX)
	p.bounds.Max.Y = b.y + 1
	p.rows = slices.Grow(p.rows, b.y+1-len(p.rows))[:b.y+1]
	p.rows[b.y] = slices.Clip(b.row)
	b.row = b.row[len(b.row):]
}

func (b *builder) buildPattern() *Pattern {
	if b.pattern == nil {
		return new(Pattern)
	}
	b.flushRow()
	return b.pattern
}
