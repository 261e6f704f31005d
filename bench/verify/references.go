package verify

import (
	"image"
	"iter"
	"math"

	"conwaycubes/bench/reference"
)

// A Solver is an independent implementation of the rule, with which [Run] compares the engine.
type Solver interface {
	Step()
	Population() int64
	Active(reference.Cell) bool
	Cells() iter.Seq[reference.Cell]
}

// A Reference is a solver's constructor and memory bounds.
type Reference struct {
	Name string
	New  func(start []image.Point, dims int) (Solver, error)

	// Bytes returns an upper bound on the solver's memory during n cycles of a start
	// with the given size and population.
	Bytes func(size image.Point, population int64, dims, n int) float64

	// StepBytes, if non-nil, returns an upper bound on the memory of one step from population active cells.
	// The solver then runs for as long as the smaller of the two bounds fits the budget.
	StepBytes func(population int64, dims int) float64
}

// References returns the solvers of package reference: "dense", then "sparse".
func References() []Reference {
	return []Reference{{
		Name: "dense",
		New:  func(start []image.Point, dims int) (Solver, error) { return reference.NewDense(start, dims) },
		Bytes: func(size image.Point, _ int64, dims, n int) float64 {
			return countLightConeCells(size, dims, n) + countLightConeCells(size, dims, max(n-1, 0))
		},
	}, {
		Name: "sparse",
		New:  func(start []image.Point, dims int) (Solver, error) { return reference.NewSparse(start, dims) },
		Bytes: func(size image.Point, population int64, dims, n int) float64 {
			separateConeCellCount := float64(population) * countLightConeCells(image.Pt(1, 1), dims, n)
			return sparseCellBytes * min(countLightConeCells(size, dims, n), separateConeCellCount)
		},
		StepBytes: func(population int64, dims int) float64 {
			return sparseCellBytes * float64(population) * countLightConeCells(image.Pt(1, 1), dims, 1)
		},
	}}
}

// sparseCellBytes is the sparse solver's memory per cell: a 32-byte entry in a map
// that has just doubled, the garbage from that growth, and the sets of active cells.
const sparseCellBytes = 160

// countLightConeCells returns the number of cells that a start of the given size can reach in n cycles.
func countLightConeCells(size image.Point, dims, n int) float64 {
	growth := 2 * float64(n)
	return (float64(size.X) + growth) * (float64(size.Y) + growth) * math.Pow(1+growth, float64(dims-2))
}
