package gpu

import (
	"cmp"
	"fmt"

	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
)

// A tuning is the shape of one work-item's part of a step. BenchmarkDevice compares the alternatives.
type tuning struct {
	// tileSlabs is the number of slabs that a work-item computes in 4D, which must be even.
	// Each one more amortizes the two extra slabs that it reads, but takes about 30 registers.
	tileSlabs int

	// A work-item computes a chunk of consecutive layers along z, and reads two more.
	// Longer chunks amortize those, but give a launch fewer work-items.
	chunkLength4D, chunkLength3D int
}

// tileSlabsByVendor has the largest tuning.tileSlabs that the registers of each vendor's GPUs hold.
var tileSlabsByVendor = map[opencl.Vendor]int{
	opencl.VendorNVIDIA: 4,
	opencl.VendorAMD:    2, // 4 would leave one or two waves on a SIMD unit of the data center cards
	opencl.VendorIntel:  2, // 4 would spill
}

const defaultTileSlabs = 2

// maxNVIDIARegisters lets three work-groups fit the 65,536 registers of a multiprocessor.
const maxNVIDIARegisters = 168

func chooseTuning(device *opencl.Device) tuning {
	return tuning{
		tileSlabs:     cmp.Or(tileSlabsByVendor[device.Vendor], defaultTileSlabs),
		chunkLength4D: 32,
		chunkLength3D: 64,
	}
}

// selectTileSlabs returns the number of slabs that a work-item computes with symmetry.
func (t tuning) selectTileSlabs(symmetry geometry.Symmetry) int {
	if symmetry.Is3D {
		return 1
	}
	return t.tileSlabs
}

// formatBuildOptions returns the compiler options of the program for symmetry on device.
func (t tuning) formatBuildOptions(device *opencl.Device, symmetry geometry.Symmetry) string {
	const firstGenerationWithLOP3 = 5
	hasPTX := device.NVIDIAGeneration >= firstGenerationWithLOP3
	options := fmt.Sprintf("-w -DIS_3D=%d -DTILE_SLABS=%d -DGROUP_SIZE=%d -DHAS_PTX=%d",
		boolToUint(symmetry.Is3D), t.selectTileSlabs(symmetry), groupSize, boolToUint(hasPTX))
	if hasPTX {
		options += fmt.Sprint(" -cl-nv-maxrregcount=", maxNVIDIARegisters)
	}
	return options
}

// findUsableBytes returns the memory of device that kernels can access.
func findUsableBytes(device *opencl.Device) uint64 {
	// hashcat's src/backend.c reports that Apple's driver aborts the process once kernels access 2 GiB,
	// in any number of buffers, although larger allocations succeed. It applies that limit to all of its devices.
	const maxAppleBytes = 1<<31 - 1
	if device.Platform == "Apple" {
		return min(device.MemoryBytes, maxAppleBytes)
	}
	return device.MemoryBytes
}
