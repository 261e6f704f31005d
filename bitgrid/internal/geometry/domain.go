// Package geometry defines the coordinates of a run: the time skewing along x
// and y, the canonical layers that symmetry leaves along z and w, and their
// tiling. It is arithmetic on coordinates only, and accesses no cells.
package geometry

import (
	"image"
)

// These constants are part of the stored format, and of the patches that taps receive.
const (
	// HaloWidth is the number of preceding values of skewed x, and of preceding rows, that a new cell depends on.
	HaloWidth = 2
	// ColumnCells is the width of a column: a word has that many cells after its halo.
	ColumnCells = 64 - HaloWidth
)

// A Domain is the light cone of a start, in time-skewed coordinates: skewed x and row.
//
// At cycle t, the cell at (x, y) relative to Origin has skewed x = x+t and row = y+t.
// The light cone therefore begins at 0 on both axes in every cycle, and a new cell
// depends only on old cells at equal or lower coordinates. So a band of rows, or a
// strip of columns, can go through all cycles before the next begins.
// A column is ColumnCells values of skewed x.
type Domain struct {
	Symmetry      Symmetry
	Cycles        int
	Origin        image.Point // the minimum x and y of the start's active cells
	Width, Height int         // the size of the active cells' bounds, along skewed x and in rows
	Transposed    bool        // skewed x runs along the start's y, and rows along its x
}

// NewDomain returns the domain of a start whose active cells have bounds.
func NewDomain(bounds image.Rectangle, symmetry Symmetry, cycleCount int) Domain {
	d := Domain{
		Symmetry: symmetry,
		Cycles:   cycleCount,
		Origin:   bounds.Min,
		Width:    max(bounds.Dx(), 1),
		Height:   max(bounds.Dy(), 1),
	}
	// Memory depends only on Width, but a transposed start is slower to load.
	d.SetTransposed(d.Width > d.Height+d.Height/4)
	return d
}

// SetTransposed sets d.Transposed, and swaps Width and Height if it changes.
func (d *Domain) SetTransposed(transposed bool) {
	if transposed != d.Transposed {
		d.Width, d.Height = d.Height, d.Width
		d.Transposed = transposed
	}
}

// RowCount returns the number of rows in the light cone at cycle t.
func (d *Domain) RowCount(t int) int { return d.Height + 2*t }

// ColumnCount returns the number of columns that exist at cycle t. A column exists one
// cycle before the light cone reaches its cells, so that it can receive its column halo.
func (d *Domain) ColumnCount(t int) int {
	return CeilDiv(d.Width+2*min(t+1, d.Cycles), ColumnCells)
}

// FirstCycleOfColumn returns the first cycle in which column exists.
func (d *Domain) FirstCycleOfColumn(column int) int {
	return max(0, (column*ColumnCells-d.Width)>>1)
}

// FirstCycleOfRow returns the first cycle whose light cone contains row.
func (d *Domain) FirstCycleOfRow(row int) int { return max(0, (row-d.Height+2)>>1) }

// CountCyclesBeforeColumn returns the number of cycles in which column does not exist.
// The counts of those cycles are final once the earlier columns have been computed.
func (d *Domain) CountCyclesBeforeColumn(column int) int {
	if column >= d.ColumnCount(d.Cycles) {
		return d.Cycles + 1
	}
	return d.FirstCycleOfColumn(column)
}

// CountCyclesBeforeRow is CountCyclesBeforeColumn for a row.
func (d *Domain) CountCyclesBeforeRow(row int) int { return min(d.FirstCycleOfRow(row), d.Cycles+1) }

// ComputeArea returns the x and y of columns at cycle, which may be past d.Cycles if the last cycle is steady.
// It is practically unbounded on each side that has no other column.
func (d *Domain) ComputeArea(columns Strip, cycle int) image.Rectangle {
	const unbounded = 1 << 28
	minX, endX := -unbounded, unbounded
	if columns.First > 0 {
		minX = columns.First * ColumnCells
	}
	if columns.End < d.FullStrip().End {
		endX = columns.End * ColumnCells
	}
	cycle = min(cycle, d.Cycles)
	return image.Rectangle{
		Min: image.Pt(d.Unskew(cycle, minX, -unbounded)),
		Max: image.Pt(d.Unskew(cycle, endX, unbounded)),
	}
}

// CountBands returns the number of bands of bandRows rows that cover the last cycle.
func (d *Domain) CountBands(bandRows int) int { return CeilDiv(d.RowCount(d.Cycles), bandRows) }

// CountRowsInBand returns the number of the bandRows rows of band that are inside the light cone at cycle t.
func (d *Domain) CountRowsInBand(bandRows, band, t int) int {
	return min(max(d.RowCount(t)-band*bandRows, 0), bandRows)
}

// FindFirstCycleOfBand returns the first cycle that has column, and a row of band or of its row halo.
func (d *Domain) FindFirstCycleOfBand(bandRows, band, column int) int {
	return max(d.FirstCycleOfRow(band*bandRows-HaloWidth), d.FirstCycleOfColumn(column))
}

// Unskew converts skewedX and row at cycle t to the start's coordinates.
func (d *Domain) Unskew(t, skewedX, row int) (x, y int) {
	if d.Transposed {
		skewedX, row = row, skewedX
	}
	return d.Origin.X + skewedX - t, d.Origin.Y + row - t
}

// Skew is the inverse of Unskew.
func (d *Domain) Skew(t, x, y int) (skewedX, row int) {
	skewedX, row = x-d.Origin.X+t, y-d.Origin.Y+t
	if d.Transposed {
		return row, skewedX
	}
	return skewedX, row
}

// CellUpdates returns the number of cells in the canonical layers of the light cone,
// summed over the cycles 1..d.Cycles.
func (d *Domain) CellUpdates() float64 {
	// Each layer has (width+2t)(height+2t) cells.
	width, height := float64(d.Width), float64(d.Height)
	return d.SumOverLayers(Quadratic{width * height, 2 * (width + height), 4})
}

// SumOverLayers returns the sum of area(t) over all canonical layers of the cycles t = 1..d.Cycles, in constant time.
func (d *Domain) SumOverLayers(area Quadratic) float64 {
	layerCount := Quadratic{1, 1.5, 0.5} // (t+1)(t+2)/2
	if d.Symmetry.Is3D {
		layerCount = Quadratic{1, 1, 0}
	}
	return sumProducts(area, layerCount, d.Cycles)
}

// A Quadratic is the coefficients of a polynomial in t.
type Quadratic struct{ Constant, Linear, Square float64 }

// sumProducts returns the sum of p(t)·q(t) over t = 1..last.
func sumProducts(p, q Quadratic, last int) float64 {
	// sk is the sum of the k-th powers of 1..last.
	n := float64(last)
	s1 := n * (n + 1) / 2
	s2 := s1 * (2*n + 1) / 3
	s3 := s1 * s1
	s4 := s2 * (3*n*n + 3*n - 1) / 5
	dotQ := func(a, b, c float64) float64 { return q.Constant*a + q.Linear*b + q.Square*c }
	return p.Constant*dotQ(n, s1, s2) + p.Linear*dotQ(s1, s2, s3) + p.Square*dotQ(s2, s3, s4)
}

// A Strip is the columns First ≤ column < End.
type Strip struct{ First, End int }

// ColumnCount returns the number of columns in s.
func (s Strip) ColumnCount() int { return s.End - s.First }

// FullStrip returns the strip of all columns.
func (d *Domain) FullStrip() Strip { return Strip{0, d.ColumnCount(d.Cycles)} }

// CeilDiv returns a/b rounded up, for a ≥ 0 and b > 0.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// RoundUp returns the smallest multiple of b that is at least a.
func RoundUp(a, b int) int { return CeilDiv(a, b) * b }
