// Package kernel applies the rule to arrays of words, with the fastest instruction set
// that the processor supports. It does no I/O and starts no goroutines.
// [TileColumn] describes the memory layout. The circuits are in internal/gen, which
// generates every kernel from one description.
package kernel

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

//go:generate go run ./internal/gen

// A Kernel implements the rule in one instruction set. It is immutable and safe for concurrent use.
type Kernel struct {
	name         string
	lanes        int
	fusesSlabs   bool                     // the kernel uses passFused instead of passOdd
	opsPerVector float64                  // average logic and shift instructions per new vector in 4D
	runPeakLoop  func(iterationCount int) // executes only register-to-register logic instructions
}

// Auto is the name that selects the fastest kernel.
const Auto = "auto"

// Names returns every name that [Select] recognizes, including kernels that this processor cannot run.
func Names() []string { return []string{Auto, "avx512", "avx512bw", "avx2", "neon", "portable"} }

// Supported returns the kernels that this processor and build can run, fastest first.
func Supported() []Kernel { return slices.Clone(supportedKernels()) }

var supportedKernels = sync.OnceValue(func() []Kernel {
	return append(detectVectorKernels(), newPortableKernel())
})

// Select returns the kernel called name; "" means [Auto]. It returns an error
// if name is unknown, or if this processor or build cannot run that kernel.
func Select(name string) (Kernel, error) {
	if name == "" || name == Auto {
		return supportedKernels()[0], nil
	}
	var supportedNames []string
	for _, k := range supportedKernels() {
		if name == k.name {
			return k, nil
		}
		supportedNames = append(supportedNames, k.name)
	}
	if !slices.Contains(Names(), name) {
		return Kernel{}, fmt.Errorf("there is no kernel %q; choose from %s", name, strings.Join(Names(), ", "))
	}
	return Kernel{}, fmt.Errorf("the %s kernel cannot run on this processor or build, which has: %s",
		name, strings.Join(supportedNames, ", "))
}

// Name returns the name that selects k.
func (k *Kernel) Name() string { return k.name }

// Lanes returns the number of rows in one vector of k. It divides [MaxLanes].
func (k *Kernel) Lanes() int { return k.lanes }

// SlabsPerPass returns the number of slabs that k writes in one pass along z.
func (k *Kernel) SlabsPerPass() int {
	if k.fusesSlabs {
		return 2
	}
	return 1
}

// OpsPerCellUpdate returns the average number of logic and shift instructions
// that k executes for one cell update in 4D. The generator counts them.
func (k *Kernel) OpsPerCellUpdate() float64 { return k.opsPerVector / float64(k.lanes*WordCells) }
