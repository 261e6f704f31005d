package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// A machineModel describes a processor for the scheduler.
type machineModel struct {
	registerCount   int
	latency         int  // cycles from a gate to its result
	foldsGateLoads  bool // a gate can take one operand from memory
	foldsShiftLoads bool // a shift can take its operand from memory
}

// An operand is a value in a register, or a load folded into the instruction.
type operand struct {
	value    *node
	register int
}

func (o operand) inMemory() bool { return o.register == noRegister }

// An instruction is a node with registers assigned. If node is nil, it is a register copy.
type instruction struct {
	node   *node
	result int
	args   []operand
}

// newRegisterCopy returns the instruction that copies the register from to the register to.
func newRegisterCopy(from, to int) instruction {
	return instruction{result: to, args: []operand{{register: from}}}
}

// A scheduledBlock is a basic block after scheduling and register allocation.
type scheduledBlock struct {
	code    []instruction
	results []int // the register of each result
}

// freeRegister returns the lowest register that is not live at the end of the block.
func (block scheduledBlock) freeRegister() (register int) {
	for slices.Contains(block.results, register) {
		register++
	}
	return register
}

// A program is a scheduled body. lastSteps are the steps for the last brick, which do not read a
// following brick. singleSlabSteps replace lastSteps in passFused if the second slab is shorter.
type program struct{ warmup, steps, lastSteps, singleSlabSteps []scheduledBlock }

// scheduleRoutine schedules each block of b and allocates its registers. The second
// step's results are in the first step's input registers, which closes the loop.
func (m machineModel) scheduleRoutine(r routine, b body, random *rand.Rand) (p program) {
	var pinnedRegisters []int
	for register := range b.steps[0].pinnedCount {
		pinnedRegisters = append(pinnedRegisters, register)
	}
	pinnedTargets := requireRegisters(pinnedRegisters)
	inputs := pinnedRegisters
	for _, current := range b.warmup {
		block := m.findBestSchedule(current, inputs, pinnedTargets, random)
		p.warmup = append(p.warmup, block)
		inputs = block.results
	}
	for i, targets := range []registerTargets{firstStepTargets(b.steps[1], inputs), requireRegisters(inputs)} {
		lastStep := m.findBestSchedule(b.steps[i].withoutLiveOut(), inputs, pinnedTargets, random)
		p.lastSteps = append(p.lastSteps, lastStep)
		if r.pass == passFused {
			singleSlabStep := m.findBestSchedule(b.steps[i].firstSlabOnly(), inputs, pinnedTargets, random)
			p.singleSlabSteps = append(p.singleSlabSteps, singleSlabStep)
		}
		block := m.findBestSchedule(b.steps[i], inputs, targets, random)
		p.steps = append(p.steps, block)
		inputs = block.results
	}
	return p
}

// firstStepTargets returns the register targets of the first step. A value that second
// only passes through prefers its register in loopInputs, which avoids a copy.
func firstStepTargets(second *basicBlock, loopInputs []int) registerTargets {
	targets := registerTargets{requiredCount: second.pinnedCount}
	for i, input := range second.inputs {
		register := noRegister
		if i < second.pinnedCount {
			register = loopInputs[i]
		} else if resultIndex := slices.Index(second.results, input); resultIndex >= 0 {
			register = loopInputs[resultIndex]
		}
		targets.registers = append(targets.registers, register)
	}
	return targets
}

// instructionCost is the cost of one instruction in cycles. A short stall is cheaper than
// a copy, especially if two hardware threads share a core's decoder.
const instructionCost = 0.5

// findBestSchedule returns the cheapest of many randomized schedules of b, whose inputs are in the registers inputs.
func (m machineModel) findBestSchedule(
	b *basicBlock, inputs []int, targets registerTargets, random *rand.Rand,
) scheduledBlock {
	const attemptCount = 300
	best := scheduledBlock{}
	bestCost := math.Inf(1)
	for range attemptCount {
		s := newScheduler(m, b, inputs)
		block := s.scheduleBlock(random)
		if !m.assignRegisters(&block, s.intervals, targets) {
			continue
		}
		if cost := s.clock + instructionCost*float64(len(block.code)); cost < bestCost {
			best = block
			bestCost = cost
		}
	}
	if math.IsInf(bestCost, 1) {
		panic(fmt.Sprintf("no schedule of a basic block fits %d registers in %d attempts",
			m.registerCount, attemptCount))
	}
	return best
}
