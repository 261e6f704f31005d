package bitmap

import (
	"cmp"
	"image"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

const testWidth, testHeight = 300, 70

func generatePoint(random *rand.Rand) image.Point {
	return image.Pt(random.IntN(testWidth)-testWidth/2, random.IntN(testHeight)-testHeight/2)
}

// generateBitmap returns a bitmap of wordCount random words, and the set of its cells.
func generateBitmap(random *rand.Rand, wordCount int) (*Sparse, map[image.Point]bool) {
	bitmap := new(Sparse)
	cells := map[image.Point]bool{}
	for range wordCount {
		origin := generatePoint(random)
		word := random.Uint64() & random.Uint64()
		bitmap.Add(origin, word)
		for i := range 64 {
			if word>>i&1 != 0 {
				cells[origin.Add(image.Pt(i, 0))] = true
			}
		}
	}
	return bitmap, cells
}

func compareRowMajor(a, b image.Point) int { return cmp.Or(a.Y-b.Y, a.X-b.X) }

func TestIteratorsYieldAddedCells(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var scanner Scanner
	for _, wordCount := range []int{200, 0, 3} {
		bitmap, cells := generateBitmap(random, wordCount)
		expected := slices.SortedFunc(maps.Keys(cells), compareRowMajor)
		if got := slices.SortedFunc(bitmap.Cells(), compareRowMajor); !slices.Equal(got, expected) {
			t.Errorf("Sparse.Cells() of %d words, sorted = %v, expected %v", wordCount, got, expected)
		}
		if got := slices.Collect(scanner.Cells(bitmap)); !slices.Equal(got, expected) {
			t.Errorf("Scanner.Cells() of %d words = %v, expected %v", wordCount, got, expected)
		}
	}
	if got := slices.Collect(scanner.Cells(nil)); got != nil {
		t.Errorf("Scanner.Cells(nil) = %v, expected no cells", got)
	}
}

func TestReaderReturnsUnalignedWords(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	bitmap, cells := generateBitmap(random, 200)
	reader := bitmap.Reader()
	for range 1000 {
		origin := generatePoint(random)
		bit := random.IntN(64)
		got := reader.Word(origin)>>bit&1 != 0
		if expected := cells[origin.Add(image.Pt(bit, 0))]; got != expected {
			t.Fatalf("bit %d of Word(%v) = %v, expected %v", bit, origin, got, expected)
		}
	}
}

func TestBytesIsWithinMaxBytes(t *testing.T) {
	bitmap, _ := generateBitmap(rand.New(rand.NewPCG(5, 6)), 200)
	limit := MaxBytes(testWidth+64, testHeight)
	if got := bitmap.Bytes(); float64(got) > limit {
		t.Errorf("Bytes() = %d, expected at most MaxBytes = %.0f", got, limit)
	}
}
