// Package bitmap stores the cells of one layer at one bit per cell. Memory is
// allocated only where cells are active, so a bitmap needs no bounds in advance.
package bitmap

import (
	"image"
	"iter"
	"math/bits"
)

// A Sparse is a set of cells whose coordinates fit in 32 bits. The zero value is
// empty, and a nil *Sparse reads as empty. Concurrent reads are safe, except during Add.
type Sparse struct {
	pages map[pageKey]*page

	// lastPage caches the entry of lastKey, because consecutive calls of Add usually address consecutive rows.
	lastPage *page
	lastKey  pageKey
}

// A page is a rectangle of 64 × pageRows cells, with one word per row.
type page [pageRows]uint64

const (
	pageRows = 16

	// pageBytes includes the page's map entry just after the map has grown, and the garbage of that growth.
	pageBytes = 8*pageRows + 96
	// emptyBytes is the size of a Sparse and its map, without pages.
	emptyBytes = 320
)

// A pageKey packs the minimum x and y of a page into one integer, which is the fastest kind of map key.
type pageKey uint64

// newPageKey returns the key of the page that contains cell.
func newPageKey(cell image.Point) pageKey {
	return pageKey(uint32(cell.X&^63))<<32 | pageKey(uint32(cell.Y&^(pageRows-1)))
}

func (k pageKey) origin() image.Point { return image.Pt(int(int32(k>>32)), int(int32(k))) }

// Add activates the cell (origin.X+i, origin.Y) for each set bit i of word.
func (s *Sparse) Add(origin image.Point, word uint64) {
	shift := origin.X & 63
	s.addAligned(origin, word<<shift)
	s.addAligned(origin.Add(image.Pt(64, 0)), word>>(64-shift))
}

// addAligned sets the bits of word in the page row that contains cell.
func (s *Sparse) addAligned(cell image.Point, word uint64) {
	if word == 0 {
		return
	}
	if key := newPageKey(cell); s.lastPage == nil || key != s.lastKey {
		if s.pages == nil {
			s.pages = map[pageKey]*page{}
		}
		s.lastPage = s.pages[key]
		s.lastKey = key
		if s.lastPage == nil {
			s.lastPage = new(page)
			s.pages[key] = s.lastPage
		}
	}
	s.lastPage[cell.Y&(pageRows-1)] |= word
}

// Words yields the nonzero words with their origins, as Add takes them, in unspecified order.
func (s *Sparse) Words() iter.Seq2[image.Point, uint64] {
	return func(yield func(image.Point, uint64) bool) {
		if s == nil {
			return
		}
		for key, p := range s.pages {
			for row, word := range p {
				if word != 0 && !yield(key.origin().Add(image.Pt(0, row)), word) {
					return
				}
			}
		}
	}
}

// Cells yields the active cells in unspecified order.
func (s *Sparse) Cells() iter.Seq[image.Point] { return unpackWords(s.Words()) }

// unpackWords yields the cell of each set bit in words, in ascending x within a word.
func unpackWords(words iter.Seq2[image.Point, uint64]) iter.Seq[image.Point] {
	return func(yield func(image.Point) bool) {
		for origin, word := range words {
			for ; word != 0; word &= word - 1 {
				if !yield(origin.Add(image.Pt(bits.TrailingZeros64(word), 0))) {
					return
				}
			}
		}
	}
}

// Bytes returns an upper bound on the memory of s.
func (s *Sparse) Bytes() int { return emptyBytes + pageBytes*len(s.pages) }

// MaxBytes returns an upper bound on [Sparse.Bytes] for cells within a rectangle of width × height.
func MaxBytes(width, height float64) float64 {
	return emptyBytes + pageBytes*(width/64+2)*(height/pageRows+2)
}
