package bitmap

import (
	"cmp"
	"image"
	"iter"
	"slices"
)

// A Scanner iterates over bitmaps in row-major order, in time that depends on the
// number of pages and not on the area. It reuses its sort buffer, so it supports
// one iteration at a time. The zero value is ready to use.
type Scanner struct{ entries []pageEntry }

type pageEntry struct {
	origin image.Point
	page   *page
}

// Words is like [Sparse.Words], but yields the words of bitmap in ascending y, and within a row in ascending x.
func (s *Scanner) Words(bitmap *Sparse) iter.Seq2[image.Point, uint64] {
	return func(yield func(image.Point, uint64) bool) {
		for remaining := s.sortPages(bitmap); len(remaining) > 0; {
			pageCount := 1 // the number of pages that have the y of remaining[0]
			for pageCount < len(remaining) && remaining[pageCount].origin.Y == remaining[0].origin.Y {
				pageCount++
			}
			for row := range pageRows {
				for _, entry := range remaining[:pageCount] {
					if word := entry.page[row]; word != 0 && !yield(entry.origin.Add(image.Pt(0, row)), word) {
						return
					}
				}
			}
			remaining = remaining[pageCount:]
		}
	}
}

// Cells yields the active cells of bitmap in row-major order.
func (s *Scanner) Cells(bitmap *Sparse) iter.Seq[image.Point] { return unpackWords(s.Words(bitmap)) }

// sortPages returns the pages of bitmap in row-major order. The result is valid until the next call.
func (s *Scanner) sortPages(bitmap *Sparse) []pageEntry {
	if bitmap == nil {
		return nil
	}
	s.entries = slices.Grow(s.entries[:0], len(bitmap.pages))
	for key, p := range bitmap.pages {
		s.entries = append(s.entries, pageEntry{key.origin(), p})
	}
	slices.SortFunc(s.entries, func(a, b pageEntry) int {
		return cmp.Or(cmp.Compare(a.origin.Y, b.origin.Y), cmp.Compare(a.origin.X, b.origin.X))
	})
	return s.entries
}
