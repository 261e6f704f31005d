package main

import (
	"slices"
	"testing"
)

// forAllInputs calls check with each assignment of bits to inputs. decode returns
// the binary number that planes, least significant first, have under that assignment.
func forAllInputs(inputs []*node, check func(decode func(planes ...*node) int)) {
	for assignment := range 1 << len(inputs) {
		known := map[*node]uint64{}
		for i, input := range inputs {
			known[input] = uint64(assignment >> i & 1)
		}
		check(func(planes ...*node) (value int) {
			for i, plane := range planes {
				value |= int(evaluateNode(plane, known)&1) << i
			}
			return value
		})
	}
}

const saturatedSum = 5

func TestAddCells(t *testing.T) {
	in := newBlockInputs(3)
	ones, twos := addCells(in[0], in[1], in[2])
	forAllInputs(in, func(decode func(...*node) int) {
		got := decode(ones, twos)
		expected := decode(in[0]) + decode(in[1]) + decode(in[2])
		if got != expected {
			t.Errorf("addCells(%03b) = %d, expected %d", decode(in...), got, expected)
		}
	})
}

func TestAddSmallSums(t *testing.T) {
	in := newBlockInputs(6)
	total := addSmallSums(smallSum{in[0], in[1]}, smallSum{in[2], in[3]}, smallSum{in[4], in[5]})
	forAllInputs(in, func(decode func(...*node) int) {
		a := decode(in[:2]...)
		b := decode(in[2:4]...)
		c := decode(in[4:]...)
		if got := decode(total[:]...); min(got, saturatedSum) != min(a+b+c, saturatedSum) {
			t.Errorf("addSmallSums: %d+%d+%d = %d, expected %d", a, b, c, got, min(a+b+c, saturatedSum))
		}
	})
}

func TestAddPairThenThird(t *testing.T) {
	in := newBlockInputs(9)
	total := addThird(addPair(sum(in), sum(in[3:])), sum(in[6:]))
	forAllInputs(in, func(decode func(...*node) int) {
		a := decode(in[:3]...)
		b := decode(in[3:6]...)
		c := decode(in[6:]...)
		if got := decode(total[:]...); min(got, saturatedSum) != min(a+b+c, saturatedSum) {
			t.Errorf("addThird: %d+%d+%d = %d, expected %d", a, b, c, got, min(a+b+c, saturatedSum))
		}
	})
}

func TestCanonical(t *testing.T) {
	in := newBlockInputs(3)
	forAllInputs(in, func(decode func(...*node) int) {
		if got := decode(canonicalizeSum(sum(in)).planes()...); got != min(decode(in...), saturatedSum) {
			t.Errorf("canonicalizeSum(%d) = %d, expected %d", decode(in...), got, min(decode(in...), saturatedSum))
		}
	})
}

func TestRule(t *testing.T) {
	in := newBlockInputs(10)
	next := computeNextState(addRulePair(sum(in), sum(in[3:])), sum(in[6:]), in[9])
	forAllInputs(in, func(decode func(...*node) int) {
		a := decode(in[:3]...)
		b := decode(in[3:6]...)
		c := decode(in[6:9]...)
		self := decode(in[9])
		if a+b < self {
			return // impossible, because the pair includes the cell itself
		}
		neighborCount := a + b + c - self
		got := decode(next) == 1
		expected := neighborCount == 3 || neighborCount == 2 && self == 1
		if got != expected {
			t.Errorf("computeNextState(%d+%d+%d, active = %d) = %t, expected %t", a, b, c, self, got, expected)
		}
	})
}

func TestConstantFoldingPreservesFunction(t *testing.T) {
	for op := opAnd; op <= opAndNot; op++ {
		x := &node{op: opInput}
		for _, args := range [][]*node{{x, x}, {x, newZero()}, {newZero(), x}, {newZero(), newZero()}} {
			forAllInputs([]*node{x}, func(decode func(...*node) int) {
				got := decode(newGate(op, args[0], args[1]))
				expected := decode(&node{op: op, args: args})
				if got != expected {
					t.Errorf("newGate(%d) of the opcodes %d and %d = %d, expected %d",
						op, args[0].op, args[1].op, got, expected)
				}
			})
		}
	}
}

func TestFuseTernaryPreservesFunction(t *testing.T) {
	in := newBlockInputs(10)
	buildBlock := func() *basicBlock {
		total := addThird(addPair(sum(in), sum(in[3:])), sum(in[6:]))
		small := addSmallSums(smallSum{in[0], in[1]}, smallSum{in[2], in[3]}, smallSum{in[4], in[5]})
		next := computeNextState(addRulePair(sum(in), sum(in[3:])), sum(in[6:]), in[9])
		return &basicBlock{results: slices.Concat(total.planes(), small.planes(), []*node{next})}
	}
	plain := buildBlock()
	fused := buildBlock()
	fuseTernary(fused, newDeterministicRand())
	if len(fused.listNodes()) >= len(plain.listNodes()) {
		t.Errorf("fuseTernary left %d nodes, expected fewer than %d", len(fused.listNodes()), len(plain.listNodes()))
	}
	forAllInputs(in, func(decode func(...*node) int) {
		got := decode(fused.results...)
		expected := decode(plain.results...)
		if got != expected {
			t.Errorf("the fused circuit maps %010b to %07b, expected %07b", decode(in...), got, expected)
		}
	})
}
