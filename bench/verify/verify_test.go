package verify

import (
	"errors"
	"fmt"
	"image"
	"iter"
	"math"
	"strings"
	"testing"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

const exampleText = ".#.\n..#\n###"

func mustParse(t *testing.T, text string) *pattern.Pattern {
	t.Helper()
	start, err := pattern.Parse("start", []byte(text))
	if err != nil {
		t.Fatalf("Parse(%.20q): %v", text, err)
	}
	return start
}

// checkMismatch checks that err is a Mismatch at cycle on the portable kernel, whose Detail contains expectedDetail.
func checkMismatch(t *testing.T, call string, err error, cycle int, expectedDetail string) {
	t.Helper()
	m, ok := errors.AsType[*Mismatch](err)
	if !ok || m.Cycle != cycle || m.Kernel != "portable" || !strings.Contains(m.Detail, expectedDetail) {
		t.Errorf("%s: error %v, expected a mismatch at cycle %d with %q", call, err, cycle, expectedDetail)
	}
}

func TestRunComparesEverySupportedKernel(t *testing.T) {
	for _, ref := range References() {
		for dims, expected := range map[int]int64{3: 112, 4: 848} {
			report, err := Run(t.Context(), mustParse(t, exampleText), 6, ref, bitgrid.Options{Dims: dims})
			kernelCount := len(kernel.Supported())
			if err != nil || report.Active != expected || len(report.Kernels) != kernelCount {
				t.Errorf("Run(%s, %dD) = %+v, %v, expected %d active and %d kernels",
					ref.Name, dims, report, err, expected, kernelCount)
			}
		}
	}
}

// A faultySolver reports a wrong population, or inverts flippedCell, from cycle 2 on.
type faultySolver struct {
	Solver
	cycle              int
	flippedCell        reference.Cell
	hasWrongPopulation bool
}

func (s *faultySolver) Step() { s.cycle++; s.Solver.Step() }
func (s *faultySolver) isFlipped(c reference.Cell) bool {
	return s.cycle >= 2 && !s.hasWrongPopulation && c == s.flippedCell
}
func (s *faultySolver) Active(c reference.Cell) bool { return s.Solver.Active(c) != s.isFlipped(c) }

func (s *faultySolver) Population() int64 {
	if s.cycle >= 2 && s.hasWrongPopulation {
		return 7
	}
	return s.Solver.Population()
}

func (s *faultySolver) Cells() iter.Seq[reference.Cell] {
	return func(yield func(reference.Cell) bool) {
		for c := range s.Solver.Cells() {
			if !s.isFlipped(c) && !yield(c) {
				return
			}
		}
		if s.isFlipped(s.flippedCell) && s.Active(s.flippedCell) {
			yield(s.flippedCell)
		}
	}
}

// injectFault returns ref with each of its solvers wrapped in a copy of fault.
func injectFault(ref Reference, fault faultySolver) Reference {
	newSolver := ref.New
	ref.New = func(start []image.Point, dims int) (_ Solver, err error) {
		solver := fault
		solver.Solver, err = newSolver(start, dims)
		return &solver, err
	}
	return ref
}

func TestRunDetectsFaultySolver(t *testing.T) {
	for expected, fault := range map[string]faultySolver{
		"x=9, y=8, z=-7, w=6 is active in the reference": {flippedCell: reference.Cell{9, 8, -7, 6}},
		"x=1, y=2, z=-2, w=2 is active in the engine":    {flippedCell: reference.Cell{1, 2, -2, 2}},
		"the engine counts 60 and the reference 7":       {hasWrongPopulation: true},
	} {
		faulty := injectFault(References()[0], fault)
		_, err := Run(t.Context(), mustParse(t, exampleText), 4, faulty, bitgrid.Options{Kernel: "portable"})
		checkMismatch(t, "Run", err, 2, expected)
	}
}

func TestRunLimitsReferenceToBudget(t *testing.T) {
	start := mustParse(t, exampleText)
	options := bitgrid.Options{Kernel: "portable", MaxMemory: 25 << 20}
	for _, ref := range References() {
		_, err := Run(t.Context(), start, math.MaxInt, ref, options)
		memoryErr, ok := errors.AsType[*bitgrid.MemoryError](err)
		if !ok {
			t.Fatalf("Run(%s, n=MaxInt): error %v, expected a MemoryError", ref.Name, err)
		}
		n := memoryErr.MaxCycles
		if _, err := Run(t.Context(), start, n, ref, options); err != nil {
			t.Errorf("Run(%s, n=MaxCycles=%d): %v", ref.Name, n, err)
		}
		// With StepBytes, MaxCycles is only a lower bound.
		if _, err := Run(t.Context(), start, n+1, ref, options); ref.StepBytes == nil && !errors.As(err, &memoryErr) {
			t.Errorf("Run(%s, n=MaxCycles+1=%d): error %v, expected a MemoryError", ref.Name, n+1, err)
		}
	}
}

func TestSparseReferenceBudgetUsesActualPopulation(t *testing.T) {
	sparse := References()[1]
	options := bitgrid.Options{MaxMemory: 200 << 20, Kernel: kernel.Supported()[0].Name()}
	stillLife := "x=0\n" + strings.Repeat(strings.Repeat("2o3b", 4)+"$"+strings.Repeat("2o3b", 4)+"4$", 4) + "!"
	for text, c := range map[string]struct {
		n        int
		expected int64
	}{"x=0\nbo$2bo$3o$60001bo$60002bo$60000b3o!": {6, 2 * 848}, stillLife: {1000, 64}} {
		report, err := Run(t.Context(), mustParse(t, text), c.n, sparse, options)
		if err != nil || report.Active != c.expected {
			t.Errorf("Run(%.20q, n=%d) = %+v, %v, expected %d active", text, c.n, report, err, c.expected)
		}
	}
	options.MaxMemory = 30 << 20
	_, err := Run(t.Context(), mustParse(t, exampleText), 30, sparse, options)
	memoryErr, ok := errors.AsType[*bitgrid.MemoryError](err)
	if !ok || memoryErr.MaxCycles < 3 || memoryErr.MaxCycles > 10 {
		t.Errorf("Run(growing start, n=30): error %v, expected a MemoryError with MaxCycles from 3 to 10", err)
	}
}

func TestRunComparesDiagramInOtherDimensions(t *testing.T) {
	start := mustParse(t, exampleText)
	sparse := References()[1]
	for dims, expected := range map[int]int64{2: 5, 5: 176, 6: 464} {
		report, err := Run(t.Context(), start, 2, sparse, bitgrid.Options{Dims: dims})
		if err != nil || report.Active != expected {
			t.Errorf("Run(%dD) = %+v, %v, expected %d active", dims, report, err, expected)
		}
	}
	for expected, fault := range map[string]faultySolver{
		"the cell [9 8 0 0 -1] is active in the reference": {flippedCell: reference.Cell{9, 8, 0, 0, -1}},
		"the reference 7": {hasWrongPopulation: true},
	} {
		_, err := Run(t.Context(), start, 2, injectFault(sparse, fault), bitgrid.Options{Dims: 5})
		if !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("Run(5D, faulty solver): error %v, expected %q", err, expected)
		}
	}
}
