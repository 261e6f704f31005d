package main

import (
	"fmt"
	"slices"
)

// x86 emits AVX2 and AVX-512, which differ only in vector width and a few mnemonics.
type x86 struct {
	*sourceFile
	lanes       int
	hasPopcount bool // the instruction set has VPOPCNTQ
}

func (x86) describeRegisters() string {
	return `SI, DI, DX, R9, R10   slab 0: Src, Dst, Center and Prefetch at the current vector of rows, and RowHalo
R11 to R15            the same for slab 1; with AVX2, the population and scratch
R8, BX                the column halo of the current rows, and the partial sums of the current brick
AX, CX                byte offsets of the current brick and of its row halo; CX < 0 disables the row halo swap
Z31                   with AVX-512, the population of each lane
Z29, Z30              with AVX-512 but no VPOPCNTDQ, scratch and the nibble population table`
}

// Stack slots for the values that do not fit in registers.
const (
	x86ScratchVector   = "0(SP)"   // the next vector to count, or the nibble mask
	x86Stride          = "64(SP)"  // args.Stride in bytes
	x86LastBrick       = "72(SP)"  // AX of the last brick
	x86RowIndex        = "80(SP)"  // index of the first of the current rows
	x86PartialSums     = "88(SP)"  // address of the partial sums of the current rows
	x86OnSymmetryPlane = "96(SP)"  // copy of args.OnSymmetryPlane
	x86SwapMask        = "104(SP)" // 0 if args.SwapsRowHalo, otherwise -1
	x86SecondIsShorter = "112(SP)" // copy of args.SecondIsShorter
	x86UnusedHaloBits  = "120(SP)" // number of column halo bits that no brick uses
)

func (x x86) isAVX512() bool   { return x.lanes == 8 }
func (x x86) vectorBytes() int { return 8 * x.lanes }

// selectMnemonic returns avx2 or avx512, depending on the vector width.
func (x x86) selectMnemonic(avx2, avx512 string) string {
	if x.isAVX512() {
		return avx512
	}
	return avx2
}

func (x x86) vectorRegister(register int) string {
	return fmt.Sprint(x.selectMnemonic("Y", "Z"), register)
}
func (x x86) emitMove(from, to string) {
	x.writeIndented("%s %s, %s", x.selectMnemonic("VMOVDQU", "VMOVDQU64"), from, to)
}

func (x86) pointerRegister(s stream) string {
	return map[field][2]string{
		fieldSrc:         {"SI", "R11"},
		fieldDst:         {"DI", "R12"},
		fieldCenter:      {"DX", "R13"},
		fieldPrefetch:    {"R9", "R14"},
		fieldRowHalo:     {"R10", "R15"},
		fieldColumnHalo:  {"R8"},
		fieldPartialSums: {"BX"},
	}[s.field][s.slab]
}

func (x x86) formatAddress(p memoryRef) string {
	if p.field == fieldPartialSums {
		return fmt.Sprintf("%d(BX)", p.offset*x.vectorBytes())
	}
	return fmt.Sprintf("%d(%s)(AX*1)", 8*p.offset, x.pointerRegister(p.stream))
}

func (x x86) formatOperand(o operand) string {
	if o.inMemory() {
		return x.formatAddress(o.value.ref)
	}
	return x.vectorRegister(o.register)
}

// loadPointer sets the register of s to AX plus the offset of s in args, which must be in CX.
func (x x86) loadPointer(s stream) {
	x.writeIndented("MOVQ %s(CX), %s", s.formatFieldOffset(), x.pointerRegister(s))
	x.writeIndented("LEAQ (AX)(%s*8), %[1]s", x.pointerRegister(s))
}

func (x x86) emitPrologue(r routine) {
	x.writeIndented("MOVQ words_base+0(FP), AX")
	x.writeIndented("MOVQ args+24(FP), CX")
	for slab := range r.slabCount() {
		x.loadPointer(stream{fieldRowHalo, slab})
	}
	x.prefetchFirstRowHalo(r)
	x.loadPointer(stream{field: fieldPartialSums})
	x.writeIndented("MOVQ BX, %s", x86PartialSums)
	x.writeIndented("MOVQ pencilArgs_RowCount(CX), DX")
	x.writeIndented("SUBQ $%d, DX", x.lanes)
	x.writeIndented("MOVQ DX, %s", x86RowIndex)
	x.writeIndented("LEAQ (AX)(DX*8), AX")
	x.writeIndented("MOVQ pencilArgs_Stride(CX), BX")
	x.writeIndented("SHLQ $3, BX")
	x.writeIndented("MOVQ BX, %s", x86Stride)
	x.writeIndented("MOVQ pencilArgs_BrickCount(CX), DX")
	x.writeIndented("DECQ DX")
	x.writeIndented("IMULQ BX, DX")
	x.writeIndented("MOVQ DX, %s", x86LastBrick)
	x.writeIndented("IMUL3Q $-%d, pencilArgs_BrickCount(CX), DX", haloWidth)
	x.writeIndented("ADDQ $64, DX")
	x.writeIndented("MOVQ DX, %s", x86UnusedHaloBits)
	if r.pass == passFused {
		x.writeIndented("MOVB pencilArgs_SecondIsShorter(CX), DX")
		x.writeIndented("MOVB DX, %s", x86SecondIsShorter)
	}
	if r.writesCells() {
		x.writeIndented("MOVBQZX pencilArgs_SwapsRowHalo(CX), DX")
		x.writeIndented("DECQ DX")
		x.writeIndented("MOVQ DX, %s", x86SwapMask)
	}
	x.writeIndented("MOVB pencilArgs_OnSymmetryPlane(CX), DX")
	x.writeIndented("MOVB DX, %s", x86OnSymmetryPlane)
	x.writeIndented("IMULQ $%d, BX", r.warmupBrickCount())
	for _, s := range r.rowStreams() {
		x.loadPointer(s)
		if s.field == fieldSrc {
			x.writeIndented("ADDQ BX, %s", x.pointerRegister(s))
		}
	}
	if r.countsCells {
		x.beginCount()
	}
}

func (x x86) beginRowVector(r routine) {
	for slab := range r.columnHaloCount() {
		x.emitMove(x.columnHaloAddress(slab), x.vectorRegister(slab))
	}
	x.writeIndented("MOVQ %s, BX", x86PartialSums)
}

// columnHaloAddress returns the address of slab's column halo. It requires args in CX, and overwrites BX.
func (x x86) columnHaloAddress(slab int) string {
	if slab == 0 {
		return "(R8)"
	}
	x.writeIndented("IMUL3Q $-1, pencilArgs_RowCount(CX), BX")
	return "(R8)(BX*8)"
}

func (x x86) seekWarmup(r routine, brick int) {
	x.writeIndented("IMUL3Q $%d, %s, AX", brick-r.warmupBrickCount(), x86Stride)
}

func (x x86) seekLoop(r routine) {
	// A tile moves by two bricks per cycle, so these two are not yet in the cache.
	for _, brick := range []int{-2, -1} {
		x.writeIndented("IMUL3Q $%d, %s, AX", brick, x86Stride)
		x.prefetchNextPencil(r.slabCount(), 0)
		x.prefetchGap(r.slabCount())
	}
	x.writeIndented("XORL AX, AX")
	if r.writesCells() {
		// CX is zero only in the first vector of rows of a pencil that swaps its row halo, and otherwise negative.
		x.writeIndented("MOVQ %s, CX", x86SwapMask)
		x.writeIndented("SUBQ %s, CX", x86RowIndex)
	}
}

func (x x86) nextBrick(r routine) {
	x.prefetchNextPencil(r.slabCount(), 0)
	if r.pass != pass3D {
		x.writeIndented("ADDQ $%d, BX", partialSumPlanes*x.vectorBytes())
	}
	x.writeIndented("ADDQ %s, AX", x86Stride)
}

func (x x86) jumpUnlessSwapping(label string) { x.writeIndented("TESTQ CX, CX; JMI %s", label) }

func (x x86) nextBrickWithSwap(r routine, slabCount, scratchRegister int) {
	scratch := fmt.Sprint("X", scratchRegister)
	rowHaloAddress := func(slab int) string {
		return fmt.Sprintf("(%s)(CX*1)", x.pointerRegister(stream{fieldRowHalo, slab}))
	}
	for slab := range slabCount {
		x.emitMove(rowHaloAddress(slab), scratch)
		x.emitMove(scratch, x.formatAddress(memoryRef{stream{fieldDst, slab}, 0}))
	}
	x.prefetchGap(slabCount)
	x.nextBrick(r)
	for slab := range slabCount {
		x.emitMove(x.formatAddress(memoryRef{stream{fieldDst, slab}, -haloWidth}), scratch)
		x.emitMove(scratch, rowHaloAddress(slab))
	}
	x.writeIndented("ADDQ $%d, CX", 8*haloWidth)
}

func (x x86) jumpIfDone(label string) { x.writeIndented("CMPQ AX, %s; JEQ %s", x86LastBrick, label) }
func (x x86) jumpUnlessDone(label string) {
	x.writeIndented("CMPQ AX, %s; JNE %s", x86LastBrick, label)
}

func (x x86) jumpIfOnSymmetryPlane(label string) {
	x.writeIndented("CMPB %s, $0; JNE %s", x86OnSymmetryPlane, label)
}
func (x x86) jumpIfEqualLength(label string) {
	x.writeIndented("CMPB %s, $0; JEQ %s", x86SecondIsShorter, label)
}
func (x x86) jumpTo(label string) { x.writeIndented("JMP %s", label) }

func (x x86) endRowVector(r routine, label string) {
	scratch := r.columnHaloCount()
	x.writeIndented("MOVQ args+24(FP), CX")
	for slab := range r.columnHaloCount() {
		x.writeIndented("VMOVQ %s, X%d", x86UnusedHaloBits, scratch)
		x.writeIndented("VPSLLQ X%d, %s, %[2]s", scratch, x.vectorRegister(slab))
		x.emitMove(x.vectorRegister(slab), x.columnHaloAddress(slab))
	}
	for _, s := range r.rowStreams() {
		x.writeIndented("SUBQ $%d, %s", x.vectorBytes(), x.pointerRegister(s))
	}
	x.writeIndented("IMUL3Q $%d, pencilArgs_PartialSumStride(CX), AX", partialSumPlanes*x.vectorBytes())
	x.writeIndented("ADDQ AX, %s", x86PartialSums)
	x.writeIndented("SUBQ $%d, %s", x.lanes, x86RowIndex)
	x.writeIndented("JGE %s", label)
	if r.pass == passFused && !r.unprimed {
		x.emitRepeat(r, label)
	}
}

// emitRepeat jumps to label with the next pair of slabs, unless args.RepeatCount is exhausted.
// It requires args in CX, and the pointers one vector before the first row.
func (x x86) emitRepeat(r routine, label string) {
	x.writeIndented("DECQ pencilArgs_RepeatCount(CX)")
	x.writeIndented("JLT epilogue")
	x.writeIndented("MOVQ pencilArgs_RowCount(CX), AX")
	x.writeIndented("LEAQ -%d(AX), BX", x.lanes)
	x.writeIndented("MOVQ BX, %s", x86RowIndex)
	x.writeIndented("SHLQ $3, AX")
	x.writeIndented("SUBQ AX, %s", x.pointerRegister(stream{field: fieldColumnHalo}))
	x.writeIndented("MOVQ %s, BX", x86Stride)
	for slab := range r.slabCount() {
		pointerOf := func(f field) string { return x.pointerRegister(stream{f, slab}) }
		x.writeIndented("LEAQ (%s)(AX*1), %s", pointerOf(fieldPrefetch), pointerOf(fieldDst))
		x.writeIndented("LEAQ (%s)(BX*1), %s", pointerOf(fieldDst), pointerOf(fieldCenter))
		x.writeIndented("LEAQ (%s)(BX*%d), %s", pointerOf(fieldCenter), r.warmupBrickCount()-1, pointerOf(fieldSrc))
	}
	x.writeIndented("MOVQ pencilArgs_RowHaloPitch(CX), AX")
	for slab := range r.slabCount() {
		x.writeIndented("LEAQ (%s)(AX*8), %[1]s", x.pointerRegister(stream{fieldRowHalo, slab}))
	}
	x.writeIndented("MOVQ pencilArgs_Stride(CX), BX")
	previous := x.pointerRegister(stream{fieldDst, 1})
	for slab := range r.slabCount() {
		x.writeIndented("IMUL3Q $-8, pencilArgs_Pitch(CX), AX")
		x.writeIndented("LEAQ (%s)(AX*1), %s", previous, x.pointerRegister(stream{fieldPrefetch, slab}))
		x.writeIndented("SUBQ BX, pencilArgs_Pitch(CX)")
		previous = x.pointerRegister(stream{fieldPrefetch, slab})
	}
	x.writeIndented("MOVQ words_base+0(FP), AX")
	x.loadPointer(stream{field: fieldPartialSums})
	x.writeIndented("MOVQ BX, %s", x86PartialSums)
	x.writeIndented("JMP %s", label)
	x.writeLine("epilogue:")
}

func (x x86) emitEpilogue(r routine) {
	if r.countsCells {
		x.endCount()
	} else {
		x.writeIndented("XORL R11, R11")
	}
	x.writeIndented("MOVQ R11, ret+32(FP)")
	x.writeIndented("VZEROUPPER")
	x.writeIndented("RET")
}

func (x x86) emitInstruction(in instruction) {
	n := in.node
	result := x.vectorRegister(in.result)
	arg := func(i int) string { return x.formatOperand(in.args[i]) }
	switch {
	case n == nil:
		x.emitMove(arg(0), result)
	case n.op == opLoad:
		x.emitMove(x.formatAddress(n.ref), result)
	case n.op == opStore:
		x.emitMove(arg(0), x.formatAddress(n.ref))
	case n.op == opShiftLeft:
		x.writeIndented("VPSLLQ $%d, %s, %s", n.shift, arg(0), result)
	case n.op == opShiftRight:
		x.writeIndented("VPSRLQ $%d, %s, %s", n.shift, arg(0), result)
	case n.op == opFunnel:
		x.writeIndented("VPSHLDQ $%d, %s, %s, %s", n.shift, arg(1), arg(0), result)
	case n.op == opCount:
		x.emitCount(arg(0))
	case n.op == opTernary:
		x.emitTernary(in)
	default:
		first := arg(0)
		second := arg(1)
		if in.args[1].inMemory() {
			first, second = second, first
		}
		mnemonic := map[opcode]string{opAnd: "VPAND", opOr: "VPOR", opXor: "VPXOR", opAndNot: "VPANDN"}[n.op]
		x.writeIndented("%s%s %s, %s, %s", mnemonic, x.selectMnemonic("", "Q"), first, second, result)
	}
}

// emitTernary permutes the inputs, because VPTERNLOGQ overwrites its first
// and can take only its last from memory.
func (x x86) emitTernary(in instruction) {
	operandRank := func(o operand) int {
		switch {
		case o.register == in.result:
			return 0
		case !o.inMemory():
			return 1
		}
		return 2
	}
	compareRanks := func(a, b operand) int { return operandRank(a) - operandRank(b) }
	args := slices.SortedStableFunc(slices.Values(in.args), compareRanks)
	result := x.vectorRegister(in.result)
	if args[0].register != in.result {
		x.emitMove(x.formatOperand(args[0]), result)
	}
	table := computeTruthTable(in.node, []*node{args[0].value, args[1].value, args[2].value})
	x.writeIndented("VPTERNLOGQ $%#02x, %s, %s, %s", table, x.formatOperand(args[2]), x.formatOperand(args[1]), result)
}

func (x x86) emitPeakLoop() {
	x.writeIndented("MOVQ iterationCount+0(FP), CX")
	x.writeLine("loop:")
	firstInput := x.vectorRegister(peakLoopChainCount)
	secondInput := x.vectorRegister(peakLoopChainCount + 1)
	for i := range peakLoopOps {
		chain := x.vectorRegister(i % peakLoopChainCount)
		if x.isAVX512() {
			x.writeIndented("VPTERNLOGQ $0x96, %s, %s, %s", firstInput, secondInput, chain)
		} else {
			x.writeIndented("VPXOR %s, %s, %[2]s", firstInput, chain)
		}
	}
	x.writeIndented("DECQ CX")
	x.writeIndented("JGT loop")
	x.writeIndented("VZEROUPPER")
	x.writeIndented("RET")
}
