package bitgrid

import (
	"fmt"
	"math"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

// A Cell is the coordinates of a cell. X and Y are the start's column and row, and
// the start lies at Z = 0, W = 0. In 3D, W is 0.
type Cell struct{ X, Y, Z, W int }

// A Span is the coordinates from Min to Max, inclusive.
type Span struct{ Min, Max int }

// Only returns the span of one coordinate.
func Only(v int) Span { return Span{v, v} }

// All returns the span of every coordinate.
func All() Span { return Span{math.MinInt, math.MaxInt} }

// Contains reports whether v lies in s.
func (s Span) Contains(v int) bool { return s.Min <= v && v <= s.Max }

// Union returns the smallest span that contains s and t.
func (s Span) Union(t Span) Span { return Span{min(s.Min, t.Min), max(s.Max, t.Max)} }

// Describe returns a text such as "z=5", "z=-2..3" or "all z", if axis is "z".
func (s Span) Describe(axis string) string {
	switch s {
	case All():
		return "all " + axis
	case Only(s.Min):
		return fmt.Sprintf("%s=%d", axis, s.Min)
	}
	return fmt.Sprintf("%s=%d..%d", axis, s.Min, s.Max)
}

// absoluteRange returns the span of |v| over s, clamped to the largest coordinate that a run can reach.
func (s Span) absoluteRange() Span {
	const limit = engine.MaxPlannableCycles
	low, high := max(-limit, min(s.Min, limit)), max(-limit, min(s.Max, limit))
	return Span{max(0, low, -high), max(high, -low)}
}

// Bounds is a box of cells.
type Bounds struct{ X, Y, Z, W Span }

// Bounds returns the box that contains only c.
func (c Cell) Bounds() Bounds { return Bounds{Only(c.X), Only(c.Y), Only(c.Z), Only(c.W)} }

// Union returns the smallest box that contains b and c.
func (b Bounds) Union(c Bounds) Bounds {
	return Bounds{b.X.Union(c.X), b.Y.Union(c.Y), b.Z.Union(c.Z), b.W.Union(c.W)}
}

// Layers selects the (z, w) layers within both spans. The zero value is the
// layer of the start.
type Layers struct{ Z, W Span }

// AllLayers returns the selection of every layer.
func AllLayers() Layers { return Layers{Z: All(), W: All()} }

// Describe returns a text such as "z=-2..3, w=5" or "all z, all w". It omits w if dims is 3.
func (l Layers) Describe(dims int) string {
	if dims == 3 {
		return l.Z.Describe("z")
	}
	return l.Z.Describe("z") + ", " + l.W.Describe("w")
}

// toCanonicalTile returns a tile that contains the canonical layer of each layer in l.
func (l Layers) toCanonicalTile(symmetry geometry.Symmetry) geometry.Tile {
	z := l.Z.absoluteRange()
	w := l.W.absoluteRange()
	if !symmetry.Is3D {
		lower := Span{min(z.Min, w.Min), min(z.Max, w.Max)}
		upper := Span{max(z.Min, w.Min), max(z.Max, w.Max)}
		z, w = lower, upper
	}
	return geometry.Tile{Z0: z.Min, W0: w.Min, Extent: geometry.NewExtent(z.Max+1, w.Max+1)}
}
