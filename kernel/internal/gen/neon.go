package main

import "fmt"

// neon emits the Advanced SIMD instructions that every arm64 processor has.
type neon struct{ *sourceFile }

const (
	neonLanes = 2
	neonBytes = 16
)

func (neon) describeRegisters() string {
	return `R0 to R4    Src, Center, Dst, PartialSums and Prefetch, at the current brick
R6 to R10   the same at the first brick of the current vector of rows
R11, V0     the address and the bits of the column halo of those rows
R12, R13    bytes per brick, and the number of bricks before the last
R14         index of the first of the current rows
R15 to R17  args, words, and scratch
V30, V31    scratch, and the population`
}

// pointerRegisters returns the registers that point to the current brick and to the first brick of s.
func (neon) pointerRegisters(s stream) (current, first string) {
	i := map[field]int{
		fieldSrc:         0,
		fieldCenter:      1,
		fieldDst:         2,
		fieldPartialSums: 3,
		fieldPrefetch:    4,
		fieldColumnHalo:  5,
	}[s.field]
	return fmt.Sprint("R", i), fmt.Sprint("R", i+6)
}

func (a neon) formatAddress(p memoryRef) string {
	current, _ := a.pointerRegisters(p.stream)
	if p.field == fieldPartialSums {
		return fmt.Sprintf("%d(%s)", p.offset*neonBytes, current)
	}
	return fmt.Sprintf("%d(%s)", p.offset*8, current)
}

// loadPointer sets register to base plus the offset of s in args.
func (a neon) loadPointer(s stream, base, register string) {
	a.writeIndented("MOVD %s(R15), %s", s.formatFieldOffset(), register)
	a.writeIndented("ADD %s<<3, %s, %s", register, base, register)
}

func (a neon) emitPrologue(r routine) {
	a.writeIndented("MOVD words_base+0(FP), R16")
	a.writeIndented("MOVD args+24(FP), R15")
	a.writeIndented("MOVD pencilArgs_Stride(R15), R12")
	a.writeIndented("LSL $3, R12")
	a.writeIndented("MOVD pencilArgs_RowCount(R15), R14")
	a.writeIndented("SUB $%d, R14", neonLanes)
	if r.beginsTileColumn() {
		a.loadPointer(stream{field: fieldRowHalo}, "R16", "R0")
		for offset := 0; offset < rowHaloPrefetchBytes; offset += cacheLineBytes {
			a.writeIndented("PRFM %d(R0), PSTL1KEEP", offset)
		}
	}
	a.loadPointer(stream{field: fieldPartialSums}, "R16", "R9")
	a.writeIndented("ADD R14<<3, R16, R17")
	for _, s := range r.rowStreams() {
		_, first := a.pointerRegisters(s)
		a.loadPointer(s, "R17", first)
	}
	a.writeIndented("VEOR V31.B16, V31.B16, V31.B16")
}

func (a neon) beginRowVector(r routine) {
	for _, s := range append(r.brickStreams(), stream{field: fieldPartialSums}) {
		current, first := a.pointerRegisters(s)
		a.writeIndented("MOVD %s, %s", first, current)
	}
	if r.writesCells() {
		a.writeIndented("FMOVQ (R11), F0")
	}
}

func (a neon) seekWarmup(_ routine, brick int) {
	a.writeIndented("MOVD $%d, R17", brick)
	a.writeIndented("MADD R12, R6, R17, R0")
}

func (a neon) seekLoop(r routine) {
	a.seekWarmup(r, r.warmupBrickCount())
	a.writeIndented("MOVD pencilArgs_BrickCount(R15), R13")
	a.writeIndented("SUBS $1, R13")
}

func (a neon) jumpIfOnSymmetryPlane(label string) {
	a.writeIndented("MOVBU pencilArgs_OnSymmetryPlane(R15), R17")
	a.writeIndented("CBNZ R17, %s", label)
}

func (a neon) nextBrick(r routine) {
	a.writeIndented("PRFM (R4), PSTL1KEEP")
	for _, s := range r.brickStreams() {
		current, _ := a.pointerRegisters(s)
		a.writeIndented("ADD R12, %s", current)
	}
	if r.pass != pass3D {
		a.writeIndented("ADD $%d, R3", partialSumPlanes*neonBytes)
	}
	a.writeIndented("SUBS $1, R13")
}

func (a neon) jumpIfDone(label string)     { a.writeIndented("BEQ %s", label) }
func (a neon) jumpUnlessDone(label string) { a.writeIndented("BNE %s", label) }
func (a neon) jumpTo(label string)         { a.writeIndented("B %s", label) }

func (a neon) endRowVector(r routine, label string) {
	if r.writesCells() {
		a.writeIndented("MOVD pencilArgs_BrickCount(R15), R13")
		a.writeIndented("MOVD $64, R17")
		a.writeIndented("SUB R13<<1, R17") // the column halo bits that no brick uses
		a.writeIndented("VDUP R17, V30.D2")
		a.writeIndented("VUSHL V30.D2, V0.D2, V0.D2")
		a.writeIndented("FMOVQ F0, (R11)")
	}
	for _, s := range r.rowStreams() {
		_, first := a.pointerRegisters(s)
		a.writeIndented("SUB $%d, %s", neonBytes, first)
	}
	a.writeIndented("MOVD pencilArgs_PartialSumStride(R15), R13")
	a.writeIndented("MOVD $%d, R17", partialSumPlanes*neonBytes)
	a.writeIndented("MADD R13, R9, R17, R9")
	a.writeIndented("SUBS $%d, R14", neonLanes)
	a.writeIndented("BGE %s", label)
}

func (a neon) emitRowHaloSwap() {
	a.writeIndented("MOVBU pencilArgs_SwapsRowHalo(R15), R13")
	a.writeIndented("CBZ R13, epilogue")
	a.writeIndented("MOVD pencilArgs_BrickCount(R15), R13")
	a.loadPointer(stream{field: fieldDst}, "R16", "R2")
	a.loadPointer(stream{field: fieldRowHalo}, "R16", "R0")
	a.writeLine("swapRowHalo:")
	a.writeIndented("PRFM %d(R0), PSTL1KEEP", rowHaloPrefetchBytes)
	a.writeIndented("FMOVQ (R0), F0")
	a.writeIndented("FMOVQ F0, (R2)")
	a.writeIndented("ADD R12, R2")
	a.writeIndented("FMOVQ -16(R2), F1")
	a.writeIndented("FMOVQ.P F1, 16(R0)")
	a.writeIndented("SUBS $1, R13")
	a.writeIndented("BNE swapRowHalo")
	a.writeLine("epilogue:")
}

func (a neon) emitEpilogue(r routine) {
	if r.writesCells() {
		a.emitRowHaloSwap()
	}
	a.writeIndented("VMOV V31.D[0], R17")
	a.writeIndented("MOVD R17, ret+32(FP)")
	a.writeIndented("RET")
}

func (a neon) emitInstruction(in instruction) {
	n := in.node
	result := in.result
	arg := func(i int) int { return in.args[i].register }
	switch {
	case n == nil:
		a.writeIndented("VMOV V%d.B16, V%d.B16", arg(0), result)
	case n.op == opLoad:
		a.writeIndented("FMOVQ %s, F%d", a.formatAddress(n.ref), result)
	case n.op == opStore:
		a.writeIndented("FMOVQ F%d, %s", arg(0), a.formatAddress(n.ref))
	case n.op == opShiftLeft:
		a.writeIndented("VSHL $%d, V%d.D2, V%d.D2", n.shift, arg(0), result)
	case n.op == opShiftRight:
		a.writeIndented("VUSHR $%d, V%d.D2, V%d.D2", n.shift, arg(0), result)
	case n.op == opCount:
		a.writeIndented("VCNT V%d.B16, V30.B16", arg(0))
		a.writeIndented("VUADDLV V30.B16, V30")
		a.writeIndented("VADD V30.D2, V31.D2, V31.D2")
	default:
		mnemonic := map[opcode]string{opAnd: "VAND", opOr: "VORR", opXor: "VEOR", opAndNot: "VBIC"}[n.op]
		a.writeIndented("%s V%d.B16, V%d.B16, V%d.B16", mnemonic, arg(1), arg(0), result)
	}
}

func (a neon) emitPeakLoop() {
	a.writeIndented("MOVD iterationCount+0(FP), R0")
	a.writeLine("loop:")
	for i := range peakLoopOps {
		a.writeIndented("VEOR V%d.B16, V%d.B16, V%[2]d.B16", peakLoopChainCount, i%peakLoopChainCount)
	}
	a.writeIndented("SUBS $1, R0")
	a.writeIndented("BGT loop")
	a.writeIndented("RET")
}
