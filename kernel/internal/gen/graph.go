package main

import "slices"

// An opcode is an operation on a vector of words, independent of the instruction set.
type opcode int

const (
	opZero opcode = iota // always removed by constant folding
	opInput
	opLoad
	opAnd
	opOr
	opXor
	opAndNot  // args[0] &^ args[1]
	opTernary // any function of three bits, given by table
	opShiftLeft
	opShiftRight
	opFunnel // args[0] shifted left, filled from the top of args[1]
	opStore
	opCount // adds the population of args[0] to the routine's result
)

// A field names the field of kernel.slabOffsets that has a stream's offset.
type field string

const (
	fieldSrc      field = "Src"
	fieldCenter   field = "Center"
	fieldDst      field = "Dst"
	fieldPrefetch field = "Prefetch"
	fieldRowHalo  field = "RowHalo"

	// These are fields of kernel.pencilArgs, shared by both slabs.
	fieldPartialSums field = "PartialSums"
	fieldColumnHalo  field = "ColumnHalo"
)

// A stream is a range of memory that a routine accesses sequentially.
type stream struct {
	field
	slab int // 0, or 1 for the second slab of passFused
}

// formatFieldOffset returns the assembly expression for the offset of s.field in kernel.pencilArgs.
func (s stream) formatFieldOffset() string {
	if s.field == fieldPartialSums || s.field == fieldColumnHalo {
		return "pencilArgs_" + string(s.field)
	}
	slabField := [...]string{"pencilArgs_slabOffsets", "pencilArgs_SecondSlab"}[s.slab]
	return slabField + "+slabOffsets_" + string(s.field)
}

// A memoryRef addresses a vector in a stream, relative to the current brick.
// offset is in words, or in vectors for fieldPartialSums.
type memoryRef struct {
	stream
	offset int
}

// A node is an operation in the dataflow graph, and its result.
type node struct {
	op    opcode
	args  []*node
	ref   memoryRef // the address of opLoad and opStore; for opCount, where the cells are stored
	shift int       // the bit count of the shifts and opFunnel
	table uint8     // the truth table of opTernary: bit 4a+2b+c is the result for args a, b, c
}

func newZero() *node                      { return &node{op: opZero} }
func newLoad(p memoryRef) *node           { return &node{op: opLoad, ref: p} }
func newStore(p memoryRef, v *node) *node { return &node{op: opStore, ref: p, args: []*node{v}} }
func (a *node) and(b *node) *node         { return newGate(opAnd, a, b) }
func (a *node) or(b *node) *node          { return newGate(opOr, a, b) }
func (a *node) xor(b *node) *node         { return newGate(opXor, a, b) }
func (a *node) andNot(b *node) *node      { return newGate(opAndNot, a, b) }

func (a *node) shifted(op opcode, bitCount int) *node {
	return &node{op: op, args: []*node{a}, shift: bitCount}
}

// funnelShift returns a, a left shift, with its vacated low bits set to the high bits of b.
func (a *node) funnelShift(b *node, hasFunnel bool) *node {
	if hasFunnel {
		return &node{op: opFunnel, args: []*node{a.args[0], b}, shift: a.shift}
	}
	return a.or(b.shifted(opShiftRight, 64-a.shift))
}

func (a *node) isGate() bool   { return opAnd <= a.op && a.op <= opTernary }
func (a *node) isEffect() bool { return a.op == opStore || a.op == opCount }

// newGate returns the node for a op b, and constant-folds zero and repeated inputs.
// The unprimed routines are derived from the full circuits by this folding alone.
func newGate(op opcode, a, b *node) *node {
	switch {
	case a == b && (op == opAnd || op == opOr):
		return a
	case a == b:
		return newZero()
	case b.op == opZero && op == opAnd, a.op == opZero && (op == opOr || op == opXor):
		return b
	case a.op == opZero || b.op == opZero:
		return a
	}
	return &node{op: op, args: []*node{a, b}}
}

// evaluateGate returns the output of the gate a for the words inputs.
func (a *node) evaluateGate(inputs []uint64) uint64 {
	switch a.op {
	case opAnd:
		return inputs[0] & inputs[1]
	case opOr:
		return inputs[0] | inputs[1]
	case opXor:
		return inputs[0] ^ inputs[1]
	case opAndNot:
		return inputs[0] &^ inputs[1]
	}
	var result uint64
	for row := range 8 {
		term := -uint64(a.table >> row & 1)
		for i, input := range inputs {
			term &= input ^ (uint64(row>>(2-i)&1) - 1)
		}
		result |= term
	}
	return result
}

// evaluateNode returns the value of n. values must contain the inputs
// of n's circuit, and caches intermediate results.
func evaluateNode(n *node, values map[*node]uint64) uint64 {
	if value, ok := values[n]; ok || n.op == opZero {
		return value
	}
	inputs := make([]uint64, len(n.args))
	for i, arg := range n.args {
		inputs[i] = evaluateNode(arg, values)
	}
	values[n] = n.evaluateGate(inputs)
	return values[n]
}

// A basicBlock is straight-line code. Its results are passed in registers to
// the inputs of the next block.
type basicBlock struct {
	inputs      []*node
	effects     []*node
	results     []*node
	pinnedCount int // the first pinnedCount inputs and results are in the registers 0 to pinnedCount-1
}

// newBasicBlock returns a block whose pinnedCount inputs are also its initial results.
func newBasicBlock(pinnedCount int) *basicBlock {
	b := &basicBlock{inputs: newBlockInputs(pinnedCount), pinnedCount: pinnedCount}
	b.results = slices.Clone(b.inputs)
	return b
}

func newBlockInputs(count int) []*node {
	values := make([]*node, count)
	for i := range values {
		values[i] = &node{op: opInput}
	}
	return values
}

// passValues appends values to the results of b, and returns the corresponding new inputs of next.
func (b *basicBlock) passValues(next *basicBlock, values []*node) []*node {
	b.results = append(b.results, values...)
	inputs := newBlockInputs(len(values))
	next.inputs = append(next.inputs, inputs...)
	return inputs
}

// withoutLiveOut returns b without the results that only a following block needs.
func (b *basicBlock) withoutLiveOut() *basicBlock {
	return &basicBlock{
		inputs:      b.inputs,
		effects:     b.effects,
		results:     b.results[:b.pinnedCount],
		pinnedCount: b.pinnedCount,
	}
}

// listNodes returns the nodes that b's effects and results depend on, in topological order.
func (b *basicBlock) listNodes() []*node {
	var order []*node
	seen := map[*node]bool{}
	var visit func(list []*node)
	visit = func(list []*node) {
		for _, n := range list {
			if !seen[n] {
				seen[n] = true
				visit(n.args)
				order = append(order, n)
			}
		}
	}
	visit(b.effects)
	visit(b.results)
	return order
}
