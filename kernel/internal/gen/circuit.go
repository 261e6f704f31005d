package main

// This file is the only definition of the rule. A cell is active in the next cycle if its
// 3×3×3×3 neighborhood contains 3 active cells, or 4 including itself. That sum separates into
// one sum of three terms per axis, and each may saturate above 4.
//
// The circuits come from a search that minimized the number of two-input gates and of fused
// three-input gates, so most intermediate signals have no arithmetic meaning. circuit_test.go
// verifies each circuit on all inputs, and any circuit that passes can replace it.

// A smallSum is a binary number from 0 to 3, with one bit plane per digit.
type smallSum struct{ ones, twos *node }

// A sum is the bit planes of the ones, twos and fours. 0 to 4 are exact; 5, 6 and 7 mean "more than 4".
type sum [3]*node

func (s sum) planes() []*node { return s[:] }

// A pairSum is the total of two sums, in an encoding specific to the circuit that adds the third.
type pairSum []*node

// addCells sums three cells: 5 gates.
func addCells(a, b, c *node) (ones, twos *node) {
	halfSum := a.xor(b)
	return halfSum.xor(c), a.and(b).or(halfSum.and(c))
}

// addSmallSums sums three small sums: 14 gates.
func addSmallSums(a, b, c smallSum) sum {
	ones, carry := addCells(a.ones, b.ones, c.ones)
	halfSum := a.twos.xor(c.twos)
	oddTwos := halfSum.xor(b.twos)
	mixedTwos := a.twos.xor(b.twos).or(halfSum)
	singleTwo := oddTwos.andNot(mixedTwos.and(carry))
	return sum{ones, carry.andNot(oddTwos).or(singleTwo), singleTwo.xor(mixedTwos)}
}

// addPair sums two sums for addThird: 11 gates, shared by two outputs.
func addPair(b, c sum) pairSum {
	twosParity := b[1].andNot(c[2].and(c[1])).xor(c[1])
	fours := c[2].or(c[1].and(b[1]))
	parity := fours.and(b[2]).or(twosParity.xor(c[0].or(b[0])))
	return pairSum{b[0].xor(c[0]), parity, twosParity, fours.or(b[2])}
}

// addThird completes a sum of three: 13 gates.
func addThird(pair pairSum, a sum) sum {
	ones := pair[0].xor(a[0])
	pairTwos := ones.andNot(a[0]).xor(pair[1])
	carry := pair[2].xor(a[1]).and(pairTwos).xor(pair[2])
	atLeastFour := carry.or(pair[3])
	overflow := carry.and(pair[3]).or(atLeastFour.and(a[2]))
	return sum{ones, pairTwos.xor(a[1]).or(overflow), atLeastFour.or(a[2])}
}

// canonicalizeSum encodes "more than 4" as 5, so that equal sums have equal bits: 3 gates.
func canonicalizeSum(s sum) sum { return sum{s[0].or(s[1].and(s[2])), s[1].andNot(s[2]), s[2]} }

// addRulePair sums two sums for computeNextState: 13 gates, shared by two outputs. The result has
// three planes, so that it fits the slot of a sum in the partial sums.
func addRulePair(b, c sum) pairSum {
	low := b[0].and(c[0]).xor(b[1])
	carry := low.or(b[1]).andNot(low.andNot(c[1]))
	high := carry.or(c[2])
	twos := carry.xor(c[2]).andNot(b[2]).xor(high).or(low.xor(c[1]))
	return pairSum{b[0].xor(c[0]), high.or(b[2]), twos}
}

// computeNextState returns the next state of the cell active: 10 gates. pair must include the cell itself.
func computeNextState(pair pairSum, a sum, active *node) *node {
	oddOrActive := pair[0].xor(a[0]).or(active)
	low := pair[0].or(a[0]).xor(a[1])
	overflow := pair[1].and(low.or(a[1])).or(a[2])
	return oddOrActive.andNot(overflow).andNot(pair[2].xor(low))
}
