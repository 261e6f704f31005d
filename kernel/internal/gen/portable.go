package main

import (
	"fmt"
	"slices"
	"strings"
)

// writePortable writes the kernel k in plain Go, with one word per operation.
// The compiler allocates the registers.
func writePortable(s *sourceFile, k target) {
	s.writeLine("import (\n\"math/bits\"\n\"runtime\"\n)\n")
	for _, r := range k.listRoutines() {
		b := r.buildBody()
		p := portable{s, map[*node]string{}}
		s.writeLine("func %s%s {", k.functionName(r), signature)
		s.writeIndented("population, stride := 0, args.Stride")
		s.writeIndented("for row := args.RowCount - 1; row >= 0; row-- {")
		if r.pass != pass3D {
			s.writeIndented("partialSums := words[args.PartialSums+row*args.PartialSumStride*PartialSumWords:]")
		}
		s.writeIndented("offset, end := row, row+args.BrickCount*stride")
		if r.writesCells() {
			s.writeIndented("columnHalo := words[args.ColumnHalo+row]")
		}
		p.emitBlock(b.warmup[0], nil, "offset+stride")
		p.emitBlock(b.warmup[1], b.warmup[0], "offset+args.precedingBrickOffset()")
		s.writeIndented("src := args.Src + 2*stride")
		s.writeIndented("for {")
		previous := b.warmup[1]
		for _, step := range b.steps {
			p.emitBlock(step, previous, "")
			s.writeIndented("if offset += stride; offset == end {\nbreak\n}")
			if r.pass != pass3D {
				s.writeIndented("partialSums = partialSums[PartialSumWords:]")
			}
			previous = step
		}
		loopInputs := b.warmup[1].results[previous.pinnedCount:]
		loopResults := previous.results[previous.pinnedCount:]
		s.writeIndented("%s = %s", p.joinNames(loopInputs), p.joinNames(loopResults))
		s.writeIndented("}")
		if r.writesCells() {
			s.writeIndented("words[args.ColumnHalo+row] = columnHalo << ((MaxBricks - args.BrickCount) * Margin)")
		}
		s.writeIndented("}")
		if r.writesCells() {
			s.writeIndented("swapRowHalo(words, args)")
		}
		s.writeLine("return population\n}\n")
	}

	const chainCount = 8 // the most that fit the registers of a 64-bit processor
	s.writeLine("func %sPeakLoop(iterationCount int) {", k.name)
	s.writeIndented("var c0, c1, c2, c3, c4, c5, c6, c7 uint64")
	s.writeIndented("for i := range uint64(iterationCount) {")
	for i := range peakLoopOps {
		// Alternating the operator prevents the compiler from canceling pairs of operations.
		operator := []string{"^", "|", "^", "&"}[i/chainCount%4]
		sourceChain := (i + chainCount/2 + i/chainCount%3) % chainCount
		s.writeIndented("c%d %s= c%d", i%chainCount, operator, sourceChain)
	}
	s.writeIndented("c0 ^= i\n}")
	s.writeIndented("runtime.KeepAlive(c0 ^ c1 ^ c2 ^ c3 ^ c4 ^ c5 ^ c6 ^ c7)\n}")
}

// portable emits Go statements. names has the variable or expression of each node emitted so far.
type portable struct {
	*sourceFile
	names map[*node]string
}

func (p portable) joinNames(nodes []*node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, p.names[n])
	}
	return strings.Join(names, ", ")
}

// emitBlock writes b, whose inputs are the results of previous. For a warmup block,
// warmupOffset is the Go expression for the offset of its source brick; for a step it is "".
func (p portable) emitBlock(b, previous *basicBlock, warmupOffset string) {
	for i, input := range b.inputs {
		p.names[input] = "columnHalo"
		if i >= b.pinnedCount {
			p.names[input] = p.names[previous.results[i]]
		}
	}
	views := map[stream]string{}
	formatWord := func(ref memoryRef) string {
		if views[ref.stream] == "" {
			views[ref.stream] = p.defineView(ref.stream, warmupOffset)
		}
		return fmt.Sprintf("%s[%d]", views[ref.stream], ref.offset)
	}
	// Effects come last, so that the partial sums are loaded before they are overwritten.
	values := slices.DeleteFunc(b.listNodes(), (*node).isEffect)
	for _, n := range append(values, b.effects...) {
		argName := func(i int) string { return p.names[n.args[i]] }
		switch n.op {
		case opInput:
		case opStore:
			p.writeIndented("%s = %s", formatWord(n.ref), argName(0))
		case opCount:
			p.writeIndented("population += bits.OnesCount64(%s)", argName(0))
		case opLoad:
			p.defineVariable(n, formatWord(n.ref))
		case opShiftLeft:
			p.defineVariable(n, fmt.Sprint(argName(0), " << ", n.shift))
		case opShiftRight:
			p.defineVariable(n, fmt.Sprint(argName(0), " >> ", n.shift))
		default:
			p.defineGate(n)
		}
	}
	if b.pinnedCount > 0 && warmupOffset == "" {
		p.writeIndented("columnHalo = %s", p.names[b.results[0]])
	}
}

func (p portable) defineGate(n *node) {
	operator := map[opcode]string{opAnd: "&", opOr: "|", opXor: "^", opAndNot: "&^"}[n.op]
	p.defineVariable(n, p.names[n.args[0]]+operator+p.names[n.args[1]])
}

func (p portable) defineVariable(n *node, expression string) string {
	p.names[n] = fmt.Sprint("v", len(p.names))
	p.writeIndented("%s := %s", p.names[n], expression)
	return p.names[n]
}

// defineView defines an array pointer to the current words of s, which needs one bounds check, and returns its name.
func (p portable) defineView(s stream, warmupOffset string) string {
	start := fmt.Sprintf("args.%s+offset", s.field)
	switch {
	case s.field == fieldPartialSums:
		return p.defineVariable(&node{}, "(*[PartialSumWords]uint64)(partialSums)")
	case warmupOffset != "":
		start = "args.Src+" + warmupOffset
	case s.field == fieldSrc:
		start = "src+offset"
	}
	return p.defineVariable(&node{}, fmt.Sprintf("(*[%d]uint64)(words[%s : %[2]s+%[1]d])", haloWidth+1, start))
}
