package main

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// An emitter writes the parts of a routine in one instruction set.
type emitter interface {
	describeRegisters() string
	emitPrologue(r routine)          // loads the pointers for the last vector of rows
	beginRowVector(r routine)        // loads the column halos
	seekWarmup(r routine, brick int) // brick 0 precedes the pencil's first brick
	seekLoop(r routine)
	emitInstruction(instruction)
	nextBrick(r routine)     // also prefetches
	jumpIfDone(label string) // jumps if only the last brick remains
	jumpUnlessDone(label string)
	jumpIfOnSymmetryPlane(label string)
	jumpTo(label string)
	// endRowVector stores the column halos, and jumps to label with the preceding vector of rows if there is one.
	endRowVector(r routine, label string)
	emitEpilogue(r routine) // completes the row halo swap, unless the loop did it, and returns
	emitPeakLoop()          // emits the body of the function that measures the peak instruction rate
}

// A haloSwapEmitter swaps the row halo inside the brick loop, which hides the memory latency. The
// swap happens in the first vector of rows, which is processed last and is the last to read the old halo.
type haloSwapEmitter interface {
	jumpUnlessSwapping(label string)
	nextBrickWithSwap(r routine, slabCount, scratchRegister int) // nextBrick, plus the swap for slabCount slabs
	prefetchRowHalo(r routine)                                   // prefetches the row halos of two bricks
}

// A fusedPassEmitter also supports passFused.
type fusedPassEmitter interface {
	jumpIfEqualLength(label string) // jumps if both slabs have the same number of bricks
}

// An assemblyTarget is a kernel written in Go assembly.
type assemblyTarget struct {
	machineModel
	hasTernary bool
	newEmitter func(*sourceFile) emitter
}

func (t assemblyTarget) buildFusedBody(r routine, random *rand.Rand) body {
	b := r.buildBody()
	if t.hasTernary {
		for _, block := range b.blocks() {
			fuseTernary(block, random)
		}
	}
	return b
}

func (t assemblyTarget) writeAssembly(s *sourceFile, k target) {
	a := t.newEmitter(s)
	s.writeLine("#include \"go_asm.h\"\n#include \"textflag.h\"\n")
	s.writeLine("// %s", strings.ReplaceAll(a.describeRegisters(), "\n", "\n// "))
	for _, r := range k.listRoutines() {
		random := newDeterministicRand()
		s.writeLine("\n// func %s%s", k.functionName(r), signature)
		s.writeLine("TEXT ·%s(SB), NOSPLIT, $128-40", k.functionName(r))
		fusedBody := t.buildFusedBody(r, random)
		w := routineWriter{
			sourceFile: s,
			emitter:    a,
			routine:    r,
			program:    t.scheduleRoutine(r, fusedBody, random),
		}
		w.writeRoutine()
	}
	s.writeLine("\n// func %sPeakLoop(iterationCount int)", k.name)
	s.writeLine("TEXT ·%sPeakLoop(SB), NOSPLIT, $0-8", k.name)
	a.emitPeakLoop()
}

// A routineWriter writes the basic blocks of one routine, and the jumps between them.
type routineWriter struct {
	*sourceFile
	emitter
	routine
	program
}

func (w routineWriter) writeRoutine() {
	w.emitPrologue(w.routine)
	w.writeLine("rowVector:")
	w.beginRowVector(w.routine)
	w.writeWarmup()
	w.seekLoop(w.routine)
	w.jumpIfDone("endEven")
	// The rows that swap the row halo have a separate loop, which avoids a branch per brick.
	if e, ok := w.asHaloSwapEmitter(); ok {
		e.jumpUnlessSwapping("steps")
		w.writeLine("swappingSteps:")
		e.prefetchRowHalo(w.routine)
		w.writeLoop("swappingSteps", func(block scheduledBlock) {
			e.nextBrickWithSwap(w.routine, w.slabCount(), block.freeRegister())
		})
		w.jumpTo("endEven")
	}
	w.writeLine("steps:")
	w.writeLoop("steps", func(scheduledBlock) { w.nextBrick(w.routine) })
	w.writeLastSteps()
	w.endRowVector(w.routine, "rowVector")
	w.emitEpilogue(w.routine)
}

// asHaloSwapEmitter returns the emitter and true if the routine swaps the row halo inside its loop.
func (w routineWriter) asHaloSwapEmitter() (haloSwapEmitter, bool) {
	e, ok := w.emitter.(haloSwapEmitter)
	return e, ok && w.writesCells()
}

// writeLoop writes the loop over all bricks but the last. The loop exits to endOdd if
// the last brick needs the odd step, and falls through if it needs the even step.
func (w routineWriter) writeLoop(label string, advance func(previous scheduledBlock)) {
	w.emitBlock(w.steps[0])
	advance(w.steps[0])
	w.jumpIfDone("endOdd")
	w.emitBlock(w.steps[1])
	advance(w.steps[1])
	w.jumpUnlessDone(label)
}

func (w routineWriter) writeWarmup() {
	for i, block := range w.program.warmup {
		brick := w.warmupBrickIndex(i)
		if brick == 0 {
			w.jumpIfOnSymmetryPlane("onSymmetryPlane")
		}
		w.seekWarmup(w.routine, brick)
		w.emitBlock(block)
		if brick == 0 {
			w.jumpTo("warmupDone")
			w.writeLine("onSymmetryPlane:")
			w.emitBlock(copySymmetricSums(w.routine, block.results))
			w.writeLine("warmupDone:")
		}
	}
}

func (w routineWriter) writeLastSteps() {
	emitLastStep := func(block scheduledBlock, slabCount int) {
		w.emitBlock(block)
		if e, ok := w.asHaloSwapEmitter(); ok {
			e.jumpUnlessSwapping("lastBrick")
			e.nextBrickWithSwap(w.routine, slabCount, block.freeRegister())
			w.jumpTo("done")
		} else {
			w.jumpTo("lastBrick")
		}
	}
	for i, label := range []string{"endEven", "endOdd"} {
		w.writeLine("%s:", label)
		if w.pass == passFused {
			w.emitter.(fusedPassEmitter).jumpIfEqualLength(label + "BothSlabs")
			emitLastStep(w.singleSlabSteps[i], 1)
			w.writeLine("%sBothSlabs:", label)
		}
		emitLastStep(w.lastSteps[i], w.slabCount())
	}
	w.writeLine("lastBrick:")
	w.nextBrick(w.routine)
	w.writeLine("done:")
}

func (w routineWriter) emitBlock(block scheduledBlock) {
	for _, in := range block.code {
		w.emitInstruction(in)
	}
}

// copySymmetricSums returns the replacement for the last warmup block on the symmetry plane: it copies
// each slab's sum of brick 2 to that of brick 0. results are the registers of the replaced block's results.
func copySymmetricSums(r routine, results []int) (block scheduledBlock) {
	for sums := range slices.Chunk(results[r.columnHaloCount():], r.warmupBrickCount()*sumPlanes) {
		for plane := range sumPlanes {
			block.code = append(block.code, newRegisterCopy(sums[2*sumPlanes+plane], sums[plane]))
		}
	}
	return block
}
