package main

import "os"

// writePopcntStrided writes the x86 implementation of Kernel.Count. It uses scalar POPCNT, because
// a brick has few rows, in a loop that is unrolled four times and a loop for the remainder.
func writePopcntStrided() error {
	s := newSourceFile(true)
	s.writeLine("#include \"textflag.h\"\n")
	s.writeLine("// func popcntStrided(firstRow *uint64, pitch, stride, brickCount, rowCount int) int")
	s.writeLine("TEXT ·popcntStrided(SB), NOSPLIT, $0-48")
	s.writeIndented("MOVQ firstRow+0(FP), SI")
	s.writeIndented("MOVQ pitch+8(FP), BX")
	s.writeIndented("MOVQ brickCount+24(FP), CX")
	s.writeIndented("XORL DI, DI")
	s.writeLine("brick:")
	s.writeIndented("MOVQ rowCount+32(FP), AX")
	for _, unrollFactor := range []int{4, 1} {
		s.writeIndented("CMPQ AX, $%d; JLT below%[1]d", unrollFactor)
		s.writeLine("unroll%d:", unrollFactor)
		s.writeIndented("SUBQ $%d, AX", unrollFactor)
		for row := range unrollFactor {
			s.writeIndented("MOVQ %d(SI)(AX*8), DX", 8*row)
			s.writeIndented("SHRQ $%d, DX", haloWidth)
			s.writeIndented("POPCNTQ DX, DX")
			s.writeIndented("ADDQ DX, DI")
		}
		s.writeIndented("CMPQ AX, $%d; JGE unroll%[1]d", unrollFactor)
		s.writeLine("below%d:", unrollFactor)
	}
	s.writeIndented("LEAQ (SI)(BX*8), SI")
	s.writeIndented("ADDQ stride+16(FP), BX")
	s.writeIndented("DECQ CX; JGT brick")
	s.writeIndented("MOVQ DI, ret+40(FP)")
	s.writeIndented("RET")
	return os.WriteFile("count_gen_amd64.s", s.Bytes(), 0o666)
}
