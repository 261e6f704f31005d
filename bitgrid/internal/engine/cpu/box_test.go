package cpu

import (
	"fmt"
	"image"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/enginetest"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
)

// checkBox steps a box with random sizes, and compares it with the reference at every cycle.
func checkBox(t *testing.T, e randomizedEngine, cells []image.Point, dims, cycles int, random *rand.Rand) {
	t.Helper()
	start := fixture.NewPattern(cells)
	spec := newFullSpec(start.Bounds().Dx(), start.Bounds().Dy(), dims == 3, cycles)
	spec.Sizes = enginetest.RandomOverrides(random)
	c := e.newRandomConfig(spec)
	c.isBox = true
	box := fixture.Must(e.newBoxWithConfig(t.Context(), start, &c))
	solver := fixture.Must(reference.NewDense(slices.Collect(start.Cells()), dims))
	defer box.Close()
	for {
		if err := compareBox(box, solver); err != nil {
			t.Fatalf("%s, %+v, cycle %d: %v", e.kernel.Name(), c, box.Cycle(), err)
		}
		if box.AtLastCycle() {
			return
		}
		solver.Step()
		fixture.Must(0, box.Step(t.Context()))
	}
}

func compareBox(box *Box, solver *reference.Dense) error {
	symmetry := box.sweep.config.Domain.Symmetry
	var expectedArea image.Rectangle
	var expectedLayers geometry.Extent
	for cell := range solver.Cells() {
		x, y, z, w := int(cell[0]), int(cell[1]), int(cell[2]), int(cell[3])
		if !box.Active(x, y, z, w) {
			return fmt.Errorf("Active(%v) = false, expected true", cell)
		}
		z, w = symmetry.Canonicalize(z, w)
		expectedArea = expectedArea.Union(image.Rect(x, y, x+1, y+1))
		expectedLayers = expectedLayers.Union(geometry.NewExtent(z+1, w+1))
	}
	if area, layers := box.Bounds(); area != expectedArea || layers != expectedLayers {
		return fmt.Errorf("Bounds() = %v, %v, expected %v, %v", area, layers, expectedArea, expectedLayers)
	}
	var visitedCount int64
	err := box.VisitPatches(func(p engine.Patch) error {
		for z := p.Z0; z < p.ZEnd; z++ {
			for point, word := range p.Words(z) {
				for ; word != 0; word &= word - 1 {
					x := point.X + bits.TrailingZeros64(word)
					cell := reference.Cell{int32(x), int32(point.Y), int32(z), int32(p.W)}
					if !solver.Active(cell) {
						return fmt.Errorf("VisitPatches() has %v, expected it to be inactive", cell)
					}
					visitedCount += int64(symmetry.Multiplicity(z, p.W))
				}
			}
		}
		return nil
	})
	if expected := solver.Population(); err == nil && (box.Population() != expected || visitedCount != expected) {
		return fmt.Errorf("Population() = %d and VisitPatches() has %d cells, expected %d",
			box.Population(), visitedCount, expected)
	}
	return err
}

func TestBoxMatchesReference(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	starts := [][]image.Point{
		fixture.GenerateSoup(random, 8, 8),
		fixture.GenerateSoup(random, 9, 2),
		fixture.GenerateSoup(random, 57, 47),
		nil,
	}
	if !testing.Short() {
		starts = append(starts,
			fixture.GenerateSoup(random, 1, 70),
			fixture.GenerateSoup(random, 130, 7),
			fixture.GenerateSoup(random, 62, 64),
			fixture.NewSquareOutline(70),
		)
		nearCluster := fixture.GenerateSoup(random, 5, 5)
		farCluster := fixture.TransformCells(fixture.GenerateSoup(random, 5, 5), image.Pt(118, 100).Add)
		starts = append(starts, slices.Concat(nearCluster, farCluster))
	}
	for _, cells := range starts {
		for i := range supportedEngines() {
			e := randomizedEngine{&supportedEngines()[i], random.Uint64()}
			checkBox(t, e, cells, 3, fixture.ChooseSize(12, 6), random)
			if len(cells) < 50 {
				checkBox(t, e, cells, 4, fixture.ChooseSize(9, 5), random)
			} else {
				checkBox(t, e, cells, 4, fixture.ChooseSize(5, 3), random)
			}
		}
	}
}
