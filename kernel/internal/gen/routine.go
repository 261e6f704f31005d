package main

import (
	"slices"

	"conwaycubes/kernel/internal/halo"
)

const (
	haloWidth        = halo.Width
	sumPlanes        = len(sum{})
	partialSumPlanes = 2*sumPlanes + 1

	// rowHaloPrefetchBytes is the prefetch distance for the row halo: a few times
	// the number of bytes that are swapped during one memory access.
	rowHaloPrefetchBytes = 768
	cacheLineBytes       = 64
)

// A pass names a constant of type kernel.passKind.
type pass string

const (
	passPrimeFirst  pass = "passPrimeFirst"
	passPrimeSecond pass = "passPrimeSecond"
	passEven        pass = "passEven"
	passOdd         pass = "passOdd"
	passFused       pass = "passFused"
	pass3D          pass = "pass3D"
)

// A routine is one function of a kernel. It traverses a pencil once for each
// vector of rows: first its warmup blocks, then its two steps alternately, one
// brick per step, until the pencil ends.
type routine struct {
	pass        pass
	countsCells bool
	unprimed    bool // the partial sums are assumed to be zero, and are not loaded
	targetFeatures
}

// targetFeatures are the options that all routines of a kernel share.
type targetFeatures struct {
	// A software-pipelined step sums the next step's brick over x and y. That halves
	// the longest dependency chain, which must fit the processor's scheduler queues.
	softwarePipelined bool

	fusesSlabs    bool // passFused, which needs 32 registers, replaces passOdd
	hasFunnel     bool // the instruction set has a funnel shift
	countsInPlace bool // counting a vector overwrites its register
}

// listRoutines returns all routines of a kernel with these features.
func (s targetFeatures) listRoutines() (routines []routine) {
	routines = []routine{{pass: passPrimeFirst, targetFeatures: s}, {pass: passPrimeSecond, targetFeatures: s}}
	writingPasses := []pass{pass3D, passEven, passOdd}
	if s.fusesSlabs {
		writingPasses = []pass{pass3D, passEven, passFused}
	}
	for _, p := range writingPasses {
		for _, countsCells := range []bool{false, true} {
			r := routine{pass: p, countsCells: countsCells, targetFeatures: s}
			routines = append(routines, r)
			if p == passEven || p == passFused {
				r.unprimed = true
				routines = append(routines, r)
			}
		}
	}
	return routines
}

// flags returns the names of the kernel.passKind constants whose union selects r.
func (r routine) flags() []string {
	flags := []string{string(r.pass)}
	if r.countsCells {
		flags = append(flags, "flagCount")
	}
	if r.unprimed {
		flags = append(flags, "flagUnprimed")
	}
	return flags
}

func (r routine) writesCells() bool { return r.pass != passPrimeFirst && r.pass != passPrimeSecond }

// beginsTileColumn reports whether r computes a tile column's first pencil, whose row halo is not yet prefetched.
func (r routine) beginsTileColumn() bool { return r.unprimed || r.pass == pass3D }

func (r routine) slabCount() int {
	if r.pass == passFused {
		return 2
	}
	return 1
}

// warmupBrickCount returns the number of source bricks that are read before the first step.
func (r routine) warmupBrickCount() int {
	if r.softwarePipelined {
		return 3
	}
	return 2
}

// warmupBrickIndex returns the source brick that warmup block blockIndex reads. Brick 0 precedes
// the pencil's first brick. It is read last, so that on the symmetry plane a software-pipelined
// routine can copy the sum of brick 2 instead.
func (r routine) warmupBrickIndex(blockIndex int) int { return (blockIndex + 1) % r.warmupBrickCount() }

// columnHaloCount returns the number of column halo vectors that r keeps in registers.
// That of slab i stays in register i for a whole traversal of the pencil.
func (r routine) columnHaloCount() int {
	if !r.writesCells() {
		return 0
	}
	return r.slabCount()
}

// brickStreams returns the streams that advance with each brick.
func (r routine) brickStreams() (streams []stream) {
	for slab := range r.slabCount() {
		streams = append(streams, stream{fieldPrefetch, slab}, stream{fieldSrc, slab}, stream{fieldCenter, slab})
		if r.writesCells() {
			streams = append(streams, stream{fieldDst, slab})
		}
	}
	return streams
}

// rowStreams returns the streams that advance with each vector of rows.
func (r routine) rowStreams() []stream {
	if !r.writesCells() {
		return r.brickStreams()
	}
	return append(r.brickStreams(), stream{field: fieldColumnHalo})
}

// A body is the dataflow graph of a routine. Each block reads one source brick per slab.
type body struct{ warmup, steps []*basicBlock }

func (b body) blocks() []*basicBlock { return slices.Concat(b.warmup, b.steps) }

// buildBody returns the dataflow graph of r. Three neighbors along an axis are summed as
// a pair plus a third term, and each pair is shared by two outputs:
//
//	even step: has a, b; loads c; outputs a + (b+c); keeps c, b+c
//	odd step:  has c, b+c; loads d; outputs (b+c) + d; keeps c, d
//
// Along z the two live values are in registers, and the steps alternate within one call.
// Along w they are in the partial sums in memory, and the caller alternates passEven and
// passOdd, unless passFused does both.
func (r routine) buildBody() body {
	blocks := make([]*basicBlock, r.warmupBrickCount()+2)
	for i := range blocks {
		blocks[i] = newBasicBlock(r.columnHaloCount())
	}
	b := body{blocks[:r.warmupBrickCount()], blocks[r.warmupBrickCount():]}
	if r.pass == pass3D {
		for i, t := range r.sumAlongZ(b, 0, addRulePair) {
			r.applyRule(b.steps[i], 0, t, loadCenterCells(0))
		}
		return b
	}
	var sums [2][]sum // the sums over x, y and z, indexed by step and source slab
	for slab := range r.slabCount() {
		for i, t := range r.sumAlongZ(b, slab, addPair) {
			sums[i] = append(sums[i], addThird(t.pair, t.third))
		}
	}
	for i, step := range b.steps {
		r.sumAlongW(step, sums[i])
	}
	return b
}

// firstSlabOnly returns b, a step of passFused, reduced for a last brick that the second slab lacks.
// No later slab has that brick either, so the partial sums are not stored.
func (b *basicBlock) firstSlabOnly() *basicBlock {
	isOutsideFirstSlab := func(n *node) bool { return n.ref.stream != stream{fieldDst, 0} }
	return &basicBlock{
		inputs:      b.inputs,
		effects:     slices.DeleteFunc(slices.Clone(b.effects), isOutsideFirstSlab),
		results:     []*node{b.results[0], b.inputs[1].shifted(opShiftLeft, haloWidth)},
		pinnedCount: b.pinnedCount,
	}
}

// loadCenterCells returns the cells of a source slab at the center of the step's neighborhoods.
func loadCenterCells(slab int) *node {
	return newLoad(memoryRef{stream{fieldCenter, slab}, 1}).shifted(opShiftRight, 1)
}

// A partialSum3 is three neighboring sums, two of which are already added.
type partialSum3 struct {
	pair  pairSum
	third sum
}

// sumAlongZ loads the source bricks of slab, and returns the three sums around the brick of each step.
func (r routine) sumAlongZ(b body, slab int, add func(b, c sum) pairSum) [2]partialSum3 {
	evenStep := b.steps[0]
	oddStep := b.steps[1]
	loadSum := func() []*node { return sumAlongXY(stream{fieldSrc, slab}).planes() }
	var liveSums []*node // the planes of the sums loaded so far, in z order
	for i, current := range b.warmup {
		insertIndex := min(r.warmupBrickIndex(i)*sumPlanes, len(liveSums))
		liveSums = slices.Insert(liveSums, insertIndex, loadSum()...)
		liveSums = current.passValues(b.blocks()[i+1], liveSums)
	}
	liveSums = append(liveSums, loadSum()...)
	older := sum(liveSums)
	newer := sum(liveSums[sumPlanes:])
	rest := liveSums[2*sumPlanes:]
	pair := add(newer, sum(rest))
	livePair := evenStep.passValues(oddStep, pair)
	rest = evenStep.passValues(oddStep, rest)
	rest = append(rest, loadSum()...)
	oddStep.results = append(oddStep.results, rest...)
	return [2]partialSum3{{pair, older}, {livePair, sum(rest[sumPlanes:])}}
}

// sumAlongXY sums each 3×3 neighborhood in a brick of s: along y with loads at three
// offsets, then along x with shifts. The top two bits of the result are invalid.
func sumAlongXY(s stream) sum {
	ones, twos := addCells(newLoad(memoryRef{s, 0}), newLoad(memoryRef{s, 1}), newLoad(memoryRef{s, 2}))
	shiftSum := func(x int) smallSum {
		return smallSum{ones.shifted(opShiftRight, x), twos.shifted(opShiftRight, x)}
	}
	return addSmallSums(smallSum{ones, twos}, shiftSum(1), shiftSum(2))
}

// sumAlongW adds the stored partial sums to next and applies the rule. The partial sums also
// contain the cells of the preceding slab, because new cells have overwritten that slab.
func (r routine) sumAlongW(step *basicBlock, next []sum) {
	const (
		olderSlot = 0
		newerSlot = sumPlanes
		cellSlot  = 2 * sumPlanes
	)
	slotRef := func(slot int) memoryRef { return memoryRef{stream{field: fieldPartialSums}, slot} }
	loadPlane := func(slot int) *node {
		if r.unprimed {
			return newZero()
		}
		return newLoad(slotRef(slot))
	}
	loadSum := func(slot int) sum { return sum{loadPlane(slot), loadPlane(slot + 1), loadPlane(slot + 2)} }
	storePlanes := func(slot int, planes ...*node) {
		for i, value := range planes {
			step.effects = append(step.effects, newStore(slotRef(slot+i), value))
		}
	}
	last := len(next) - 1
	cells := loadPlane(cellSlot)
	finishOddStep := func(pair pairSum, active *node) {
		storePlanes(newerSlot, next[last].planes()...)
		r.applyRule(step, last, partialSum3{pair, next[last]}, active)
	}
	switch r.pass {
	case passPrimeFirst:
		storePlanes(olderSlot, next[0].planes()...)
		return
	case passPrimeSecond:
		storePlanes(newerSlot, next[0].planes()...)
	case passOdd:
		finishOddStep(loadSum(newerSlot).planes(), cells)
	case passEven, passFused:
		pair := addRulePair(loadSum(newerSlot), next[0])
		storePlanes(olderSlot, next[0].planes()...)
		r.applyRule(step, 0, partialSum3{pair, loadSum(olderSlot)}, cells)
		if r.pass == passFused {
			finishOddStep(pair, loadCenterCells(0))
		} else {
			storePlanes(newerSlot, pair...)
		}
	}
	storePlanes(cellSlot, loadCenterCells(last))
}

// applyRule stores the new cells of slab. A left shift drops their two invalid bits and frees the
// halo bits. Those are filled from the top of the column halo, and the halo bits for the next
// column are shifted in at its bottom.
func (r routine) applyRule(step *basicBlock, slab int, t partialSum3, active *node) {
	next := computeNextState(t.pair, t.third, active)
	shiftedCells := next.shifted(opShiftLeft, haloWidth)
	halo := step.inputs[slab]
	word := shiftedCells.funnelShift(halo, r.hasFunnel)
	step.results[slab] = halo.shifted(opShiftLeft, haloWidth).funnelShift(word, r.hasFunnel)
	destination := memoryRef{stream{fieldDst, slab}, haloWidth}
	step.effects = append(step.effects, newStore(destination, word))
	if r.countsCells {
		if r.countsInPlace {
			shiftedCells = next.shifted(opShiftLeft, haloWidth) // a separate node, because counting overwrites it
		}
		step.effects = append(step.effects, &node{op: opCount, ref: destination, args: []*node{shiftedCells}})
	}
}
