package hyper

import (
	"math"

	"conwaycubes/bitgrid/pattern"
)

// A startLayer is a start converted to tiles. Its tile list is not padded.
type startLayer struct {
	words vector[uint64]
	spans vector[span]
}

// load converts start. On failure it sets t.err.
func (l *startLayer) load(t *resourceTracker, start *pattern.Pattern) {
	// A word of start covers the x range of tileHeight words of tiles.
	rowWords := make([]uint64, start.Bounds().Max.X/tilesPerWord+tileHeight) // the current tile row, from x = 0
	row := 0
	minIndex, maxIndex := math.MaxInt, -1
	for position, cells := range start.Words() {
		index := position.X / tilesPerWord
		if position.Y>>tileRowShift != row {
			l.flushRow(t, row, rowWords, minIndex, maxIndex)
			if t.err != nil {
				return
			}
			row = position.Y >> tileRowShift
			minIndex, maxIndex = index, index
		}
		for i := range tileHeight {
			rowWords[index+i] |= spreadCells(uint16(cells>>(i*tilesPerWord))) << (position.Y % tileHeight)
		}
		minIndex = min(minIndex, index)
		maxIndex = max(maxIndex, index+tileHeight-1)
	}
	l.flushRow(t, row, rowWords, minIndex, maxIndex)
}

// spreadCells moves bit i of cells to the lowest bit of tile i of a word.
func spreadCells(cells uint16) uint64 {
	word := uint64(cells)
	word = (word | word<<24) & 0x000000FF000000FF
	word = (word | word<<12) & 0x000F000F000F000F
	word = (word | word<<6) & 0x0303030303030303
	return (word | word<<3) & topCells
}

// flushRow appends the nonzero words of rowWords[minIndex:maxIndex+1] as the tile row row, and clears them.
func (l *startLayer) flushRow(t *resourceTracker, row int, rowWords []uint64, minIndex, maxIndex int) {
	for index := minIndex; index <= maxIndex && t.recordWork(1); index++ {
		if rowWords[index] == 0 {
			continue
		}
		x := index * tilesPerWord
		spans := l.spans.items
		last := len(spans) - 1
		if last >= 0 && spans[last].row == row && spans[last].endX == x {
			spans[last].endX += tilesPerWord
		} else {
			offset := tilesPerWord * len(l.words.items)
			l.spans.push(t, span{row: row, startX: x, endX: x + tilesPerWord, offset: offset})
		}
		l.words.push(t, rowWords[index])
		rowWords[index] = 0
	}
}

func (l *startLayer) free(t *resourceTracker) {
	l.words.free(t)
	l.spans.free(t)
}
