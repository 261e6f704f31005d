package verify

import (
	"encoding/binary"
	"fmt"
	"image"
	"io"
	"sync"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// A sampleSet collects some sample layers, and the layers of the previous cycle that they are computed from.
// It is a bitgrid.StatefulObserver whose memory its owner accounts for.
type sampleSet struct {
	start   *pattern.Pattern
	is3D    bool
	samples []layerID
	layers  map[layerID]*sampledLayer
}

// A sampledLayer is the active cells of one canonical layer at one cycle.
type sampledLayer struct {
	mutex sync.Mutex
	cells bitmap.Sparse
}

func newSampleSet(start *pattern.Pattern, is3D bool, samples []layerID) *sampleSet {
	s := &sampleSet{start: start, is3D: is3D, samples: samples, layers: map[layerID]*sampledLayer{}}
	for _, sample := range samples {
		for _, id := range append(sample.neighborhood(is3D), sample) {
			s.layers[id] = new(sampledLayer)
		}
	}
	// Cycle 0 comes from the start and not from the engine, so the samples of cycle 1 also check how that is loaded.
	if layer := s.layers[layerID{}]; layer != nil {
		for point, word := range start.Words() {
			layer.cells.Add(point, word)
		}
	}
	return s
}

// computedLayers yields the layers whose cells come from the engine.
func (s *sampleSet) computedLayers(yield func(layerID, *sampledLayer) bool) {
	for id, layer := range s.layers {
		if id.cycle > 0 && !yield(id, layer) {
			return
		}
	}
}

func (*sampleSet) Bytes(int) uint64 { return 0 }

func (s *sampleSet) Taps(bitgrid.Sweep) (taps []bitgrid.Tap, _ error) {
	for id, layer := range s.computedLayers {
		taps = append(taps, bitgrid.Tap{
			Cycles:  bitgrid.Only(id.cycle),
			Layers:  bitgrid.Layers{Z: bitgrid.Only(id.z), W: bitgrid.Only(id.w)},
			Receive: layer.addPatch,
		})
	}
	return taps, nil
}

func (l *sampledLayer) addPatch(patch bitgrid.Patch) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for z := patch.Z.Min; z <= patch.Z.Max; z++ {
		for range patch.Images(z) { // once if z is the tap's layer, and otherwise never
			for point, word := range patch.Words(z) {
				l.cells.Add(point, word)
			}
		}
	}
	return nil
}

// trimToCut discards all cells except those that the round after round reads: the last two before the cut.
func (s *sampleSet) trimToCut(round bitgrid.Round) {
	for id, layer := range s.computedLayers {
		// The cut is at the end of x or of y, and the other end is far away.
		firstKept := round.Covers(id.cycle).Max.Sub(image.Pt(kernel.Margin, kernel.Margin))
		var kept bitmap.Sparse
		for point, word := range layer.cells.Words() {
			if point.Y < firstKept.Y {
				word &= ^uint64(0) << min(max(firstKept.X-point.X, 0), 64)
			}
			kept.Add(point, word)
		}
		layer.cells = kept
	}
}

func (*sampleSet) DescribeState() (name, request string) { return "audit", "the samples of an audit" }
func (*sampleSet) Settings() string                      { return "" }

func (s *sampleSet) ResetState() {
	for _, layer := range s.computedLayers {
		layer.cells = bitmap.Sparse{}
	}
}

// WriteState writes the cycle, z and w of each layer as int32, followed by its cells.
func (s *sampleSet) WriteState(w io.Writer) error {
	for id, layer := range s.computedLayers {
		if err := binary.Write(w, binary.LittleEndian, id.toStored()); err != nil {
			return err
		}
		if err := layer.cells.Encode(w, s.start.Bounds().Min); err != nil {
			return err
		}
	}
	return nil
}

func (s *sampleSet) MergeState(r io.Reader) error {
	for {
		var stored storedLayerID
		if err := binary.Read(r, binary.LittleEndian, &stored); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		layer := s.layers[stored.toLayerID()]
		if layer == nil {
			return fmt.Errorf("the audit's state has the layer %v, which no sample needs", stored)
		}
		if err := layer.cells.Merge(r, s.start.Bounds().Min); err != nil {
			return err
		}
	}
}
