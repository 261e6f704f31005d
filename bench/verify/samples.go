package verify

import (
	"math"
	"math/rand/v2"
	"slices"
)

// sampleCount is the number of layers that an audit checks, unless the run has fewer.
const sampleCount = 64

// A layerID identifies one canonical layer of one cycle.
type layerID struct{ cycle, z, w int }

// A storedLayerID is the cycle, z and w of a layerID in a saved state.
type storedLayerID [3]int32

func (id layerID) toStored() storedLayerID {
	return storedLayerID{int32(id.cycle), int32(id.z), int32(id.w)}
}

func (id storedLayerID) toLayerID() layerID { return layerID{int(id[0]), int(id[1]), int(id[2])} }

// newLayerID returns the ID of the canonical layer that equals (z, w) by symmetry. In 3D it ignores w.
func newLayerID(cycle, z, w int, is3D bool) layerID {
	z, w = max(z, -z), max(w, -w)
	if is3D {
		return layerID{cycle, z, 0}
	}
	return layerID{cycle, min(z, w), max(z, w)}
}

// neighborhood returns the layers of the previous cycle that id is computed from. The middle one has id's z and w.
func (id layerID) neighborhood(is3D bool) (inputs []layerID) {
	for dw := -1; dw <= 1; dw++ {
		for dz := -1; dz <= 1; dz++ {
			if dw == 0 || !is3D {
				inputs = append(inputs, newLayerID(id.cycle-1, id.z+dz, id.w+dw, is3D))
			}
		}
	}
	return inputs
}

// A sampler selects distinct layers of the cycles 1..lastCycle.
type sampler struct {
	random    *rand.Rand
	lastCycle int
	is3D      bool
	samples   []layerID
}

// chooseSamples returns up to sampleCount layers of the cycles 1..lastCycle: first
// those for which an engine with tiles of tileZ × tileW layers has special cases, then random ones.
func chooseSamples(seed uint64, lastCycle int, is3D bool, tileZ, tileW int) []layerID {
	if lastCycle == 0 {
		return nil
	}
	s := sampler{random: rand.New(rand.NewPCG(seed, 0)), lastCycle: lastCycle, is3D: is3D}
	s.addEarlyCycles()
	s.addWedgeBorders(lastCycle)
	s.addWedgeBorders(s.drawWeightedCycle())
	for range 3 {
		s.addTileBorders(s.drawWeightedCycle(), tileZ, tileW)
	}
	const maxDrawCount = 100 * sampleCount // a short run has fewer than sampleCount layers
	for draw := 0; len(s.samples) < sampleCount && draw < maxDrawCount; draw++ {
		t := s.drawWeightedCycle()
		z := s.random.IntN(t + 1)
		w := s.random.IntN(t + 1)
		// The active region is approximately circular in z and w, so the corners of a late cycle are empty.
		if is3D || math.Hypot(float64(z), float64(w)) < 0.9*float64(t)+3 {
			s.addLayer(t, z, w)
		}
	}
	return s.samples
}

// appendInnerLayers appends the layerCount layers of cycle that are nearest to the origin, or all if it has fewer.
// It omits duplicates.
func appendInnerLayers(samples []layerID, cycle int, is3D bool, layerCount int) []layerID {
	s := sampler{is3D: is3D, samples: samples}
	for outer := 0; outer <= cycle; outer++ {
		for inner := 0; inner <= outer && (inner == 0 || !is3D); inner++ {
			layerCount--
			if layerCount < 0 {
				return s.samples
			}
			s.addLayer(cycle, outer, inner)
		}
	}
	return s.samples
}

func (s *sampler) addLayer(cycle, z, w int) {
	if id := newLayerID(cycle, z, w, s.is3D); !slices.Contains(s.samples, id) {
		s.samples = append(s.samples, id)
	}
}

// addEarlyCycles adds layers at the origin that have active cells even if a fault kills all cells soon.
func (s *sampler) addEarlyCycles() {
	s.addLayer(1, 1, 0)
	for _, t := range []int{1, 2, 3, 4, 8, 16, 32, 64} {
		s.addLayer(min(t, s.lastCycle), 0, 0)
	}
}

// addWedgeBorders adds layers of cycle t:
// the origin, layers on and next to each symmetry plane, and the outermost layers.
func (s *sampler) addWedgeBorders(t int) {
	inner := s.random.IntN(t*2/3 + 1)
	for _, layer := range [][2]int{
		{0, 0}, {1, 1}, {0, inner}, {1, inner}, {inner, inner}, {inner - 1, inner}, {t, 0}, {t - 1, 1},
	} {
		s.addLayer(t, layer[0], layer[1])
	}
}

// addTileBorders adds the layers of cycle t on both sides of one tile border along z, and of one along w.
func (s *sampler) addTileBorders(t, tileZ, tileW int) {
	borderZ := s.drawTileBorder(t, tileZ, t/2)
	borderW := s.drawTileBorder(t, tileW, t*3/4)
	w := borderZ + s.random.IntN(t/4+1)
	z := s.random.IntN(min(borderW, t/2) + 1)
	for side := range 2 {
		s.addLayer(t, borderZ-side, w)
		s.addLayer(t, z, borderW-side)
	}
}

// drawWeightedCycle draws a cycle t with a probability proportional to its work, which is
// t⁴ in 4D and t³ in 3D. With probability 1/20 it draws from the uniform distribution instead.
func (s *sampler) drawWeightedCycle() int {
	exponent := 5.0 // the exponent of the cumulative distribution
	if s.random.IntN(20) == 0 {
		exponent = 1
	} else if s.is3D {
		exponent = 4
	}
	return 1 + min(s.lastCycle-1, int(float64(s.lastCycle)*math.Pow(s.random.Float64(), 1/exponent)))
}

// drawTileBorder returns a random positive coordinate up to limit at which a tile of tileSize layers
// begins in cycle t. If there is none, it returns the first one above limit, but at most t.
func (s *sampler) drawTileBorder(t, tileSize, limit int) int {
	first := tileSize - t%tileSize
	return min(t, first+tileSize*s.random.IntN(max(0, limit-first)/tileSize+1))
}
