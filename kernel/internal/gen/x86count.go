package main

import "math/bits"

// x86 counts cells in three ways: with VPOPCNTQ, with a nibble lookup table on
// AVX-512 without VPOPCNTQ, and with scalar POPCNT on AVX2.

// beginCount sets the count to zero. It overwrites BX and the first vector register.
func (x x86) beginCount() {
	if !x.isAVX512() {
		x.writeIndented("XORL R11, R11")
		x.writeIndented("VPXOR Y0, Y0, Y0")
		x.emitMove("Y0", x86ScratchVector)
		return
	}
	x.writeIndented("VPXORQ Z31, Z31, Z31")
	if !x.hasPopcount {
		x.prepareNibbleCount()
	}
}

// endCount leaves the count in R11.
func (x x86) endCount() {
	if !x.isAVX512() {
		x.countScratchVector()
		return
	}
	x.emitMove("Z31", x86ScratchVector)
	x.writeIndented("XORL R11, R11")
	for lane := range x.lanes {
		x.writeIndented("ADDQ %d(SP), R11", 8*lane)
	}
}

func (x x86) emitCount(cells string) {
	if x.isAVX512() {
		// The register cells may be overwritten: see applyRule.
		if x.hasPopcount {
			x.writeIndented("VPOPCNTQ %s, %[1]s", cells)
		} else {
			x.countNibbles(cells)
		}
		x.writeIndented("VPADDQ %s, Z31, Z31", cells)
		return
	}
	// AVX2 has no vector population count, but the integer units are idle. They count
	// the previous step's vector, which avoids a dependency on the current one.
	x.countScratchVector()
	x.emitMove(cells, x86ScratchVector)
}

// prepareNibbleCount stores the table for countNibbles in Z30, and its mask on the stack. It overwrites BX.
func (x x86) prepareNibbleCount() {
	var table [2]uint64
	for nibble := range 16 {
		table[nibble/8] |= uint64(bits.OnesCount(uint(nibble))) << (nibble % 8 * 8)
	}
	for i, half := range table {
		x.writeIndented("MOVQ $%#016x, BX", half)
		x.writeIndented("MOVQ BX, %d(SP)", 8*i)
	}
	x.writeIndented("VBROADCASTI32X4 %s, Z30", x86ScratchVector)
	x.writeIndented("MOVL $0x0f0f0f0f, BX")
	x.writeIndented("VPBROADCASTD BX, Z29")
	x.emitMove("Z29", x86ScratchVector)
}

// countNibbles replaces each word of the register cells with its population:
// it looks up each nibble and adds the bytes.
func (x x86) countNibbles(cells string) {
	x.writeIndented("VPSRLQ $4, %s, Z29", cells)
	for _, half := range []string{cells, "Z29"} {
		x.writeIndented("VPANDQ %s, %s, %[2]s", x86ScratchVector, half)
		x.writeIndented("VPSHUFB %s, Z30, %[1]s", half)
	}
	x.writeIndented("VPADDB Z29, %s, %[1]s", cells)
	x.writeIndented("VPXORQ Z29, Z29, Z29")
	x.writeIndented("VPSADBW Z29, %s, %[1]s", cells)
}

func (x x86) countScratchVector() {
	for lane := range x.lanes {
		x.writeIndented("POPCNTQ %d(SP), R12", 8*lane)
		x.writeIndented("ADDQ R12, R11")
	}
}
