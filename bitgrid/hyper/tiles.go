package hyper

import (
	"cmp"
	"image"
	"iter"
	"math/bits"
	"slices"
)

// A tile is 1 cell wide and 4 high: bit i of the tile (x, row) is the cell (x, 4·row + i).
// A layer is a []uint64 of 16 tiles per word, starting at the least significant bits.
// Taller tiles are slightly faster in 2D, but enlarge the small layers of many dimensions.
const (
	tileRowShift = 2 // the shift that converts y to a tile row
	tileHeight   = 1 << tileRowShift
	tilesPerWord = 64 / tileHeight
	tileMask     = 1<<tileHeight - 1

	allCells    uint64 = 1<<64 - 1
	topCells           = allCells / tileMask          // the lowest bit of each tile
	bottomCells        = topCells << (tileHeight - 1) // the highest bit of each tile
)

// A span is the tiles startX ≤ x < endX of one tile row. In a layer they are
// consecutive, from the tile index offset.
type span struct{ row, startX, endX, offset int }

// offsetOf returns the index in a layer of the span's tile at x.
func (s span) offsetOf(x int) int { return s.offset + x - s.startX }

// slice returns the tiles startX ≤ x < endX of s.
func (s span) slice(startX, endX int) span { return span{s.row, startX, endX, s.offsetOf(startX)} }

// bounds returns the rectangle of the cells in the tiles of s.
func (s span) bounds() image.Rectangle {
	return image.Rect(s.startX, s.row*tileHeight, s.endX, (s.row+1)*tileHeight)
}

// A tileList specifies which tiles the layers of one cycle store; all other
// tiles are empty. Its spans are disjoint and sorted by row and then by x, and
// are packed into a layer without gaps.
//
// A list from a [tileListBuilder] is padded: it contains every neighbor of an
// active cell of any layer. It therefore also contains the cells of the next cycle.
type tileList []span

// tileCount returns the number of tiles in a layer.
func (l tileList) tileCount() int {
	if len(l) == 0 {
		return 0
	}
	last := l[len(l)-1]
	return last.offsetOf(last.endX)
}

// wordCount returns the length of a layer, which is at least 1.
func (l tileList) wordCount() int { return max(1, (l.tileCount()+tilesPerWord-1)/tilesPerWord) }

// isActive reports whether the cell (x, y) of layer is active.
func (l tileList) isActive(layer []uint64, x, y int) bool {
	i, found := slices.BinarySearchFunc(l, y>>tileRowShift, func(s span, row int) int {
		if s.row == row && s.startX <= x && x < s.endX {
			return 0
		}
		return cmp.Or(cmp.Compare(s.row, row), cmp.Compare(s.startX, x))
	})
	return found && loadTiles(layer, l[i].offsetOf(x), 1)>>(y&(tileHeight-1))&1 != 0
}

// cells yields the active cells of layer in row-major order.
func (l tileList) cells(layer []uint64) iter.Seq[image.Point] {
	return func(yield func(image.Point) bool) {
		for remaining := l; len(remaining) > 0; {
			row := remaining[0].row
			spanCount := 1
			for spanCount < len(remaining) && remaining[spanCount].row == row {
				spanCount++
			}
			for y := row * tileHeight; y < (row+1)*tileHeight; y++ {
				if !remaining[:spanCount].yieldRowCells(layer, y, yield) {
					return
				}
			}
			remaining = remaining[spanCount:]
		}
	}
}

// yieldRowCells calls yield for each active cell of layer at y, in ascending order of x. All spans
// of l must be in the tile row of y. It stops and returns false as soon as yield returns false.
func (l tileList) yieldRowCells(layer []uint64, y int, yield func(image.Point) bool) bool {
	rowMask := topCells << (y & (tileHeight - 1))
	for _, s := range l {
		for x := s.startX; x < s.endX; x += tilesPerWord {
			word := loadTiles(layer, s.offsetOf(x), s.endX-x) & rowMask
			for ; word != 0; word &= word - 1 {
				tileIndex := bits.TrailingZeros64(word) >> tileRowShift
				if !yield(image.Pt(x+tileIndex, y)) {
					return false
				}
			}
		}
	}
	return true
}

// loadTiles returns min(count, tilesPerWord) tiles of layer, from the tile index offset.
// The remaining bits are zero. count must be positive.
func loadTiles(layer []uint64, offset, count int) uint64 {
	i, shift := locateTile(offset)
	word := layer[i]>>shift | layer[min(i+1, len(layer)-1)]<<(63-shift)<<1
	return word & (allCells >> (uint(64-tileHeight*min(count, tilesPerWord)) & 63))
}

// locateTile returns the index of the word that holds the tile index offset, and the tile's bit offset in that word.
func locateTile(offset int) (index int, shift uint) {
	return int(uint(offset) / tilesPerWord), uint(offset) % tilesPerWord * tileHeight
}

// copyTiles ORs the bits mask of each tile (x, row) of the layer src into the tile
// (x, row+rowDelta) of the layer dst. It skips tiles that are not in dstTiles.
func copyTiles(dst []uint64, dstTiles tileList, src []uint64, srcTiles tileList, rowDelta int, mask uint64) {
	for i, j := 0, 0; i < len(dstTiles) && j < len(srcTiles); {
		d, s := &dstTiles[i], &srcTiles[j]
		row := s.row + rowDelta
		startX, endX := max(d.startX, s.startX), min(d.endX, s.endX)
		if d.row == row && startX < endX {
			// The first word may be partial in dst, and the last in both layers.
			dstIndex, dstShift := locateTile(d.offsetOf(startX))
			dst[dstIndex] |= loadTiles(src, s.offsetOf(startX), endX-startX) & mask << dstShift
			if x := startX + int(64-dstShift)>>tileRowShift; x < endX {
				srcIndex, srcShift := locateTile(s.offsetOf(x))
				dstIndex++
				for ; endX-x > tilesPerWord; x += tilesPerWord {
					dst[dstIndex] |= (src[srcIndex]>>srcShift | src[srcIndex+1]<<(63-srcShift)<<1) & mask
					dstIndex++
					srcIndex++
				}
				dst[dstIndex] |= loadTiles(src, s.offsetOf(x), endX-x) & mask
			}
		}
		if d.row < row || d.row == row && d.endX < s.endX {
			i++
		} else {
			j++
		}
	}
}

// sumNeighborhoods sets sums to the number of active cells in the 3×3 square around
// each cell of layer. l must be padded. halo is scratch space of the length of a layer.
func (l tileList) sumNeighborhoods(sums []sumPlanes, layer, halo []uint64) {
	clear(halo)
	copyTiles(halo, l, layer, l, 1, bottomCells)
	copyTiles(halo, l, layer, l, -1, topCells)
	// First sum along y, and then along x. Because l is padded, the sums along y are zero in the
	// first and last tile of a span, so the shifts along x can cross span boundaries.
	const lastCell, lastTile = tileHeight - 1, 64 - tileHeight // bit offsets in a tile and in a word
	var leftOnes, leftTwos, ones, twos uint64
	for i := range len(sums) + 1 {
		var rightOnes, rightTwos uint64
		if i < len(sums) {
			above := layer[i]&^bottomCells<<1 | halo[i]&bottomCells>>lastCell
			below := layer[i]&^topCells>>1 | halo[i]&topCells<<lastCell
			rightOnes, rightTwos = addCells(above, layer[i], below)
		}
		if i > 0 {
			addCellSums(&sums[i-1],
				ones<<tileHeight|leftOnes>>lastTile, twos<<tileHeight|leftTwos>>lastTile,
				ones, twos,
				ones>>tileHeight|rightOnes<<lastTile, twos>>tileHeight|rightTwos<<lastTile)
		}
		leftOnes, leftTwos = ones, twos
		ones, twos = rightOnes, rightTwos
	}
}

// A tileScanner iterates over the nonempty tiles of a layer, in the order of its tileList.
type tileScanner struct {
	layer        []uint64
	spans        tileList // the remaining spans
	scannedCount int      // the number of tiles of spans[0] already scanned
}

// nextWord returns the x and row of the next nonempty tile, and a word of the tiles that start
// there, truncated at the end of the span. It advances past them. At the end of the layer, word is 0.
func (c *tileScanner) nextWord() (position image.Point, word uint64) {
	for len(c.spans) > 0 {
		s := &c.spans[0]
		for length := s.endX - s.startX; c.scannedCount < length; {
			word = loadTiles(c.layer, s.offset+c.scannedCount, length-c.scannedCount)
			if word&tileMask != 0 {
				c.scannedCount += tilesPerWord
				return image.Pt(s.startX+c.scannedCount-tilesPerWord, s.row), word
			}
			c.scannedCount += bits.TrailingZeros64(word) >> tileRowShift
		}
		c.spans = c.spans[1:]
		c.scannedCount = 0
	}
	return image.Point{}, 0
}
