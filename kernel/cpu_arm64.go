//go:build !purego

package kernel

// detectVectorKernels needs no feature test: Go requires Advanced SIMD on arm64,
// and cpuid cannot read the features on every operating system.
func detectVectorKernels() []Kernel { return []Kernel{newNEONKernel()} }

func (k *Kernel) dispatchPencils(words []uint64, it *pencilIterator) int {
	if k.name == "neon" {
		return neonStepPencils(words, it)
	}
	return portableStepPencils(words, it)
}

func (*Kernel) countStrided(firstRow []uint64, bricks StridedBricks, rowCount int) int {
	return portableCountStrided(firstRow, bricks, rowCount)
}

func (*Kernel) sumBrickVectors(_, _ []uint64, _, _, _ int) int { return 0 }
