package main

import (
	"fmt"
	"os"
)

// The vector registers of writeSumFunction. Registers 0 to sumDigitCount-1 are the digits of the sum.
const (
	sumDigitCount = 6

	carryRegister       = 6
	secondCarryRegister = 7
	operandRegister     = 8
	scratchRegister     = 9
)

// writeSumBricks writes the x86 implementations of Kernel.SumBricks.
func writeSumBricks() error {
	s := newSourceFile(true)
	s.writeLine("#include \"textflag.h\"")
	x86{sourceFile: s, lanes: 4}.writeSumFunction("avx2SumBricks")
	x86{sourceFile: s, lanes: 8}.writeSumFunction("avx512SumBricks")
	return os.WriteFile("sum_gen_amd64.s", s.Bytes(), 0o666)
}

// writeSumFunction writes a function that sums the first vectorCount vectors of rows, which must be at least 1.
func (x x86) writeSumFunction(name string) {
	x.writeLine("\n// func %s(totals []uint64, words *uint64, stride, brickCount, rowCount, vectorCount int)", name)
	x.writeLine("// SI, DI: the current rows of the first brick and of the first digit. AX: the current brick or digit.")
	x.writeLine("// BX, R8: bytes per brick and per digit. R9: the last address of a vector within totals.")
	x.writeLine("TEXT ·%s(SB), NOSPLIT, $0-64", name)
	x.writeIndented("MOVQ totals_base+0(FP), DI")
	x.writeIndented("MOVQ totals_len+8(FP), R9")
	x.writeIndented("LEAQ -%d(DI)(R9*8), R9", x.vectorBytes())
	x.writeIndented("MOVQ words+24(FP), SI")
	x.writeIndented("MOVQ stride+32(FP), BX")
	x.writeIndented("SHLQ $3, BX")
	x.writeIndented("MOVQ rowCount+48(FP), R8")
	x.writeIndented("SHLQ $3, R8")
	x.writeIndented("MOVQ vectorCount+56(FP), DX")
	x.writeLine("rows:")
	x.emitBrickSum()
	x.emitAdditionToTotals()
	x.writeIndented("ADDQ $%d, SI", x.vectorBytes())
	x.writeIndented("ADDQ $%d, DI", x.vectorBytes())
	x.writeIndented("DECQ DX; JGT rows")
	x.writeIndented("VZEROUPPER")
	x.writeIndented("RET")
}

// emitBrickSum sums the current rows of all bricks: four at a time with carry-save adders, and then the rest.
func (x x86) emitBrickSum() {
	for digit := range sumDigitCount {
		x.writeIndented("VPXOR X%d, X%[1]d, X%[1]d", digit)
	}
	x.writeIndented("MOVQ SI, AX")
	x.writeIndented("MOVQ brickCount+40(FP), CX")
	x.writeIndented("JMP testFour")
	x.writeLine("four:")
	for _, carry := range []int{carryRegister, secondCarryRegister} {
		x.emitMove("(AX)", x.vectorRegister(carry))
		x.emitMove("(AX)(BX*1)", x.vectorRegister(operandRegister))
		x.emitFullAdder(0, carry, operandRegister)
		x.writeIndented("LEAQ (AX)(BX*2), AX")
	}
	x.emitFullAdder(1, carryRegister, secondCarryRegister)
	x.emitIncrement(2)
	x.writeLine("testFour:")
	x.writeIndented("SUBQ $4, CX; JGE four")
	x.writeIndented("ADDQ $4, CX; JEQ summed")
	x.writeLine("one:")
	x.emitMove("(AX)", x.vectorRegister(carryRegister))
	x.emitIncrement(0)
	x.writeIndented("ADDQ BX, AX")
	x.writeIndented("DECQ CX; JGT one")
	x.writeLine("summed:")
}

// emitAdditionToTotals adds the sum to the current rows of the totals. It propagates the carry through
// all their digits, because a branch on it would be mispredicted.
func (x x86) emitAdditionToTotals() {
	total := x.vectorRegister(operandRegister)
	emitDigit := func(emitAdder func()) {
		x.writeIndented("CMPQ AX, R9; JHI added")
		x.emitMove("(AX)", total)
		emitAdder()
		x.emitMove(total, "(AX)")
		x.writeIndented("ADDQ R8, AX")
	}
	x.writeIndented("MOVQ DI, AX")
	x.writeIndented("VPXOR X%d, X%[1]d, X%[1]d", carryRegister)
	for digit := range sumDigitCount {
		emitDigit(func() { x.emitFullAdder(operandRegister, carryRegister, digit) })
	}
	x.writeLine("carry:")
	emitDigit(func() { x.emitHalfAdder(operandRegister, carryRegister) })
	x.writeIndented("JMP carry")
	x.writeLine("added:")
}

// emitIncrement adds carryRegister to the sum, at firstDigit.
func (x x86) emitIncrement(firstDigit int) {
	for digit := firstDigit; digit < sumDigitCount; digit++ {
		x.emitHalfAdder(digit, carryRegister)
	}
}

// emitLogic sets the register result to a operation b. The operation ANDN complements a.
func (x x86) emitLogic(operation string, result, a, b int) {
	mnemonic := fmt.Sprint("VP", operation, x.selectMnemonic("", "Q"))
	x.writeIndented("%s %s, %s, %s", mnemonic, x.vectorRegister(b), x.vectorRegister(a), x.vectorRegister(result))
}

// emitHalfAdder sets the registers sum and carry to the two digits of sum + carry.
func (x x86) emitHalfAdder(sum, carry int) {
	x.emitLogic("XOR", sum, sum, carry)
	x.emitLogic("ANDN", carry, sum, carry)
}

// emitFullAdder sets the registers sum and carry to the two digits of sum + carry + third. It may overwrite third.
func (x x86) emitFullAdder(sum, carry, third int) {
	if x.isAVX512() {
		// The carry is the common value of the two addends, or where they differ, the complement of the new sum.
		const parityTable, carryTable = 0x96, 0xb2
		x.writeIndented("VPTERNLOGQ $%#x, Z%d, Z%d, Z%d", parityTable, third, carry, sum)
		x.writeIndented("VPTERNLOGQ $%#x, Z%d, Z%d, Z%d", carryTable, third, sum, carry)
		return
	}
	x.emitLogic("XOR", scratchRegister, sum, third)
	x.emitLogic("AND", third, sum, third)
	x.emitLogic("XOR", sum, scratchRegister, carry)
	x.emitLogic("AND", carry, scratchRegister, carry)
	x.emitLogic("OR", carry, carry, third)
}
