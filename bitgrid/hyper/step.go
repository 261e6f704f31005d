package hyper

// A cycleStepper computes one cycle.
//
// Let P be the diagram of each layer's 3×3 sums, and let σⱼP be P with one more
// coordinate at distance j. A coordinate at distance i has neighbors at i-1, i
// and i+1, so summing along its axis turns P into (σᵢ₋₁ + σᵢ + σᵢ₊₁)P. At
// distance 0 that is (σ₀ + σ₁ + σ₁)P. After a sum along every extra axis of a
// layer, the leaf whose counts are all 0 holds the sums of the whole neighborhood.
type cycleStepper struct {
	old  *nodeStore // the store of the current cycle
	work *nodeStore // the store that receives the sums and the next cycle
}

// The operations of the computed table. The opSum family adds three operands, each shifted by its own σ.
const (
	opSum           operation = iota // no shift
	opSumOffCenter                   // σ₀ + σ₁ + σ₂, for a coordinate at a nonzero distance
	opSumOffCenter1                  // opSumOffCenter, one level down
	opSumOffCenter2                  // opSumOffCenter, two levels down
	opSumCenter                      // σ₀ + σ₁ + σ₁, for a coordinate at distance 0
	opSumCenter1                     // opSumCenter, one level down

	opAdvance
	opMapLeaves
)

// A shiftRule specifies how one of the opSum operations shifts each of its operands.
type shiftRule struct {
	countOffset [3]int    // the offset added to the count that selects the operand's child at this level
	isShifted   [3]bool   // whether the operand has an offset at this level or a lower one
	childOp     operation // the operation at the next level
}

var shiftRules = [...]shiftRule{
	opSum:           {childOp: opSum},
	opSumOffCenter:  {[3]int{1, 0, 0}, [3]bool{true, true, true}, opSumOffCenter1},
	opSumOffCenter1: {[3]int{0, 1, 0}, [3]bool{false, true, true}, opSumOffCenter2},
	opSumOffCenter2: {[3]int{0, 0, 1}, [3]bool{false, false, true}, opSum},
	opSumCenter:     {[3]int{1, 0, 0}, [3]bool{true, true, true}, opSumCenter1},
	opSumCenter1:    {[3]int{0, 1, 1}, [3]bool{false, true, true}, opSum},
}

// computeNextCycle returns the cycle after current, with the same tile list. It stores the
// result in work, which must have been reset for that list. It overwrites the layer scratch.
func computeNextCycle(work *nodeStore, current diagram, scratch []uint64) diagram {
	sums := work.mapLeaves(current.store, current.root, func(layer []uint64) nodeID {
		return work.internSums(func(sums []sumPlanes) { current.tiles.sumNeighborhoods(sums, layer, scratch) })
	})
	s := cycleStepper{old: current.store, work: work}
	root := s.buildLevel(opSumCenter, sums, current.root)
	return diagram{store: work, tiles: current.tiles, root: root}
}

// buildLevel returns the next cycle's node for the count at one distance i. Its child for
// the count k follows from applying axisSum k times. The sums saturate, so they soon reach
// a fixed point, which gives the last child. cells starts at distance i, and sums at max(i-1, 0).
func (s *cycleStepper) buildLevel(axisSum operation, sums, cells nodeID) nodeID {
	w := s.work
	stackBase := len(w.childStack)
	cellChildren := s.old.expandChildren(cells, new([2]nodeID))
	for count := 0; ; count++ {
		childSums := sums
		if axisSum == opSumOffCenter {
			childSums = w.child(sums, 0) // no coordinate beyond distance i has a neighbor at i-1
		}
		child := s.advanceCells(childSums, childAt(cellChildren, count))
		w.childStack = append(w.childStack, child)
		nextSums := s.addDiagrams(axisSum, [3]nodeID{sums, sums, sums})
		if nextSums == sums && count >= len(cellChildren)-1 {
			return w.popNode(stackBase)
		}
		sums = nextSums
	}
}

// advanceCells returns the next cycle of cells, which starts at a distance i ≥ 1. sums starts at i-1.
func (s *cycleStepper) advanceCells(sums, cells nodeID) nodeID {
	if sums == empty {
		return empty
	}
	if sums.isLeaf() {
		cells = s.old.zeroCountLeaf(cells) // for any nonzero count the sums are empty
	}
	return s.work.memoize(opAdvance, [3]nodeID{sums, cells}, func() nodeID {
		if sums.isNode() {
			return s.buildLevel(opSumOffCenter, sums, cells)
		}
		return s.work.internCells(func(next []uint64) {
			if cells == empty {
				applyRuleToEmpty(next, s.work.leafSums(sums))
			} else {
				applyRule(next, s.work.leafSums(sums), s.old.leafWords(cells))
			}
		})
	})
}

// addDiagrams returns the sum of three diagrams of sums, each shifted according to op.
func (s *cycleStepper) addDiagrams(op operation, operands [3]nodeID) nodeID {
	w := s.work
	rule := &shiftRules[op]
	hasShift := false
	for i, id := range operands {
		if rule.isShifted[i] {
			operands[i] = max(id, empty) // a shifted leaf is empty
			hasShift = hasShift || id.isNode()
		}
	}
	if !hasShift {
		// Sorting gives all permutations of the operands one key in the computed table, and puts empty ones last.
		a, b, c := uint32(operands[0]), uint32(operands[1]), uint32(operands[2])
		highest, lowest := max(a, b, c), min(a, b, c)
		op = opSum
		rule = &shiftRules[opSum]
		operands = [3]nodeID{nodeID(highest), nodeID(a ^ b ^ c ^ highest ^ lowest), nodeID(lowest)}
		if operands[1] == empty {
			return operands[0]
		}
	}
	return w.memoize(op, operands, func() nodeID {
		if max(operands[0], operands[1], operands[2]) <= empty {
			return s.addLeaves(operands)
		}
		var buffers [3][2]nodeID
		a := w.expandChildren(operands[0], &buffers[0])
		b := w.expandChildren(operands[1], &buffers[1])
		c := w.expandChildren(operands[2], &buffers[2])
		stackBase := len(w.childStack)
		offset := &rule.countOffset
		for count := range max(len(a)-offset[0], len(b)-offset[1], len(c)-offset[2], 1) {
			child := s.addDiagrams(rule.childOp, [3]nodeID{
				childAt(a, count+offset[0]),
				childAt(b, count+offset[1]),
				childAt(c, count+offset[2]),
			})
			w.childStack = append(w.childStack, child)
		}
		return w.popNode(stackBase)
	})
}

// addLeaves returns the sum of three leaves of sums, of which only the last may be empty.
func (s *cycleStepper) addLeaves(leaves [3]nodeID) nodeID {
	w := s.work
	return w.internSums(func(total []sumPlanes) {
		if leaves[2] == empty {
			addTwoLayers(total, w.leafSums(leaves[0]), w.leafSums(leaves[1]))
		} else {
			addThreeLayers(total, w.leafSums(leaves[0]), w.leafSums(leaves[1]), w.leafSums(leaves[2]))
		}
	})
}
