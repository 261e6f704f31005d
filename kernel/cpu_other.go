//go:build purego || !(amd64 || arm64)

package kernel

func detectVectorKernels() []Kernel { return nil }

func (*Kernel) dispatchPencils(words []uint64, it *pencilIterator) int {
	return portableStepPencils(words, it)
}

func (*Kernel) countStrided(firstRow []uint64, bricks StridedBricks, rowCount int) int {
	return portableCountStrided(firstRow, bricks, rowCount)
}

func (*Kernel) sumBrickVectors(_, _ []uint64, _, _, _ int) int { return 0 }
