package verify

import (
	"slices"
	"testing"
)

func TestSamplesIncludeEverySpecialLayer(t *testing.T) {
	const n, tileZ, tileW = 400, 25, 218
	for seed := range uint64(50) {
		samples := chooseSamples(seed, n, false, tileZ, tileW)
		for description, matches := range map[string]func(layerID) bool{
			"of the first cycle":           func(id layerID) bool { return id.cycle == 1 },
			"of the last cycle":            func(id layerID) bool { return id.cycle == n },
			"at the origin":                func(id layerID) bool { return id.cycle == n && id.w == 0 },
			"on the plane z=0":             func(id layerID) bool { return id.cycle > 1 && id.z == 0 && id.w > 0 },
			"on the plane z=w":             func(id layerID) bool { return id.z == id.w && id.w > 0 },
			"with the largest w":           func(id layerID) bool { return id.cycle > 1 && id.w == id.cycle },
			"before a tile border along z": func(id layerID) bool { return (id.z+id.cycle+1)%tileZ == 0 },
			"after a tile border along z":  func(id layerID) bool { return (id.z+id.cycle)%tileZ == 0 },
			"before a tile border along w": func(id layerID) bool { return (id.w+id.cycle+1)%tileW == 0 },
			"after a tile border along w":  func(id layerID) bool { return (id.w+id.cycle)%tileW == 0 },
		} {
			if !slices.ContainsFunc(samples, matches) {
				t.Errorf("chooseSamples(seed %d) = %v, expected a layer %s", seed, samples, description)
			}
		}
		repeated := chooseSamples(seed, n, false, tileZ, tileW)
		if len(samples) != sampleCount || !slices.Equal(samples, repeated) {
			t.Errorf("chooseSamples(seed %d) = %v, then %v, expected the same %d layers",
				seed, samples, repeated, sampleCount)
		}
	}
}

func TestAppendInnerLayers(t *testing.T) {
	for _, c := range []struct {
		is3D       bool
		layerCount int
		expected   []layerID
	}{
		{false, 64, []layerID{{2, 1, 1}, {2, 0, 0}, {2, 0, 1}, {2, 0, 2}, {2, 1, 2}, {2, 2, 2}}},
		{false, 2, []layerID{{2, 1, 1}, {2, 0, 0}, {2, 0, 1}}},
		{true, 64, []layerID{{2, 1, 1}, {2, 0, 0}, {2, 1, 0}, {2, 2, 0}}},
	} {
		if got := appendInnerLayers([]layerID{{2, 1, 1}}, 2, c.is3D, c.layerCount); !slices.Equal(got, c.expected) {
			t.Errorf("appendInnerLayers(is3D=%v, layerCount=%d) = %v, expected %v",
				c.is3D, c.layerCount, got, c.expected)
		}
	}
}
