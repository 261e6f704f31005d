package geometry

import (
	"iter"
)

// A Symmetry determines the canonical layers, which are the only ones stored. A start is invariant
// under z → -z, w → -w and z ↔ w, and the rule preserves that, so every layer equals one
// with 0 ≤ z ≤ w. In 3D the canonical layers are those with z ≥ 0, in the single slab w = 0.
type Symmetry struct{ Is3D bool }

// SlabCount returns the number of canonical values of w at cycle t.
func (s Symmetry) SlabCount(t int) int {
	if s.Is3D {
		return 1
	}
	return t + 1
}

// CountLayersBelow returns the number of canonical layers of cycle t in the slabs below w.
func (s Symmetry) CountLayersBelow(t, w int) int64 {
	if s.Is3D {
		return int64(w) * int64(t+1)
	}
	return int64(w) * int64(w+1) / 2
}

// LayerCount returns the number of canonical layers at cycle t.
func (s Symmetry) LayerCount(t int) int64 { return s.CountLayersBelow(t, s.SlabCount(t)) }

// CountLayersBeforeCycle returns the sum of LayerCount over the cycles before t.
func (s Symmetry) CountLayersBeforeCycle(t int) int64 {
	triangular := int64(t) * int64(t+1) / 2
	if s.Is3D {
		return triangular
	}
	return triangular * int64(t+2) / 3
}

// ClipZ returns zEnd, limited to the canonical layers of slab w.
func (s Symmetry) ClipZ(zEnd, w int) int {
	if s.Is3D {
		return zEnd
	}
	return min(zEnd, w+1)
}

// Canonicalize returns the canonical layer that equals (z, w).
func (s Symmetry) Canonicalize(z, w int) (int, int) {
	z, w = max(z, -z), max(w, -w)
	if s.Is3D {
		return z, w
	}
	return min(z, w), max(z, w)
}

// Multiplicity returns the number of layers whose canonical layer is (z, w), for z, w ≥ 0.
func (s Symmetry) Multiplicity(z, w int) int {
	switch {
	case z == 0 && w == 0:
		return 1
	case s.Is3D:
		return 2
	case z > w:
		return 0
	case z == 0 || z == w:
		return 4
	}
	return 8
}

// InteriorMultiplicity returns the multiplicity of a layer that is on no symmetry plane.
func (s Symmetry) InteriorMultiplicity() int { return s.Multiplicity(1, 2) }

// Images yields the z and w of each layer whose canonical layer is (z, w).
func (s Symmetry) Images(z, w int) iter.Seq2[int, int] {
	return func(yield func(z, w int) bool) {
		yieldReflections := func(z, w int) bool {
			return yield(z, w) && (z == 0 || yield(-z, w)) && (w == 0 || yield(z, -w) && (z == 0 || yield(-z, -w)))
		}
		if yieldReflections(z, w) && !s.Is3D && z != w {
			yieldReflections(w, z)
		}
	}
}
