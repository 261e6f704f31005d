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

	peakLoopOps        = 96 // equal to peakLoopOps in the benchmark of package kernel
	peakLoopChainCount = 12 // independent dependency chains: enough for four execution units with a latency of three cycles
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
		{"avx512", "AVX512", "amd64", 8, withFunnel, &assemblyTarget{machineModel{31, 3, true, true}, true, func(s *sourceFile) emitter { return x86{s, 8, true} }}},
		{"avx512bw", "AVX512BW", "amd64", 8, wideVectors, &assemblyTarget{machineModel{29, 1, true, true}, true, func(s *sourceFile) emitter { return x86{s, 8, false} }}},
		{"avx2", "AVX2", "amd64", 4, narrowVectors, &assemblyTarget{machineModel{16, 1, true, false}, false, func(s *sourceFile) emitter { return x86{s, 4, false} }}},
		{"neon", "NEON", "arm64", neonLanes, narrowVectors, &assemblyTarget{machineModel{30, 2, false, false}, false, func(s *sourceFile) emitter { return neon{s} }}},
		{"portable", "Portable", "", 1, targetFeatures{}, nil},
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
	err := writePopcntStrided()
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
	return errors.Join(assemblyErr, os.WriteFile(baseName+".go", formatted, 0o666))
}

func (t target) writeDispatch(s *sourceFile) {
	s.writeLine("\nfunc %sStepPencils(words []uint64, it *pencilIterator) (population int) {", t.name)
	s.writeIndented("for {\npass := it.nextPencil()\nit.args.annotateRace(pass, words)\nswitch pass {")
	for _, r := range t.listRoutines() {
		s.writeIndented("case %s:\npopulation += %s(words, &it.args)", strings.Join(r.flags(), " | "), t.functionName(r))
	}
	s.writeLine("default:\nreturn population\n}\n}\n}\n\nfunc new%sKernel() Kernel {", t.displayName)
	s.writeIndented("return Kernel{name: %q, lanes: %d, fusesSlabs: %v, opsPerVector: %v, runPeakLoop: %[1]sPeakLoop}\n}", t.name, t.lanes, t.fusesSlabs, t.countOpsPerVector())
}

// countOpsPerVector returns the average number of gates and shifts per new vector in 4D.
func (t target) countOpsPerVector() float64 {
	var steps []*basicBlock
	baseFeatures := targetFeatures{hasFunnel: t.hasFunnel}
	for _, r := range []routine{{pass: passEven, targetFeatures: baseFeatures}, {pass: passOdd, targetFeatures: baseFeatures}} {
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
