package gpu

import (
	"structs"
	"unsafe"

	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// Each type in this file has the memory layout of the struct of the same name in
// kernel/internal/gen/opencl, which documents its fields. A uint64 is at a multiple of 8 bytes.

const (
	extentBytes     = 12
	pencilWords     = 2
	recordTileWords = 3
)

// These fail to compile if a size above is wrong, or if the generated program has another halo width.
var (
	_ [geometry.HaloWidth]byte          = [kernel.Margin]byte{}
	_ [extentBytes]byte                 = [unsafe.Sizeof(extent{})]byte{}
	_ [pencilWords * wordBytes]byte     = [unsafe.Sizeof(pencil{})]byte{}
	_ [recordTileWords * wordBytes]byte = [unsafe.Sizeof(recordTile{})]byte{}
)

type bandLayout struct {
	_                                                                   structs.HostLayout
	bandRows, groupRows, groupCount, columnCount, columnLayers, cellEnd uint32
}

type extent struct {
	_                  structs.HostLayout
	all, right, bottom int32
}

type extentTable struct {
	_                           structs.HostLayout
	offset                      uint32
	firstTile, tileCount, wSkew int32
}

type cycleState struct {
	_                   structs.HostLayout
	haloOffset          uint64
	extents             extentTable
	hasHalo, layerCount uint32
	cycle               int32
	_                   int32
}

type stepParameters struct {
	_                                                  structs.HostLayout
	layout                                             bandLayout
	state                                              cycleState
	oldExtents, staleExtents                           extentTable
	oldLayerCount, columnCount, chunkLength, firstTask uint32
}

type fillParameters struct {
	_                        structs.HostLayout
	offset, wordCount, value uint64
}

type loadParameters struct {
	_                            structs.HostLayout
	layout                       bandLayout
	state                        cycleState
	columnCount, hostColumnCount uint32
}

type recordTile struct {
	_                          structs.HostLayout
	zBegin, zEnd, wBegin, wEnd int32
	offset                     uint64
}

type boundaryParameters struct {
	_                                 structs.HostLayout
	layout                            bandLayout
	state                             cycleState
	tableOffset                       uint64
	tileCount, itemsPerTile, rowCount uint32
	_                                 uint32
}

type pencil struct {
	_                                                 structs.HostLayout
	hostColumn, firstLayer, layerCount, stagingOffset uint32
}

type packParameters struct {
	_           structs.HostLayout
	layout      bandLayout
	tableOffset uint64
	rowCount    uint32
	_           uint32
}

func boolToUint(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}
