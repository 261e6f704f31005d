package hyper

import "math/bits"

// minSpanGap is the minimum number of tiles between two spans of a row in a padded
// list. Storing a shorter gap costs less than a separate span does. It must be at least
// tilesPerWord, so that the results of a tileScanner depend only on the active cells.
const minSpanGap = 4 * tilesPerWord

// A tileListBuilder computes padded tile lists. It reuses its buffers across cycles.
type tileListBuilder struct {
	tracker *resourceTracker

	// The neighbors of active cells that lie in the tile row above the
	// cell's, in the same row, and in the row below. Each list is sorted.
	neighbors [3]vector[span]
}

// build sets result to the padded list for the active cells of layer, whose list is tiles.
func (b *tileListBuilder) build(result *vector[span], layer []uint64, tiles tileList) {
	for i := range b.neighbors {
		b.neighbors[i].items = b.neighbors[i].items[:0]
	}
	for _, s := range tiles {
		// Split s at each run of minSpanGap empty tiles. A cluster is the tiles between two such runs.
		clusterStartX, clusterEndX := s.startX, s.startX
		var clusterBits uint64
		for x := s.startX; x < s.endX; x += tilesPerWord {
			if x-clusterEndX >= minSpanGap {
				b.addNeighbors(layer, s.slice(clusterStartX, clusterEndX), clusterBits)
				clusterStartX, clusterEndX = x, x
				clusterBits = 0
			}
			word := loadTiles(layer, s.offsetOf(x), s.endX-x)
			clusterBits |= word
			if word != 0 {
				clusterEndX = x + tilesPerWord
			}
		}
		b.addNeighbors(layer, s.slice(clusterStartX, min(clusterEndX, s.endX)), clusterBits)
	}
	b.mergeNeighbors(result)
}

// addNeighbors adds one span to each list in b.neighbors for the active cells in the
// tiles cluster of layer. clusterBits is the bitwise OR of the words of those tiles.
func (b *tileListBuilder) addNeighbors(layer []uint64, cluster span, clusterBits uint64) {
	if clusterBits&topCells != 0 {
		startX, endX := cluster.findCells(layer, topCells)
		b.appendSpan(&b.neighbors[0], cluster.row-1, startX-1, endX+1)
	}
	if clusterBits != 0 {
		startX, endX := cluster.findCells(layer, allCells)
		b.appendSpan(&b.neighbors[1], cluster.row, startX-1, endX+1)
	}
	if clusterBits&bottomCells != 0 {
		startX, endX := cluster.findCells(layer, bottomCells)
		b.appendSpan(&b.neighbors[2], cluster.row+1, startX-1, endX+1)
	}
}

// findCells returns the smallest x range that contains the active cells of layer
// in the tiles s and the bits mask. There must be at least one such cell.
func (s span) findCells(layer []uint64, mask uint64) (startX, endX int) {
	loadWord := func(x int) uint64 { return loadTiles(layer, s.offsetOf(x), s.endX-x) & mask }
	x := s.startX
	word := loadWord(x)
	for word == 0 {
		x += tilesPerWord
		word = loadWord(x)
	}
	startX = x + bits.TrailingZeros64(word)>>tileRowShift
	for lastX := s.endX - tilesPerWord; lastX > x; lastX -= tilesPerWord {
		if lastWord := loadWord(lastX); lastWord != 0 {
			x = lastX
			word = lastWord
			break
		}
	}
	return startX, x + (bits.Len64(word)-1)>>tileRowShift + 1
}

// mergeNeighbors sets result to the union of the three lists in b.neighbors.
func (b *tileListBuilder) mergeNeighbors(result *vector[span]) {
	result.items = result.items[:0]
	lists := [3]tileList{b.neighbors[0].items, b.neighbors[1].items, b.neighbors[2].items}
	for {
		var first *span
		firstIndex := 0
		for i := range lists {
			if len(lists[i]) == 0 {
				continue
			}
			s := &lists[i][0]
			if first == nil || s.row < first.row || s.row == first.row && s.startX < first.startX {
				first = s
				firstIndex = i
			}
		}
		if first == nil {
			return
		}
		b.appendSpan(result, first.row, first.startX, first.endX)
		lists[firstIndex] = lists[firstIndex][1:]
	}
}

// appendSpan adds the tiles startX ≤ x < endX of row to list, extending its last span
// if the gap is below minSpanGap. Calls must be in ascending order of row and startX.
func (b *tileListBuilder) appendSpan(list *vector[span], row, startX, endX int) {
	if count := len(list.items); count > 0 {
		if last := &list.items[count-1]; last.row == row && startX-last.endX < minSpanGap {
			last.endX = max(last.endX, endX)
			return
		}
	}
	offset := tileList(list.items).tileCount()
	list.push(b.tracker, span{row: row, startX: startX, endX: endX, offset: offset})
}

func (b *tileListBuilder) free() {
	for i := range b.neighbors {
		b.neighbors[i].free(b.tracker)
	}
}
