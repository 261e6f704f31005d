//go:build amd64 && !noopencl

package gpu

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/opencl"
)

var nvidiaCompiler = flag.String("nvidia-compiler", "",
	"the compiler library of an NVIDIA driver, with which to compile the kernels; ptxas must be in PATH")

// TestNVIDIACompiler needs no GPU. `.ci/run nvidia` runs it for several drivers.
func TestNVIDIACompiler(t *testing.T) {
	if *nvidiaCompiler == "" {
		t.Skip("-nvidia-compiler is not set")
	}
	device := opencl.Device{Vendor: opencl.VendorNVIDIA, NVIDIAGeneration: 9}
	for _, symmetry := range []geometry.Symmetry{{Is3D: false}, {Is3D: true}} {
		options := chooseTuning(&device).formatBuildOptions(&device, symmetry)
		registerCount := countStepRegisters(t, compileToPTX(t, options))
		t.Logf("%s with %s: %d registers", filepath.Base(*nvidiaCompiler), options, registerCount)
		if registerCount > maxNVIDIARegisters {
			t.Errorf("step_band takes %d registers, expected at most %d", registerCount, maxNVIDIARegisters)
		}
	}
}

// compileToPTX calls the function through which the driver invokes its compiler. NVIDIA does not document it.
func compileToPTX(t *testing.T, options string) string {
	var compile func(sources **byte, count uint32, lengths *uintptr, options string, log, ptx **byte) int32
	library := fixture.Must(purego.Dlopen(*nvidiaCompiler, purego.RTLD_NOW))
	purego.RegisterLibFunc(&compile, library, "NvCliCompileProgram")
	var log, ptx *byte
	source := &[]byte(programSource)[0]
	// The driver passes the limit on registers to the assembler instead, and adds the target's options.
	options, _, _ = strings.Cut(options, " -cl-nv-maxrregcount")
	options += " -cl-nv-arch sm_80 -nv-m64 -cl-nv-cstd=CL1.2"
	if status := compile(&source, 1, new(uintptr(len(programSource))), options, &log, &ptx); status != 0 {
		t.Fatalf("the compiler failed with status %d:\n%s", status, unix.BytePtrToString(log))
	}
	return unix.BytePtrToString(ptx)
}

// countStepRegisters assembles ptx for an H100, and returns the number of registers of step_band.
func countStepRegisters(t *testing.T, ptx string) int {
	path := filepath.Join(t.TempDir(), "program.ptx")
	fixture.Must(0, os.WriteFile(path, []byte(ptx), 0o666))
	output, err := exec.Command("ptxas", "--verbose", "--gpu-name=sm_90", "--entry=step_band",
		fmt.Sprint("--maxrregcount=", maxNVIDIARegisters), "--output-file="+path+".cubin", path).CombinedOutput()
	match := regexp.MustCompile(`Used (\d+) registers`).FindSubmatch(output)
	if err != nil || match == nil {
		t.Fatalf("ptxas: error %v, expected a number of registers in:\n%s", err, output)
	}
	return fixture.Must(strconv.Atoi(string(match[1])))
}
