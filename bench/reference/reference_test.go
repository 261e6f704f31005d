package reference

import (
	"bytes"
	"image"
	"testing"
)

func exampleCells() []image.Point { return []image.Point{{1, 0}, {2, 1}, {0, 2}, {1, 2}, {2, 2}} }

func TestSparseCountsExample(t *testing.T) {
	for dims, expected := range map[int]int64{2: 5, 3: 112, 4: 848, 5: 5760} {
		if dims > 4 && testing.Short() {
			continue
		}
		s, err := NewSparse(exampleCells(), dims)
		if err != nil {
			t.Fatal(err)
		}
		for range 6 {
			s.Step()
		}
		if got := s.Population(); got != expected {
			t.Errorf("%dD: Population() = %d at cycle 6, expected %d", dims, got, expected)
		}
	}
}

func TestDenseMatchesSparse(t *testing.T) {
	start := append(exampleCells(), image.Pt(5, 1), image.Pt(4, -1))
	for dims := 3; dims <= 4; dims++ {
		sparse, _ := NewSparse(start, dims)
		dense, _ := NewDense(start, dims)
		for cycle := range 7 {
			var yieldedCount int64
			for c := range dense.Cells() {
				yieldedCount++
				if !sparse.Active(c) || !dense.Active(c) {
					t.Fatalf("%dD, cycle %d: Active(%v) = %v in Sparse and %v in Dense, expected true in both",
						dims, cycle, c, sparse.Active(c), dense.Active(c))
				}
			}
			if expected := sparse.Population(); yieldedCount != expected || dense.Population() != expected {
				t.Fatalf("%dD, cycle %d: Cells() yielded %d cells and Population() = %d, expected %d",
					dims, cycle, yieldedCount, dense.Population(), expected)
			}
			sparse.Step()
			dense.Step()
		}
	}
}

func TestConstructorsRejectUnsupportedDims(t *testing.T) {
	for _, dims := range []int{1, 7} {
		if _, err := NewSparse(nil, dims); err == nil {
			t.Errorf("NewSparse(dims=%d) succeeded, expected an error", dims)
		}
	}
	if _, err := NewDense(nil, 5); err == nil {
		t.Error("NewDense(dims=5) succeeded, expected an error")
	}
}

func TestNextLayerMatchesDense(t *testing.T) {
	const side = 16
	const minCoordinate = -6
	for dims := 3; dims <= 4; dims++ {
		dense, _ := NewDense(exampleCells(), dims)
		dense.Step()
		dense.Step()
		extractLayer := func(z, w int32) (cells []byte) {
			for i := range int32(side * side) {
				cells = append(cells, 0)
				if dense.Active(Cell{minCoordinate + i%side, minCoordinate + i/side, z, w}) {
					cells[i] = 1
				}
			}
			return cells
		}
		var neighborhood [][]byte
		for i := range map[int]int32{3: 3, 4: 9}[dims] {
			neighborhood = append(neighborhood, extractLayer(i%3, int32(dims-3)*(i/3+1)))
		}
		next := make([]byte, side*side)
		NextLayer(next, neighborhood, side)
		dense.Step()
		expected := extractLayer(1, int32(dims-3)*2)
		if !bytes.Equal(next, expected) || !bytes.Contains(expected, []byte{1}) {
			t.Errorf("%dD: NextLayer wrote %v, expected the nonempty layer %v", dims, next, expected)
		}
	}
}
