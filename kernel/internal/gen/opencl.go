package main

import (
	"embed"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// openCLParts has the parts of the OpenCL program that address memory. They contain no adder.
//
//go:embed opencl/*.cl
var openCLParts embed.FS

// writeOpenCL writes the program of the GPU engine: the circuits, fused into three-input gates,
// and the kernels that call them.
func writeOpenCL() error {
	circuits := openCLEmitter{sourceFile: &sourceFile{}, tables: map[uint8]bool{}}
	circuits.emitCircuits()
	gates := &sourceFile{}
	expressions := findShortestExpressions()
	for _, table := range slices.Sorted(maps.Keys(circuits.tables)) {
		gates.writeLine("DEFINE_GATE(%#02x, %s)", table, expressions[table])
	}

	program := newSourceFile(false)
	appendParts := func(names ...string) {
		for _, name := range names {
			text, err := openCLParts.ReadFile("opencl/" + name + ".cl")
			if err != nil {
				panic(err)
			}
			program.writeLine("%s", text)
		}
	}
	appendParts("prelude")
	program.writeLine("#define HALO_WIDTH %d\n", haloWidth)
	program.writeLine("%s%s", gates, circuits)
	appendParts("layout", "step", "transfer")
	return os.WriteFile("program_gen.cl", []byte(strings.TrimSpace(program.String())+"\n"), 0o666)
}

// An openCLEmitter writes circuits as OpenCL C functions over 32-bit words.
type openCLEmitter struct {
	*sourceFile
	tables map[uint8]bool // the truth tables of the three-input gates written so far
}

func (e openCLEmitter) emitCircuits() {
	names := map[*node]string{}
	newInput := func(name string) *node {
		input := newBlockInputs(1)[0]
		names[input] = name
		return input
	}
	newSmallSum := func(name string) smallSum { return smallSum{newInput(name + ".ones"), newInput(name + ".twos")} }
	newSum := func(name string) sum {
		return sum{newInput(name + ".ones"), newInput(name + ".twos"), newInput(name + ".fours")}
	}

	ones, twos := addCells(newInput("a"), newInput("b"), newInput("c"))
	e.emitFunction(names, "SmallSum add_cells(uint a, uint b, uint c)", "{%s, %s}", ones, twos)

	total := addSmallSums(newSmallSum("a"), newSmallSum("b"), newSmallSum("c"))
	e.emitFunction(names, "Sum add_small_sums(SmallSum a, SmallSum b, SmallSum c)", "{%s, %s, %s}", total.planes()...)

	pair := addPair(newSum("b"), newSum("c"))
	first := addThird(pair, newSum("a"))
	second := addThird(pair, newSum("d"))
	e.emitFunction(names, "TwoSums add_overlapping_triples(Sum a, Sum b, Sum c, Sum d)", "{{%s, %s, %s}, {%s, %s, %s}}",
		slices.Concat(first.planes(), second.planes())...)

	pair = addRulePair(newSum("b"), newSum("c"))
	e.emitFunction(names, "RulePair add_rule_pair(Sum b, Sum c)", "{{%s, %s, %s}}", pair...)

	pair = pairSum{newInput("pair.planes[0]"), newInput("pair.planes[1]"), newInput("pair.planes[2]")}
	nextState := computeNextState(pair, newSum("third"), newInput("active"))
	e.emitFunction(names, "uint apply_rule(RulePair pair, Sum third, uint active)", "%s", nextState)
}

// emitFunction fuses the gates that compute results, and writes a function with signature that returns them.
// names has the C expression of each input. initializer is the format of the returned value. It must have
// the braces of every nested aggregate, which the compilers of NVIDIA's drivers 470 and 525 require.
func (e openCLEmitter) emitFunction(names map[*node]string, signature, initializer string, results ...*node) {
	block := &basicBlock{results: results}
	fuseTernary(block, newDeterministicRand())
	e.writeLine("\nINLINE %s {", signature)
	for i, gate := range slices.DeleteFunc(block.listNodes(), func(n *node) bool { return !n.isGate() }) {
		var inputs []string
		for _, input := range gate.args {
			inputs = append(inputs, names[input])
		}
		names[gate] = fmt.Sprint("v", i)
		e.writeIndented("uint %s = %s;", names[gate], e.formatGate(gate, inputs))
	}
	var resultNames []any
	for _, result := range results {
		resultNames = append(resultNames, names[result])
	}
	resultType, _, _ := strings.Cut(signature, " ")
	e.writeIndented("%s result = %s;", resultType, fmt.Sprintf(initializer, resultNames...))
	e.writeIndented("return result;\n}")
}

func (e openCLEmitter) formatGate(gate *node, inputs []string) string {
	if gate.op != opTernary {
		operators := map[opcode]string{opAnd: " & ", opOr: " | ", opXor: " ^ ", opAndNot: " & ~"}
		return inputs[0] + operators[gate.op] + inputs[1]
	}
	e.tables[gate.table] = true
	return fmt.Sprintf("gate_%#02x(%s)", gate.table, strings.Join(inputs, ", "))
}

// findShortestExpressions returns a C expression over a, b and c for each truth table.
func findShortestExpressions() (expressions [256]string) {
	improved := true
	offer := func(table int, expression string) {
		if known := &expressions[uint8(table)]; *known == "" || len(expression) < len(*known) {
			*known = expression
			improved = true
		}
	}
	for i, column := range truthColumns() {
		offer(int(column), "abc"[i:i+1])
	}
	for improved {
		improved = false
		for x, left := range expressions {
			for y, right := range expressions {
				if left != "" && right != "" {
					offer(^y, "~"+right)
					offer(x&y, "("+left+" & "+right+")")
					offer(x|y, "("+left+" | "+right+")")
					offer(x^y, "("+left+" ^ "+right+")")
				}
			}
		}
	}
	return expressions
}
