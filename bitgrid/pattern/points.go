package pattern

import (
	"cmp"
	"image"
	"iter"
	"maps"
	"math/bits"
	"slices"
)

// FromPoints returns the start whose active cells are points, which may be unordered
// and contain duplicates. Coordinates are preserved if all are in [0, [MaxSide]).
// Otherwise the points are translated so that their bounds begin at (0, 0).
// It returns an error if those bounds are wider or taller than MaxSide.
func FromPoints(points iter.Seq[image.Point]) (*Pattern, error) {
	var set pointSet
	for p := range points {
		if err := set.addPoint(point64{int64(p.X), int64(p.Y)}); err != nil {
			return nil, err
		}
	}
	return set.buildPattern(), nil
}

// A point64 has 64-bit coordinates on every platform, unlike an image.Point.
type point64 struct{ x, y int64 }

// A pointSet constructs a Pattern from active cells in any order.
type pointSet struct {
	words    map[point64]uint64 // the words of 64 cells; a key's x is a word index
	min, max point64            // the inclusive bounds of the cells
}

// addPoint adds p, and returns an error if the bounds then exceed MaxSide.
func (s *pointSet) addPoint(p point64) error {
	if s.words == nil {
		s.words = map[point64]uint64{}
		s.min, s.max = p, p
	}
	s.min = point64{min(s.min.x, p.x), min(s.min.y, p.y)}
	s.max = point64{max(s.max.x, p.x), max(s.max.y, p.y)}
	s.words[point64{p.x >> 6, p.y}] |= 1 << (p.x & 63)
	// The differences are unsigned, because they can overflow int64.
	switch {
	case uint64(s.max.x-s.min.x) >= MaxSide:
		return errTooWide
	case uint64(s.max.y-s.min.y) >= MaxSide:
		return errTooTall
	}
	return nil
}

// memoryBytes returns an upper bound on the memory for the growing map, its sorted keys and the pattern.
func (s *pointSet) memoryBytes() int { return 160 * len(s.words) }

func (s *pointSet) buildPattern() *Pattern {
	var origin point64
	if min(s.min.x, s.min.y) < 0 || max(s.max.x, s.max.y) >= MaxSide {
		origin = s.min
	}
	keys := slices.AppendSeq(make([]point64, 0, len(s.words)), maps.Keys(s.words))
	slices.SortFunc(keys, func(a, b point64) int { return cmp.Or(cmp.Compare(a.y, b.y), cmp.Compare(a.x, b.x)) })
	var b builder
	for _, key := range keys {
		for cells := s.words[key]; cells != 0; cells &= cells - 1 {
			x := int(key.x<<6 + int64(bits.TrailingZeros64(cells)) - origin.x)
			b.addRange(int(key.y-origin.y), x, x+1)
		}
	}
	return b.buildPattern()
}
