package bitmap

import "image"

// A Reader gives random access to a bitmap that no longer changes. It caches
// two pages, so reading in ascending y at a fixed x is fastest.
type Reader struct {
	bitmap      *Sparse
	leftKey     pageKey
	left, right *page // the page of leftKey and its successor along x; nil before the first read
}

// Reader returns a Reader of s, for use by one goroutine.
func (s *Sparse) Reader() Reader { return Reader{bitmap: s} }

// Word returns 64 cells: bit i is the cell (origin.X+i, origin.Y).
func (r *Reader) Word(origin image.Point) uint64 {
	if key := newPageKey(origin); r.left == nil || key != r.leftKey {
		rightKey := newPageKey(origin.Add(image.Pt(64, 0)))
		r.leftKey = key
		r.left = r.bitmap.findPage(key)
		r.right = r.bitmap.findPage(rightKey)
	}
	shift := origin.X & 63
	row := origin.Y & (pageRows - 1)
	return r.left[row]>>shift | r.right[row]<<(64-shift)
}

var zeroPage page

// findPage returns the page of key, or the read-only zeroPage if s has none.
func (s *Sparse) findPage(key pageKey) *page {
	if s != nil {
		if p := s.pages[key]; p != nil {
			return p
		}
	}
	return &zeroPage
}
