package geometry

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var symmetries = []Symmetry{{Is3D: true}, {Is3D: false}}

type layer struct{ z, w int }

// listLayers returns every layer of the light cone at cycle t, canonical or not.
func listLayers(s Symmetry, t int) (layers []layer) {
	maxW := t
	if s.Is3D {
		maxW = 0
	}
	for w := -maxW; w <= maxW; w++ {
		for z := -t; z <= t; z++ {
			layers = append(layers, layer{z, w})
		}
	}
	return layers
}

func listCanonicalLayers(s Symmetry, t int) []layer {
	return slices.DeleteFunc(listLayers(s, t), func(l layer) bool { return l.z < 0 || !s.Is3D && l.z > l.w })
}

func TestImagesInvertCanonicalize(t *testing.T) {
	const cycle = 6
	for _, s := range symmetries {
		visitCounts := map[layer]int{}
		for _, canonical := range listCanonicalLayers(s, cycle) {
			imageCount := 0
			for z, w := range s.Images(canonical.z, canonical.w) {
				imageCount++
				visitCounts[layer{z, w}]++
				if gotZ, gotW := s.Canonicalize(z, w); (layer{gotZ, gotW}) != canonical {
					t.Errorf("%+v.Canonicalize(%d, %d) = %d, %d, expected %v", s, z, w, gotZ, gotW, canonical)
				}
			}
			if got := s.Multiplicity(canonical.z, canonical.w); got != imageCount {
				t.Errorf("%+v.Multiplicity(%v) = %d, expected %d", s, canonical, got, imageCount)
			}
		}
		for _, l := range listLayers(s, cycle) {
			if visitCounts[l] != 1 {
				t.Errorf("%+v.Images() yields %v %d times over all canonical layers, expected once",
					s, l, visitCounts[l])
			}
		}
	}
}

func TestClosedFormsEqualSums(t *testing.T) {
	for _, s := range symmetries {
		var layerSum, cellSum int64
		for cycle := range 40 {
			if got := s.CountLayersBeforeCycle(cycle); got != layerSum {
				t.Fatalf("%+v.CountLayersBeforeCycle(%d) = %d, expected %d", s, cycle, got, layerSum)
			}
			layerCount := int64(len(listCanonicalLayers(s, cycle)))
			if got := s.LayerCount(cycle); got != layerCount {
				t.Fatalf("%+v.LayerCount(%d) = %d, expected %d", s, cycle, got, layerCount)
			}
			layerSum += layerCount
			if cycle > 0 {
				cellSum += layerCount * int64((7+2*cycle)*(11+2*cycle))
			}
			d := NewDomain(image.Rect(0, 0, 7, 11), s, cycle)
			if got := d.CellUpdates(); math.Abs(got-float64(cellSum)) > 0.01 {
				t.Fatalf("%+v.CellUpdates() = %v, expected %d", d, got, cellSum)
			}
		}
	}
}

func randomDomain(random *rand.Rand) (Domain, image.Rectangle) {
	size := image.Pt(1+random.IntN(200), 1+random.IntN(200))
	origin := image.Pt(random.IntN(99)-50, random.IntN(99)-50)
	bounds := image.Rectangle{Min: origin, Max: origin.Add(size)}
	return NewDomain(bounds, Symmetry{}, random.IntN(100)), bounds
}

func TestSkewMapsLightConeToOrigin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		d, bounds := randomDomain(random)
		d.SetTransposed(random.IntN(2) == 0)
		cycle := random.IntN(d.Cycles + 1)
		cone := bounds.Inset(-cycle)
		got := image.Rectangle{
			Min: image.Pt(d.Skew(cycle, cone.Min.X, cone.Min.Y)),
			Max: image.Pt(d.Skew(cycle, cone.Max.X, cone.Max.Y)),
		}
		if expected := image.Rect(0, 0, d.Width+2*cycle, d.RowCount(cycle)); got != expected {
			t.Fatalf("%+v.Skew(%d, %v) = %v, expected %v", d, cycle, cone, got, expected)
		}
		if point := image.Pt(d.Unskew(cycle, got.Max.X, got.Max.Y)); point != cone.Max {
			t.Fatalf("%+v.Unskew(%d, %v) = %v, expected %v", d, cycle, got.Max, point, cone.Max)
		}
	}
}

func TestFirstCyclesInvertCounts(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		d, _ := randomDomain(random)
		column := random.IntN(d.FullStrip().End)
		row := random.IntN(d.RowCount(d.Cycles))
		for cycle := range d.Cycles + 1 {
			if got := d.FirstCycleOfColumn(column); (cycle >= got) != (column < d.ColumnCount(cycle)) {
				t.Fatalf("%+v.FirstCycleOfColumn(%d) = %d, expected it to agree with ColumnCount(%d) = %d",
					d, column, got, cycle, d.ColumnCount(cycle))
			}
			if got := d.FirstCycleOfRow(row); (cycle >= got) != (row < d.RowCount(cycle)) {
				t.Fatalf("%+v.FirstCycleOfRow(%d) = %d, expected it to agree with RowCount(%d) = %d",
					d, row, got, cycle, d.RowCount(cycle))
			}
			nextWidth := d.Width + 2*min(cycle+1, d.Cycles)
			if got := d.ColumnCount(cycle); got*ColumnCells < nextWidth {
				t.Fatalf("%+v.ColumnCount(%d) = %d, expected columns for %d cells", d, cycle, got, nextWidth)
			}
		}
	}
}

func TestTilesPartitionEachCycle(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 200 {
		n := random.IntN(25)
		s := symmetries[random.IntN(2)]
		g := Tiling{
			Symmetry:   s,
			TileBricks: 2 + random.IntN(1<<random.IntN(7)),
			TileSlabs:  2 + random.IntN(1<<random.IntN(7)),
		}
		if s.Is3D {
			g.TileSlabs = n + 2
		}
		allBlocks := g.Grid(0, n)
		firstCycle := random.IntN(n + 1)
		var previousOwners map[layer]Block
		var tileCount, pencilCount int
		for cycle := firstCycle; cycle <= n; cycle++ {
			owners := map[layer]Block{}
			grid := g.Grid(cycle, cycle)
			tileCount += grid.Size()
			for i := range allBlocks.Size() {
				block := allBlocks.Block(i)
				if first, last := g.CycleRange(block); cycle < first || cycle > last {
					continue
				}
				if index, ok := grid.Index(block); !ok || grid.Block(index) != block {
					t.Fatalf("%+v.Grid(%d, %d) = %+v, expected it to contain %v", g, cycle, cycle, grid, block)
				}
				tile := g.Tile(block, cycle)
				pencilCount += tile.SlabCount()
				claimLayers(t, s, tile, block, owners)
			}
			checkDependencies(t, g, cycle, owners, previousOwners)
			previousOwners = owners
		}
		if got := g.MaxTileCount(firstCycle, n); got+1e-6 < float64(tileCount) {
			t.Fatalf("%+v.MaxTileCount(%d, %d) = %v, expected at least %d", g, firstCycle, n, got, tileCount)
		}
		if got := g.MaxPencilCount(firstCycle, n); got+1e-6 < float64(pencilCount) {
			t.Fatalf("%+v.MaxPencilCount(%d, %d) = %v, expected at least %d", g, firstCycle, n, got, pencilCount)
		}
	}
}

// claimLayers records block as the owner of the layers of tile. There must be some, and none may have an owner yet.
func claimLayers(t *testing.T, s Symmetry, tile Tile, block Block, owners map[layer]Block) {
	t.Helper()
	initialCount := len(owners)
	layerCount := 0
	for w := tile.W0; w < int(tile.WEnd); w++ {
		for z := tile.Z0; z < s.ClipZ(int(tile.ZEnd), w); z++ {
			owners[layer{z, w}] = block
			layerCount++
		}
	}
	if claimedCount := len(owners) - initialCount; claimedCount != layerCount || layerCount == 0 {
		t.Fatalf("%+v has %d layers, of which %d are in no other tile; expected all", tile, layerCount, claimedCount)
	}
}

// checkDependencies expects owners to have exactly the canonical layers of cycle,
// whose inputs belong to the same block or a predecessor.
func checkDependencies(t *testing.T, g Tiling, cycle int, owners, previousOwners map[layer]Block) {
	t.Helper()
	layers := listCanonicalLayers(g.Symmetry, cycle)
	for _, l := range layers {
		block, covered := owners[l]
		if !covered || len(owners) != len(layers) {
			t.Fatalf("%+v: the tiles of cycle %d have %d layers, expected %d with %v",
				g, cycle, len(owners), len(layers), l)
		}
		for i := range 9 {
			input := layer{l.z + i%3 - 1, l.w + i/3 - 1}
			predecessors := block.Predecessors()
			source, exists := previousOwners[input]
			if exists && source != block && !slices.Contains(predecessors[:], source) {
				t.Fatalf("%+v: %v of cycle %d reads %v in block %v, expected block %v or one of %v",
					g, l, cycle, input, source, block, predecessors)
			}
		}
	}
}
