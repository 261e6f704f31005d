package reference

import (
	"bytes"
	"fmt"
	"image"
	"iter"
)

// Dense is a solver that stores one byte for each cell of a box. The box grows
// by one cell on every side in each cycle.
type Dense struct {
	dims   int
	origin [4]int // the minimum x, y, z and w
	size   [4]int
	cells  []byte // the cells of the box, 1 where active; x varies fastest
}

// NewDense returns a solver for dims dimensions, 3 or 4, whose active cells are start.
func NewDense(start []image.Point, dims int) (*Dense, error) {
	if dims != 3 && dims != 4 {
		return nil, fmt.Errorf("the dense reference supports 3 or 4 dimensions, not %d", dims)
	}
	var box image.Rectangle
	for _, p := range start {
		box = box.Union(image.Rect(p.X, p.Y, p.X+1, p.Y+1))
	}
	d := &Dense{
		dims:   dims,
		origin: [4]int{box.Min.X, box.Min.Y},
		size:   [4]int{box.Dx(), box.Dy(), 1, 1},
		cells:  make([]byte, box.Dx()*box.Dy()),
	}
	for _, p := range start {
		d.cells[d.index([4]int{p.X, p.Y})] = 1
	}
	return d, nil
}

// Step runs one cycle.
func (d *Dense) Step() {
	next := &Dense{dims: d.dims, origin: d.origin, size: d.size}
	for axis := range d.dims {
		next.origin[axis]--
		next.size[axis] += 2
	}
	next.cells = make([]byte, next.size[0]*next.size[1]*next.size[2]*next.size[3])

	// Each active cell increments the 27 or 81 cells of its neighborhood, including itself.
	offsets := []int{0}
	stride := 1
	for axis := range d.dims {
		for _, offset := range offsets {
			offsets = append(offsets, offset-stride, offset+stride)
		}
		stride *= next.size[axis]
	}
	for position := range d.activePositions() {
		center := next.index(position)
		for _, offset := range offsets {
			next.cells[center+offset]++
		}
	}
	// For an active cell, 2 or 3 neighbors give a count of 3 or 4, so 4 is treated as 3.
	for position := range d.activePositions() {
		if i := next.index(position); next.cells[i] == 4 {
			next.cells[i] = 3
		}
	}
	for i, count := range next.cells {
		next.cells[i] = 0
		if count == 3 {
			next.cells[i] = 1
		}
	}
	*d = *next
}

// Active reports whether c is active.
func (d *Dense) Active(c Cell) bool {
	var position [4]int
	for axis := range position {
		position[axis] = int(c[axis])
		if position[axis] < d.origin[axis] || position[axis] >= d.origin[axis]+d.size[axis] {
			return false
		}
	}
	return d.cells[d.index(position)] == 1
}

// Population returns the number of active cells.
func (d *Dense) Population() int64 { return int64(bytes.Count(d.cells, []byte{1})) }

// Cells yields the active cells.
func (d *Dense) Cells() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for position := range d.activePositions() {
			if !yield(Cell{int32(position[0]), int32(position[1]), int32(position[2]), int32(position[3])}) {
				return
			}
		}
	}
}

func (d *Dense) index(position [4]int) int {
	i := 0
	for axis := 3; axis >= 0; axis-- {
		i = i*d.size[axis] + position[axis] - d.origin[axis]
	}
	return i
}

// activePositions yields x, y, z and w of each active cell.
func (d *Dense) activePositions() iter.Seq[[4]int] {
	return func(yield func([4]int) bool) {
		for row := range d.size[1] * d.size[2] * d.size[3] {
			y := row % d.size[1]
			z := row / d.size[1] % d.size[2]
			w := row / d.size[1] / d.size[2]
			cells := d.cells[row*d.size[0]:][:d.size[0]]
			for x := 0; ; x++ {
				inactiveCount := bytes.IndexByte(cells[x:], 1)
				if inactiveCount < 0 {
					break
				}
				x += inactiveCount
				if !yield([4]int{d.origin[0] + x, d.origin[1] + y, d.origin[2] + z, d.origin[3] + w}) {
					return
				}
			}
		}
	}
}
