package kernel

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// CI sets CUBES_KERNELS to the kernels that its processor must support, so that none is silently skipped.
func TestExpectedKernels(t *testing.T) {
	var names []string
	for _, k := range Supported() {
		names = append(names, k.Name())
	}
	if expected := os.Getenv("CUBES_KERNELS"); expected != "" && expected != strings.Join(names, ",") {
		t.Errorf("Supported() = %v, expected %s", names, expected)
	}
	for _, name := range Names() {
		k, err := Select(name)
		switch {
		case name == Auto:
			if err != nil || k.Name() != names[0] {
				t.Errorf("Select(Auto) = %q, %v, expected %q", k.Name(), err, names[0])
			}
		case slices.Contains(names, name):
			if err != nil || k.Name() != name {
				t.Errorf("Select(%q) = %q, %v, expected that kernel", name, k.Name(), err)
			}
		case err == nil || !strings.Contains(err.Error(), "cannot run on this processor"):
			t.Errorf("Select(%q) returned %v, expected the error for an unsupported kernel", name, err)
		}
	}
	if _, err := Select("sse"); err == nil {
		t.Error(`Select("sse") returned no error, expected one for an unknown name`)
	}
}

// This test inspects the source, because running the kernel on a newer
// processor would not detect an instruction that Skylake lacks.
func TestAVX512BWKernelInstructionSet(t *testing.T) {
	text, err := os.ReadFile("avx512bw_gen_amd64.s")
	if err != nil {
		t.Skip("cannot read the assembly source:", err)
	}
	allowed := strings.Fields(`VBROADCASTI32X4 VMOVDQU64 VMOVQ VPADDB VPADDQ VPANDNQ VPANDQ VPBROADCASTD VPORQ
		VPSADBW VPSHUFB VPSLLQ VPSRLQ VPTERNLOGQ VPXORQ VZEROUPPER`)
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "\tV") && !slices.Contains(allowed, strings.Fields(line)[0]) {
			t.Fatalf("found %q, expected only instructions of AVX-512 F, VL and BW", line)
		}
	}
}

// BenchmarkLimit measures the peak rate of logic instructions on one core. Its updates/s
// is the throughput that a kernel would reach if only its gates and shifts took time.
func BenchmarkLimit(b *testing.B) {
	const iterationCount = 10_000
	for _, k := range Supported() {
		b.Run("kernel="+k.Name(), func(b *testing.B) {
			for b.Loop() {
				k.runPeakLoop(iterationCount)
			}
			opsPerSecond := float64(b.N) * iterationCount * peakLoopOps / b.Elapsed().Seconds()
			b.ReportMetric(opsPerSecond, "gates/s")
			b.ReportMetric(opsPerSecond/k.OpsPerCellUpdate(), "updates/s")
		})
	}
}

// peakLoopOps is the number of logic instructions in one iteration of a kernel's peak loop.
const peakLoopOps = 96
