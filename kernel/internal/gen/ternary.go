package main

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// truthColumns returns each input's column in a three-input truth table.
func truthColumns() [3]uint64 { return [3]uint64{0xF0, 0xCC, 0xAA} }

// fuseTernary rewrites b with three-input gates. A gate is eliminated if it can be
// inlined into all of its users without giving any of them more than three inputs.
// The result depends on the order of inlining, so a random local search optimizes that order.
func fuseTernary(b *basicBlock, random *rand.Rand) {
	const attemptCount = 2000
	nodes := b.listNodes()
	order := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.isGate() })
	best := inlineGates(b, nodes, order)
	for range min(attemptCount, len(order)*len(order)) {
		permuted := slices.Clone(order)
		i := random.IntN(len(order))
		j := random.IntN(len(order))
		permuted[i], permuted[j] = permuted[j], permuted[i]
		if inputs := inlineGates(b, nodes, permuted); computeCost(inputs) <= computeCost(best) {
			best = inputs
			order = permuted
		}
	}
	fused := map[*node]node{}
	for gate, inputs := range best {
		if slices.Equal(inputs, gate.args) {
			continue
		}
		for len(inputs) < 3 {
			inputs = append(inputs, inputs[0])
		}
		fused[gate] = node{op: opTernary, args: inputs, table: computeTruthTable(gate, inputs)}
	}
	for gate, replacement := range fused {
		*gate = replacement
	}
	reuseParityGates(b)
}

// reuseParityGates avoids register copies. If two gates have the same three inputs, the
// first cannot overwrite any of them. But if it computes their parity, its output can
// replace one input of the second gate.
func reuseParityGates(b *basicBlock) {
	columns := truthColumns()
	parityTable := columns[0] ^ columns[1] ^ columns[2]
	ternaries := slices.DeleteFunc(b.listNodes(), func(n *node) bool { return n.op != opTernary })
	for _, parity := range ternaries {
		in := parity.args
		for _, sibling := range ternaries {
			hasOtherInput := slices.ContainsFunc(sibling.args, func(n *node) bool { return !slices.Contains(in, n) })
			if parity.table != uint8(parityTable) || sibling == parity || hasOtherInput {
				continue
			}
			table := evaluateNode(sibling, map[*node]uint64{in[0]: columns[0], in[1]: columns[1], in[2]: parityTable})
			sibling.table = uint8(table)
			sibling.args = []*node{in[0], in[1], parity}
		}
	}
}

// computeCost returns a weighted gate count. A third input adds a small cost: it may
// need a copy, and on Zen 5 it competes for the register file's ports.
func computeCost(inputs map[*node][]*node) (total int) {
	for _, gateInputs := range inputs {
		total += 2 + len(gateInputs)
	}
	return total
}

// computeTruthTable returns the truth table of gate as a function of the three inputs, in that order.
func computeTruthTable(gate *node, inputs []*node) uint8 {
	known := map[*node]uint64{}
	for i, input := range inputs {
		known[input] = truthColumns()[i]
	}
	return uint8(evaluateNode(gate, known))
}

// inlineGates inlines each possible gate of candidates in order, and maps the remaining gates to their inputs.
func inlineGates(b *basicBlock, nodes, candidates []*node) map[*node][]*node {
	inputs := map[*node][]*node{}
	nonGateUses := slices.Clone(b.results)
	for _, n := range nodes {
		if n.isGate() {
			inputs[n] = n.args
		} else {
			nonGateUses = append(nonGateUses, n.args...)
		}
	}
	// The second iteration finds gates that became inlinable during the first.
	for _, gate := range slices.Repeat(candidates, 2) {
		if inputs[gate] == nil || slices.Contains(nonGateUses, gate) {
			continue
		}
		if users, ok := inlineGate(gate, inputs); ok {
			maps.Copy(inputs, users)
			delete(inputs, gate)
		}
	}
	return inputs
}

// inlineGate returns the inputs of each user of gate after inlining it.
// ok is false if a user would have more than three.
func inlineGate(gate *node, inputs map[*node][]*node) (users map[*node][]*node, ok bool) {
	users = map[*node][]*node{}
	for user, gateInputs := range inputs {
		if !slices.Contains(gateInputs, gate) {
			continue
		}
		for _, input := range slices.Concat(gateInputs, inputs[gate]) {
			if input != gate && !slices.Contains(users[user], input) {
				users[user] = append(users[user], input)
			}
		}
		if len(users[user]) > 3 {
			return nil, false
		}
	}
	return users, true
}
