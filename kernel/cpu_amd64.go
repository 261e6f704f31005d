//go:build !purego

package kernel

import (
	"runtime"
	"unsafe"

	"github.com/klauspost/cpuid/v2"
	syscpu "golang.org/x/sys/cpu"
)

// detectVectorKernels returns the kernels whose instruction set extensions are all present, fastest
// first. cpuid reports AVX and AVX-512 only if the operating system saves their registers.
func detectVectorKernels() []Kernel {
	// countStrided needs POPCNT. cpuid infers it from LZCNT even if it is absent, so x/sys/cpu is queried instead.
	if !syscpu.X86.HasPOPCNT {
		return nil
	}
	kernels := make([]Kernel, 0, 4)
	cpu := &cpuid.CPU
	// macOS has had bugs both in reporting AVX-512 and in restoring its registers after a signal.
	hasAVX512 := runtime.GOOS != "darwin" && cpu.Has(cpuid.AVX) && cpu.Has(cpuid.AVX512F) && cpu.Has(cpuid.AVX512VL)
	if hasAVX512 && cpu.Has(cpuid.AVX512VBMI2) && cpu.Has(cpuid.AVX512VPOPCNTDQ) {
		kernels = append(kernels, newAVX512Kernel())
	}
	if hasAVX512 && cpu.Has(cpuid.AVX512BW) {
		kernels = append(kernels, newAVX512BWKernel())
	}
	if cpu.Has(cpuid.AVX2) {
		kernels = append(kernels, newAVX2Kernel())
	}
	return kernels
}

func (k *Kernel) dispatchPencils(words []uint64, it *pencilIterator) int {
	switch k.name {
	case "avx512":
		return avx512StepPencils(words, it)
	case "avx512bw":
		return avx512bwStepPencils(words, it)
	case "avx2":
		return avx2StepPencils(words, it)
	}
	return portableStepPencils(words, it)
}

// countStrided uses assembly because bits.OnesCount64 tests for POPCNT on every call.
func (k *Kernel) countStrided(firstRow []uint64, bricks StridedBricks, rowCount int) int {
	if k.lanes == 1 {
		return portableCountStrided(firstRow, bricks, rowCount)
	}
	return popcntStrided(unsafe.SliceData(firstRow), bricks.Pitch, bricks.Stride, bricks.BrickCount, rowCount)
}

//go:noescape
func popcntStrided(firstRow *uint64, pitch, stride, brickCount, rowCount int) int

// sumBrickVectors implements SumBricks for whole vectors of rows, and returns the number of those rows.
func (k *Kernel) sumBrickVectors(totals, words []uint64, stride, brickCount, rowCount int) int {
	switch {
	case k.lanes == 8 && rowCount >= 8:
		avx512SumBricks(totals, &words[0], stride, brickCount, rowCount, rowCount/8)
	case k.lanes == 4 && rowCount >= 4:
		avx2SumBricks(totals, &words[0], stride, brickCount, rowCount, rowCount/4)
	default:
		return 0
	}
	return rowCount &^ (k.lanes - 1)
}

//go:noescape
func avx2SumBricks(totals []uint64, words *uint64, stride, brickCount, rowCount, vectorCount int)

//go:noescape
func avx512SumBricks(totals []uint64, words *uint64, stride, brickCount, rowCount, vectorCount int)
