package bitgrid

import (
	"image"
	"iter"
	"math/bits"
	"sync"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// A Patch is a small rectangle of some canonical layers: those with 0 ≤ z, and z ≤ w in 4D. Each
// also represents the layers that equal it by symmetry. A patch is valid only during the call that receives it.
type Patch struct {
	Cycle int
	Z     Span
	W     int

	source          engine.Patch
	symmetry        geometry.Symmetry
	requestedLayers Layers

	maskedRows []uint64 // a buffer for the results of Rows, or nil if the halo bits of source are zero
}

// maskedRowsPool holds buffers for Patch.maskedRows.
var maskedRowsPool = sync.Pool{New: func() any { return new([]uint64) }}

func newPatch(source engine.Patch, symmetry geometry.Symmetry, requestedLayers Layers) Patch {
	return Patch{
		Cycle:           source.Cycle,
		Z:               Span{source.Z0, source.ZEnd - 1},
		W:               source.W,
		source:          source,
		symmetry:        symmetry,
		requestedLayers: requestedLayers,
	}
}

// Images yields the z and w of each layer that the tap requested and that the canonical layer z represents.
// There may be none.
func (p *Patch) Images(z int) iter.Seq2[int, int] {
	return func(yield func(z, w int) bool) {
		for z, w := range p.symmetry.Images(z, p.W) {
			if p.requestedLayers.Z.Contains(z) && p.requestedLayers.W.Contains(w) && !yield(z, w) {
				return
			}
		}
	}
}

// Words yields the active cells of the canonical layer z. Bit i of a word is the cell at (point.X+i, point.Y).
func (p *Patch) Words(z int) iter.Seq2[image.Point, uint64] { return p.source.Words(z) }

// Rows returns the same cells as one word for each row, in the engine's orientation. Each set
// bit is one active cell. The [kernel.Margin] lowest bits are zero. The words must not be modified.
func (p *Patch) Rows(z int) []uint64 {
	rows := p.source.Rows(z)
	if p.maskedRows == nil {
		return rows
	}
	masked := p.maskedRows[(z-p.source.Z0)*len(rows):][:len(rows)]
	for i, word := range rows {
		masked[i] = word &^ (1<<kernel.Margin - 1)
	}
	return masked
}

// Packed returns the rows of all layers without copying them: row r of layer z is words[(z-p.Z.Min)*stride+r], for
// r < rowCount. Unlike in [Patch.Rows], the [kernel.Margin] lowest bits may be set, and are not cells of this patch.
func (p *Patch) Packed() (words []uint64, stride, rowCount int) {
	return p.source.Data, p.source.Stride, p.source.RowCount
}

// Locate returns the x and y of the given bit of Rows(z)[row], which are the same for every z.
// One of row and bit increases with x and the other with y; which one depends on the start.
func (p *Patch) Locate(row, bit int) image.Point {
	if p.source.Transposed {
		return p.source.Origin.Add(image.Pt(row, bit-kernel.Margin))
	}
	return p.source.Origin.Add(image.Pt(bit-kernel.Margin, row))
}

// visitCells calls visit with the cycle and each active cell of the requested layers, until it fails.
func (p *Patch) visitCells(visit func(cycle int, c Cell) error) error {
	const maxImageCount = 8
	var buffer [maxImageCount]Cell
	for canonicalZ := p.Z.Min; canonicalZ <= p.Z.Max; canonicalZ++ {
		images := buffer[:0]
		for z, w := range p.Images(canonicalZ) {
			images = append(images, Cell{Z: z, W: w})
		}
		if len(images) == 0 {
			continue
		}
		// Finding the next set bit is mispredicted at the end of each row, so it is done once for all images.
		for row, word := range p.source.Rows(canonicalZ) {
			for word &^= 1<<kernel.Margin - 1; word != 0; word &= word - 1 {
				point := p.Locate(row, bits.TrailingZeros64(word))
				for _, layer := range images {
					if err := visit(p.Cycle, Cell{X: point.X, Y: point.Y, Z: layer.Z, W: layer.W}); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}
