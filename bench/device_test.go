package bench

import (
	"fmt"
	"testing"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/device"
	"conwaycubes/bitgrid/pattern"
)

// BenchmarkDevice compares the GPU with the CPU engine on all cores. It excludes the device's start-up, and is skipped without a GPU.
func BenchmarkDevice(b *testing.B) {
	gpu, err := device.OpenGPU(b.Context(), nil)
	if err != nil {
		b.Skip(err)
	}
	defer gpu.Close()
	for _, c := range []struct{ side, dims, n int }{{8, 4, 50}, {8, 4, 100}, {8, 4, 200}, {8, 4, 400}, {8, 4, 600}, {8, 3, 2000}, {4096, 4, 120}} {
		start := must(pattern.Parse("soup", generateSoupText(newRandom(), c.side, c.side)))
		name := fmt.Sprintf("start=%dx%[1]d/dims=%d/n=%d/device=", c.side, c.dims, c.n)
		onGPU := bitgrid.Options{Dims: c.dims, Device: gpu}
		must(bitgrid.Count(b.Context(), start, 1, onGPU)) // compiles and checks the kernels
		benchmarkCount(b, name+"gpu", start, c.n, onGPU)
		benchmarkCount(b, name+"cpu", start, c.n, bitgrid.Options{Dims: c.dims})
	}
}
