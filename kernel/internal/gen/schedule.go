package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// A scheduler computes one randomized schedule of a basic block. It is a list scheduler
// for an in-order processor, because dependency chains that are interleaved in the code
// overlap without filling an out-of-order processor's queues.
type scheduler struct {
	machineModel
	block             *basicBlock
	unscheduled       []*node
	values            map[*node]*nodeState
	intervals         []liveInterval
	freeRegisterCount int     // number of free registers; if negative, register allocation will fail
	stallCost         float64 // weight of a stall, varied between attempts: avoiding stalls raises register pressure
	clock             float64
	code              []instruction
}

// A nodeState is the scheduler's state for one node.
type nodeState struct {
	remainingUses int     // number of uses by unscheduled nodes and by the block's results
	height        int     // operations on the longest path to a result or effect
	readyTime     float64 // cycle in which the value is ready, or +Inf until the node is issued
	interval      int     // index into intervals, or noRegister
}

func newScheduler(m machineModel, b *basicBlock, inputs []int) *scheduler {
	s := &scheduler{
		machineModel:      m,
		block:             b,
		values:            map[*node]*nodeState{},
		freeRegisterCount: m.registerCount,
	}
	nodes := b.listNodes()
	for _, n := range nodes {
		s.values[n] = &nodeState{interval: noRegister}
	}
	for _, n := range slices.Backward(nodes) {
		for _, arg := range n.args {
			s.values[arg].remainingUses++
			s.values[arg].height = max(s.values[arg].height, s.values[n].height+1)
		}
		if len(n.args) > 0 {
			s.unscheduled = append(s.unscheduled, n)
			s.values[n].readyTime = math.Inf(1)
		}
	}
	for _, result := range b.results {
		s.values[result].remainingUses++
	}
	for i, input := range b.inputs {
		if s.values[input] != nil {
			s.bindInterval(input, s.newInterval(-1, inputs[i]))
		}
	}
	return s
}

// scheduleBlock returns the instructions, with interval indices instead of registers.
func (s *scheduler) scheduleBlock(random *rand.Rand) (scheduled scheduledBlock) {
	s.stallCost = 5 * random.Float64()
	for len(s.unscheduled) > 0 {
		next := -1
		bestPriority := math.Inf(-1)
		for i, n := range s.unscheduled {
			if !s.canIssue(n) {
				continue
			}
			priority := s.computePriority(n) + 2*random.Float64()
			if priority > bestPriority {
				next = i
				bestPriority = priority
			}
		}
		n := s.unscheduled[next]
		s.unscheduled = slices.Delete(s.unscheduled, next, next+1)
		s.issueNode(n)
	}
	for _, result := range s.block.results {
		scheduled.results = append(scheduled.results, s.values[result].interval)
	}
	scheduled.code = s.code
	return scheduled
}

func (s *scheduler) inRegister(n *node) bool { return s.values[n].interval != noRegister }

func (s *scheduler) canIssue(n *node) bool {
	if math.IsInf(s.startTime(n), 1) {
		return false
	}
	if n.op != opStore {
		return true
	}
	// A slot of the partial sums must be loaded before it is overwritten.
	for _, user := range s.unscheduled {
		for _, arg := range user.args {
			if user != n && arg.op == opLoad && arg.ref == n.ref && !s.inRegister(arg) {
				return false
			}
		}
	}
	return true
}

// computePriority favors nodes on the critical path and nodes that do not stall. As
// register pressure rises, it increasingly favors nodes that free registers.
func (s *scheduler) computePriority(n *node) float64 {
	pressureDelta := 1
	if n.isEffect() {
		pressureDelta = 0
	}
	for _, arg := range n.args {
		if !s.inRegister(arg) {
			pressureDelta++
		}
		if s.values[arg].remainingUses == 1 {
			pressureDelta--
		}
	}
	stall := s.startTime(n) - s.clock
	freeCount := max(s.freeRegisterCount, 0)
	pressureCost := 24 * float64(pressureDelta) / float64(1+freeCount*freeCount)
	return float64(s.values[n].height) - s.stallCost*stall - pressureCost
}

func (s *scheduler) startTime(n *node) float64 {
	start := s.clock
	for _, arg := range n.args {
		start = max(start, s.values[arg].readyTime)
	}
	return start
}

// issueNode appends the loads that n needs, and then n.
func (s *scheduler) issueNode(n *node) {
	const issueWidth = 4
	s.clock = s.startTime(n) + 1.0/issueWidth
	s.values[n].readyTime = s.clock + float64(s.latency)

	in := instruction{node: n}
	folded := s.findFoldableLoad(n)
	for _, arg := range n.args {
		if arg != folded && !s.inRegister(arg) {
			s.values[arg].readyTime = s.clock
			interval := s.newInterval(len(s.code), noRegister)
			s.bindInterval(arg, interval)
			s.code = append(s.code, instruction{node: arg, result: interval})
		}
		in.args = append(in.args, operand{arg, s.values[arg].interval})
	}
	if n.op == opTernary {
		// Zen 5 issues two ternary gates per cycle, but four if the overwritten input
		// is the last to become ready. So the inputs are sorted latest first.
		slices.SortStableFunc(in.args, func(a, b operand) int {
			return cmp.Compare(s.values[b.value].readyTime, s.values[a.value].readyTime)
		})
	}
	released := s.releaseArgs(in)
	switch {
	case n.isEffect():
	case len(released) > 0 && (n.op == opTernary || n.op == opFunnel):
		// These instructions overwrite an input, or have a false dependency on their destination.
		in.result = s.bindInterval(n, released[0])
	default:
		if n.op == opTernary {
			s.clock += instructionCost // the emitter has to copy an input first
		}
		in.result = s.bindInterval(n, s.newInterval(len(s.code), noRegister))
	}
	s.code = append(s.code, in)
}

// releaseArgs ends the live intervals of the arguments whose last use is in, and returns their indices.
func (s *scheduler) releaseArgs(in instruction) (intervals []int) {
	for _, arg := range in.args {
		v := s.values[arg.value]
		v.remainingUses--
		if v.remainingUses == 0 && !arg.inMemory() {
			s.intervals[v.interval].end = len(s.code)
			intervals = append(intervals, v.interval)
			s.freeRegisterCount++
		}
	}
	return intervals
}

// findFoldableLoad returns a load that only n uses and that can be its memory operand, or nil.
func (s *scheduler) findFoldableLoad(n *node) *node {
	for i, arg := range n.args {
		// On x86 only the last operand can be in memory, and for and-not that is the uncomplemented one.
		foldsIntoGate := s.foldsGateLoads && n.isGate() && (n.op != opAndNot || i == 0)
		foldsIntoShift := s.foldsShiftLoads && n.op == opShiftRight
		allowed := foldsIntoGate || foldsIntoShift
		if allowed && arg.op == opLoad && s.values[arg].remainingUses == 1 && !s.inRegister(arg) {
			return arg
		}
	}
	return nil
}

func (s *scheduler) newInterval(start, register int) int {
	s.intervals = append(s.intervals, liveInterval{start: start, register: register})
	return len(s.intervals) - 1
}

// bindInterval stores n in the live interval with the index interval, and returns that index.
func (s *scheduler) bindInterval(n *node, interval int) int {
	s.values[n].interval = interval
	s.intervals[interval].end = liveOut
	s.freeRegisterCount--
	return interval
}
