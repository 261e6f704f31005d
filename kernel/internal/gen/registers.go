package main

import (
	"math"
	"slices"
)

// noRegister marks an unallocated live interval, a result without a target, and a memory operand.
const noRegister = -1

// liveOut is the end of a live interval that contains a result of the block.
const liveOut = math.MaxInt

// A liveInterval is the range [start, end) of instructions during which a register contains one
// value, and then each value that overwrites it in place. The scheduler refers to intervals by
// index, and this file maps those indices to registers.
type liveInterval struct{ start, end, register int }

// registerTargets lists the register for each leading result of a block. The first requiredCount
// are mandatory; the others are preferences that avoid a copy in a later block.
type registerTargets struct {
	registers     []int
	requiredCount int
}

func requireRegisters(registers []int) registerTargets {
	return registerTargets{registers, len(registers)}
}

// assignRegisters replaces the interval indices in block with registers.
// It returns false if there are too few registers.
func (m machineModel) assignRegisters(block *scheduledBlock, intervals []liveInterval, targets registerTargets) bool {
	if !m.colorIntervals(intervals, block.results, targets) {
		return false
	}
	for i := range block.code {
		in := &block.code[i]
		if !in.node.isEffect() {
			in.result = intervals[in.result].register
		}
		for j, arg := range in.args {
			if !arg.inMemory() {
				in.args[j].register = intervals[arg.register].register
			}
		}
	}
	for i, result := range block.results {
		block.results[i] = intervals[result].register
	}
	return m.resolveMoves(block, targets)
}

// colorIntervals assigns a register to each interval: first each result's target if that is
// free, then the others by best fit. It returns false if there are too few registers.
func (m machineModel) colorIntervals(intervals []liveInterval, results []int, targets registerTargets) bool {
	// findNextUse returns the start of the first interval in register that ends after interval.start, or liveOut.
	findNextUse := func(register int, interval *liveInterval) int {
		until := liveOut
		for _, other := range intervals {
			if other.register == register && other.end > interval.start {
				until = min(until, other.start)
			}
		}
		return until
	}
	for i, register := range targets.registers {
		interval := &intervals[results[i]]
		needsTarget := interval.register == noRegister && register != noRegister
		if needsTarget && findNextUse(register, interval) == liveOut {
			interval.register = register
		}
	}
	for i := range intervals {
		interval := &intervals[i]
		if interval.register != noRegister {
			continue
		}
		// Best fit leaves the larger gaps for longer intervals. A result avoids the targets of other results.
		best := noRegister
		bestUntil := 0
		for register := range m.registerCount {
			until := findNextUse(register, interval)
			if until < interval.end {
				continue
			}
			bestIsOtherTarget := interval.end == liveOut && slices.Contains(targets.registers, best)
			if best == noRegister || until < bestUntil || bestIsOtherTarget {
				best = register
				bestUntil = until
			}
		}
		interval.register = best
		if best == noRegister {
			return false
		}
	}
	return true
}

// resolveMoves appends the copies that move block's results to their targets. It returns
// false if a cycle of copies needs a temporary register and none is free.
func (m machineModel) resolveMoves(block *scheduledBlock, targets registerTargets) bool {
	emitMove := func(result, to int) {
		block.code = append(block.code, newRegisterCopy(block.results[result], to))
		block.results[result] = to
	}
	for {
		blockingIndex := -1
		moved := false
		for i, register := range targets.registers {
			switch occupantIndex := slices.Index(block.results, register); {
			case register == noRegister || occupantIndex == i:
			case occupantIndex < 0:
				emitMove(i, register)
				moved = true
			case i < targets.requiredCount:
				blockingIndex = occupantIndex
			}
		}
		switch {
		case moved:
		case blockingIndex < 0:
			return true
		case block.freeRegister() >= m.registerCount:
			return false
		default:
			emitMove(blockingIndex, block.freeRegister())
		}
	}
}
