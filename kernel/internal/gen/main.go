// Gen writes the kernels of package kernel into the current directory. With the argument "layers"
// it writes the same circuits for package hyper instead, and with "opencl" for the GPU engine.
//
// circuit.go defines the logic and routine.go arranges it into loops, independently of the
// processor. program.go lowers the result for a processor, using ternary.go, schedule.go and
// registers.go. x86.go, neon.go and portable.go emit the source text. To add an instruction set,
// implement emitter, add it to listTargets, and register it in package kernel with the CPU features
// that it requires.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/format"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
)

const (
	signature = "(words []uint64, args *pencilArgs) int"

	// peakLoopOps equals peakLoopOps in the benchmark of package kernel.
	peakLoopOps = 96
	// peakLoopChainCount is the number of independent dependency chains:
	// enough for four execution units with a latency of three cycles.
	peakLoopChainCount = 12
)

// A target describes one kernel to generate.
type target struct {
	name        string
	displayName string // name as it is capitalized inside a Go identifier
	arch        string // GOARCH, or "" for any
	lanes       int    // words in a vector
	targetFeatures
	assembly *assemblyTarget // nil for plain Go; if non-nil, softwarePipelined must be true
}

func listTargets() []target {
	narrowVectors := targetFeatures{softwarePipelined: true}
	wideVectors := targetFeatures{softwarePipelined: true, fusesSlabs: true, countsInPlace: true}
	withFunnel := wideVectors
	withFunnel.hasFunnel = true
	// Counting reserves one of AVX-512's 32 registers, or three without VPOPCNTDQ, and two of NEON's.
	return []target{
		{
			name:           "avx512",
			displayName:    "AVX512",
			arch:           "amd64",
			lanes:          8,
			targetFeatures: withFunnel,
			assembly: &assemblyTarget{
				machineModel: machineModel{registerCount: 31, latency: 3, foldsGateLoads: true, foldsShiftLoads: true},
				hasTernary:   true,
				newEmitter:   func(s *sourceFile) emitter { return x86{sourceFile: s, lanes: 8, hasPopcount: true} },
			},
		},
		{
			name:           "avx512bw",
			displayName:    "AVX512BW",
			arch:           "amd64",
			lanes:          8,
			targetFeatures: wideVectors,
			assembly: &assemblyTarget{
				machineModel: machineModel{registerCount: 29, latency: 1, foldsGateLoads: true, foldsShiftLoads: true},
				hasTernary:   true,
				newEmitter:   func(s *sourceFile) emitter { return x86{sourceFile: s, lanes: 8} },
			},
		},
		{
			name:           "avx2",
			displayName:    "AVX2",
			arch:           "amd64",
			lanes:          4,
			targetFeatures: narrowVectors,
			assembly: &assemblyTarget{
				machineModel: machineModel{registerCount: 16, latency: 1, foldsGateLoads: true},
				newEmitter:   func(s *sourceFile) emitter { return x86{sourceFile: s, lanes: 4} },
			},
		},
		{
			name:           "neon",
			displayName:    "NEON",
			arch:           "arm64",
			lanes:          neonLanes,
			targetFeatures: narrowVectors,
			assembly: &assemblyTarget{
				machineModel: machineModel{registerCount: 30, latency: 2},
				newEmitter:   func(s *sourceFile) emitter { return neon{s} },
			},
		},
		{
			name:        "portable",
			displayName: "Portable",
			lanes:       1,
		},
	}
}

func main() {
	if slices.Equal(os.Args[1:], []string{"layers"}) {
		if err := writeHyperCircuits(); err != nil {
			log.Fatal(err)
		}
		return
	}
	if slices.Equal(os.Args[1:], []string{"opencl"}) {
		if err := writeOpenCL(); err != nil {
			log.Fatal(err)
		}
		return
	}
	err := errors.Join(writePopcntStrided(), writeSumBricks())
	for _, t := range listTargets() {
		err = errors.Join(err, t.writeFiles())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func (t target) writeFiles() error {
	baseName := t.name + "_gen"
	goFile := newSourceFile(t.assembly != nil)
	goFile.writeLine("package kernel\n")
	var assemblyErr error
	if t.assembly == nil {
		writePortable(goFile, t)
	} else {
		baseName += "_" + t.arch
		for _, r := range t.listRoutines() {
			goFile.writeLine("//go:noescape\nfunc %s%s\n", t.functionName(r), signature)
		}
		goFile.writeLine("func %sPeakLoop(iterationCount int)", t.name)
		assemblyFile := newSourceFile(true)
		t.assembly.writeAssembly(assemblyFile, t)
		assemblyErr = os.WriteFile(baseName+".s", assemblyFile.Bytes(), 0o666)
	}
	t.writeDispatch(goFile)
	formatted, err := format.Source(goFile.Bytes())
	if err != nil {
		return err
	}
	goErr := os.WriteFile(baseName+".go", formatted, 0o666)
	return errors.Join(assemblyErr, goErr)
}

func (t target) writeDispatch(s *sourceFile) {
	s.writeLine("\nfunc %sStepPencils(words []uint64, it *pencilIterator) (population int) {", t.name)
	s.writeIndented("for {\npass := it.nextPencil()\nit.args.annotateRace(pass, words)\nswitch pass {")
	for _, r := range t.listRoutines() {
		s.writeIndented("case %s:", strings.Join(r.flags(), " | "))
		s.writeIndented("population += %s(words, &it.args)", t.functionName(r))
	}
	s.writeLine("default:\nreturn population\n}\n}\n}\n\nfunc new%sKernel() Kernel {", t.displayName)
	s.writeIndented("return Kernel{name: %q, lanes: %d, fusesSlabs: %v, opsPerVector: %v, runPeakLoop: %[1]sPeakLoop}",
		t.name, t.lanes, t.fusesSlabs, t.countOpsPerVector())
	s.writeLine("}")
}

// countOpsPerVector returns the average number of gates and shifts per new vector in 4D.
func (t target) countOpsPerVector() float64 {
	var steps []*basicBlock
	baseFeatures := targetFeatures{hasFunnel: t.hasFunnel}
	for _, p := range []pass{passEven, passOdd} {
		r := routine{pass: p, targetFeatures: baseFeatures}
		b := r.buildBody()
		if t.assembly != nil {
			b = t.assembly.buildFusedBody(r, newDeterministicRand())
		}
		steps = append(steps, b.steps[:]...)
	}
	total := 0
	for _, step := range steps {
		for _, n := range step.listNodes() {
			if len(n.args) > 0 && !n.isEffect() {
				total++
			}
		}
	}
	return float64(total) / float64(len(steps))
}

func (t target) functionName(r routine) string {
	name := t.name
	for _, flag := range r.flags() {
		name += strings.TrimPrefix(strings.TrimPrefix(flag, "pass"), "flag")
	}
	return name
}

// newDeterministicRand returns a generator with a fixed seed, so that the output is reproducible.
func newDeterministicRand() *rand.Rand { return rand.New(rand.NewPCG(2020, 17)) }

// A sourceFile buffers the text of a generated file.
type sourceFile struct{ bytes.Buffer }

// newSourceFile returns a buffer with the header of a generated file. If assembly
// is true, a build constraint excludes the file from purego builds.
func newSourceFile(assembly bool) *sourceFile {
	s := &sourceFile{}
	s.writeLine("// Code generated by go generate; DO NOT EDIT.\n")
	if assembly {
		s.writeLine("//go:build !purego\n")
	}
	return s
}

func (s *sourceFile) writeLine(format string, args ...any)     { fmt.Fprintf(s, format+"\n", args...) }
func (s *sourceFile) writeIndented(format string, args ...any) { s.writeLine("\t"+format, args...) }
