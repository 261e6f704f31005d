package kernel

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
)

// A fixture allocates each operand at the start or the end of a separate region,
// which has guard pages on both sides on the platforms that support them.
type fixture struct {
	words       []uint64
	regionWords int
	alignToEnd  bool
	padding     int // words between the operand and the guard pages
	random      *rand.Rand
}

// The region of each operand.
const (
	cellRegion = iota
	zeroRegion
	partialSumRegion
	columnHaloRegion
	rowHaloRegion
	regionCount
)

// allocateOperand returns the offset and contents of length random words.
// Each bit is set with probability 2^-sparsity.
func (f *fixture) allocateOperand(region, length, sparsity int) (int, []uint64) {
	offset := (2*region+1)*f.regionWords + f.padding
	if f.alignToEnd {
		offset = (2*region+2)*f.regionWords - f.padding - length
	}
	operand := f.words[offset : offset+length]
	for i := range operand {
		operand[i] = f.random.Uint64()
		for range sparsity - 1 {
			operand[i] &= f.random.Uint64()
		}
	}
	return offset, operand
}

// brickOffset returns the offset of the brick (z, slab) relative to c.First.
func brickOffset(c *TileColumn, z, slab int) (offset int) {
	for i := range slab {
		offset += c.Pitch + i*c.Stride
	}
	return offset + z*c.Stride
}

// computeReferenceWord computes row y of the new brick (z, slab) from old, one cell at a time.
func computeReferenceWord(c *TileColumn, old []uint64, z, slab, y int) (next uint64) {
	var neighborWords []uint64
	for i := range 27 {
		oldY := y + i%3
		oldZ := z + i/3%3
		oldSlab := slab + i/9
		if c.Is3D && oldSlab > 0 {
			break
		}
		if c.OnSymmetryPlane && oldZ == 0 {
			oldZ = 2
		}
		neighborWords = append(neighborWords, 0)
		if oldSlab < c.NonemptySlabs {
			neighborWords[i] = old[brickOffset(c, oldZ, oldSlab)+oldY]
		}
	}
	for x := range WordCells {
		self := int(neighborWords[len(neighborWords)/2] >> (x + 1) & 1)
		neighborCount := -self
		for _, word := range neighborWords {
			neighborCount += bits.OnesCount64(word >> x & 7)
		}
		if neighborCount == 3 || neighborCount == 2 && self == 1 {
			next |= 1 << x
		}
	}
	return next
}

// checkStep allocates the operands of c, calls Step, and compares every output with the reference.
func (f *fixture) checkStep(t *testing.T, k *Kernel, c TileColumn, countCells bool) {
	t.Helper()
	rowHaloOffsets := make([]int, c.SlabCount)
	rowHaloWords := 0
	for slab := range slices.Backward(rowHaloOffsets) {
		rowHaloOffsets[slab] = rowHaloWords
		rowHaloWords += Margin * min(c.RowHaloBricks, c.FirstSlabBricks+slab)
	}
	lastSlab := max(c.SlabCount, min(c.SlabCount+2, c.NonemptySlabs)) - 1
	sparsity := 3 + f.random.IntN(3)
	if c.Is3D {
		lastSlab = 0
		sparsity = 2 + f.random.IntN(2)
	}
	longestPencilBricks := min(c.BrickCount, c.FirstSlabBricks+c.SlabCount-1) + 2
	cellWords := brickOffset(&c, longestPencilBricks, lastSlab)
	var cells, zero, columnHalo, rowHalo []uint64
	c.First, cells = f.allocateOperand(cellRegion, cellWords, sparsity)
	c.ZeroSlab, zero = f.allocateOperand(zeroRegion, (c.BrickCount+2)*c.Stride, 1)
	c.PartialSums, _ = f.allocateOperand(partialSumRegion, c.RowCount*c.BrickCount*PartialSumWords, 1)
	c.ColumnHalo, columnHalo = f.allocateOperand(columnHaloRegion, c.SlabCount*c.RowCount, 1)
	c.RowHalo, rowHalo = f.allocateOperand(rowHaloRegion, rowHaloWords, 1)
	clear(zero)

	old := slices.Clone(cells)
	oldColumnHalo := slices.Clone(columnHalo)
	expectedCells := slices.Clone(cells)
	expectedColumnHalo := make([]uint64, len(columnHalo))
	expectedRowHalo := slices.Clone(rowHalo)
	expectedCount := 0
	gotCount := k.Step(f.words, &c, countCells)
	for slab := range c.SlabCount {
		for z := range min(c.BrickCount, c.FirstSlabBricks+slab) {
			brick := expectedCells[brickOffset(&c, z, slab):][:c.Stride]
			for y := range c.RowCount {
				next := computeReferenceWord(&c, old, z, slab, y)
				brick[Margin+y] = next<<Margin | oldColumnHalo[slab*c.RowCount+y]<<(Margin*z)>>WordCells
				expectedColumnHalo[slab*c.RowCount+y] |= next >> (WordCells - Margin) << (WordCells - Margin*z)
				if countCells {
					expectedCount += bits.OnesCount64(next)
				}
			}
			if c.RowHaloBricks > 0 {
				rows := expectedRowHalo[rowHaloOffsets[slab]+Margin*z:][:Margin]
				copy(brick, rows)
				copy(rows, brick[c.Stride-Margin:])
			}
		}
	}
	cellsMatch := slices.Equal(cells, expectedCells)
	halosMatch := slices.Equal(columnHalo, expectedColumnHalo) && slices.Equal(rowHalo, expectedRowHalo)
	if gotCount != expectedCount || !cellsMatch || !halosMatch {
		t.Fatalf("Step(%+v) = %d, expected %d\n"+
			"cells %x\nexpected %x\n"+
			"column halo %x\nexpected %x\n"+
			"row halo %x\nexpected %x",
			c, gotCount, expectedCount,
			cells, expectedCells,
			columnHalo, expectedColumnHalo,
			rowHalo, expectedRowHalo)
	}
}

// randomizeShape sets the remaining sizes of c at random, with padding that Step must not modify.
func (f *fixture) randomizeShape(c TileColumn) TileColumn {
	randomUpTo := func(limit int) int { return f.random.IntN(limit + 1) }
	c.Stride = Margin + max(c.RowCount, Margin) + randomUpTo(2)
	c.FirstSlabBricks = c.BrickCount
	if !c.Is3D && randomUpTo(2) == 0 {
		c.FirstSlabBricks = 1 + randomUpTo(c.BrickCount)
	}
	c.Pitch = (c.BrickCount + 2 + randomUpTo(1)) * c.Stride
	c.OnSymmetryPlane = randomUpTo(1) == 0
	if randomUpTo(3) > 0 {
		c.RowHaloBricks = min(c.BrickCount+randomUpTo(2), MaxBricks)
	}
	return c
}

func TestStepMatchesReferenceBetweenGuardPages(t *testing.T) {
	// The loops have a period of two bricks and of one vector of rows, so these
	// lengths cover every path through them, with more than one iteration.
	lengths := []int{1, 2, 3, 4, 5, 6, 7, MaxBricks - 1, MaxBricks}
	maxVectorCount := 3
	maxSlabCount := 7
	if testing.Short() || os.Getenv("CUBES_EXHAUSTIVE") == "" {
		lengths = []int{1, 2, 3, 4, MaxBricks}
		maxVectorCount = 2
		maxSlabCount = 4
	}
	words, regionWords := allocateGuardedRegions(t, regionCount)
	for _, k := range Supported() {
		t.Run(k.Name(), func(t *testing.T) {
			f := &fixture{words: words, regionWords: regionWords, random: rand.New(rand.NewPCG(1, 2))}
			// These shapes cover each pass with and without an empty slab.
			shapes := []TileColumn{{Is3D: true, SlabCount: 1}, {Is3D: true, SlabCount: 1, NonemptySlabs: 1}}
			for slabCount := 1; slabCount <= maxSlabCount; slabCount++ {
				for nonemptyCount := range slabCount + 4 {
					shapes = append(shapes, TileColumn{SlabCount: slabCount, NonemptySlabs: nonemptyCount})
				}
			}
			for _, c := range shapes {
				for _, c.BrickCount = range lengths {
					for i := range 4 {
						c.RowCount = k.Lanes() * (1 + f.random.IntN(maxVectorCount))
						f.alignToEnd = i%2 == 0
						f.padding = f.random.IntN(2) * f.random.IntN(k.Lanes())
						countCells := i/2 == 0
						f.checkStep(t, &k, f.randomizeShape(c), countCells)
					}
				}
			}
		})
	}
}

// expectPanic fails the test unless call panics with a message that contains expected.
func expectPanic(t *testing.T, callName, expected string, call func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if value := recover(); value == nil || !strings.Contains(fmt.Sprint(value), expected) {
			t.Errorf("%s panicked with %v, expected a message that contains %q", callName, value, expected)
		}
	}()
	call()
}

// hugePitchCause is the field that the panic names if Pitch is math.MaxInt. With
// a 32-bit int that is below maxPitch, so the check of the region at First fails instead.
var hugePitchCause = map[int]string{32: "First = ", 64: "Pitch = "}[bits.UintSize]

func TestStepPanicsOnInvalidColumn(t *testing.T) {
	// Each operand of this tile column ends at the last word.
	const wordCount = 1000
	valid := TileColumn{
		Stride:          10,
		RowCount:        8,
		SlabCount:       3,
		BrickCount:      3,
		FirstSlabBricks: 1,
		First:           wordCount - 310,
		Pitch:           50,
		NonemptySlabs:   5,
		ZeroSlab:        wordCount - 50,
		PartialSums:     wordCount - 168,
		ColumnHalo:      wordCount - 24,
		RowHalo:         wordCount - 12,
		RowHaloBricks:   3,
	}
	words := make([]uint64, wordCount, 2*wordCount)
	for _, k := range Supported() {
		mutations := map[string]func(*TileColumn){
			"Stride = 3, expected 4 to":         func(c *TileColumn) { c.Stride = 3 },
			"RowCount = 0,":                     func(c *TileColumn) { c.RowCount = 0 },
			"RowCount = 16, expected 1 to 8":    func(c *TileColumn) { c.RowCount = 16 },
			"SlabCount = 0,":                    func(c *TileColumn) { c.SlabCount = 0 },
			"SlabCount in 3D = 3,":              func(c *TileColumn) { c.Is3D = true },
			"BrickCount = 0,":                   func(c *TileColumn) { c.BrickCount = 0 },
			"BrickCount = 33, expected 1 to 32": func(c *TileColumn) { c.BrickCount = MaxBricks + 1 },
			"RowHaloBricks = 2, expected 3 to":  func(c *TileColumn) { c.RowHaloBricks = 2 },
			"FirstSlabBricks = ":                func(c *TileColumn) { c.FirstSlabBricks = math.MaxInt },
			hugePitchCause:                      func(c *TileColumn) { c.Pitch = math.MaxInt },
			"Pitch = -1,":                       func(c *TileColumn) { c.Pitch = -1 },
			"First = -1 ":                       func(c *TileColumn) { c.First = -1 },
			"310 words at First = 691 ":         func(c *TileColumn) { c.First++ },
			"50 words at ZeroSlab = 951 ":       func(c *TileColumn) { c.ZeroSlab++ },
			"168 words at PartialSums = 833 ":   func(c *TileColumn) { c.PartialSums++ },
			"24 words at ColumnHalo = 977 ":     func(c *TileColumn) { c.ColumnHalo++ },
			"12 words at RowHalo = 989 ":        func(c *TileColumn) { c.RowHalo++ },
		}
		if k.Lanes() > 1 {
			mutations["RowCount = 7 is not a multiple"] = func(c *TileColumn) { c.RowCount = 7 }
		}
		k.Step(words, &valid, false)
		for expected, mutate := range mutations {
			c := valid
			mutate(&c)
			expectPanic(t, k.Name()+": Step", expected, func() { k.Step(words, &c, false) })
		}
	}
}
