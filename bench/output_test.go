package bench

import (
	"fmt"
	"io"
	"testing"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/render"
)

// BenchmarkOutput compares the time of each check and each output of the last cycle with that of Count.
func BenchmarkOutput(b *testing.B) {
	const n = 200
	start := readSoup8()
	o := bitgrid.Options{}
	benchmarkOutput := func(name string, run func(*testing.B)) {
		benchmarkUpdates(b, fmt.Sprintf("n=%d/output=%s", n, name), start, n, o, run)
	}
	benchmarkOutput("count", func(b *testing.B) { must(bitgrid.Count(b.Context(), start, n, o)) })
	benchmarkOutput("series", func(b *testing.B) {
		must(0, bitgrid.Series(b.Context(), start, n, o, func(int, int64) error { return nil }))
	})
	benchmarkOutput("audit", func(b *testing.B) { must(verify.Audit{Start: start, Cycles: n}.Count(b.Context())) })
	benchmarkOutput("double-check", func(b *testing.B) {
		must(verify.DoubleCheck{Start: start, Cycles: n}.Count(b.Context()))
	})
	benchmarkOutput("layer", func(b *testing.B) {
		layer := bitgrid.Layers{Z: bitgrid.Only(1), W: bitgrid.Only(3)}
		view := must(render.Capture(b.Context(), start, n, layer, render.Text, o))
		must(0, view.Write(io.Discard))
	})
	benchmarkOutput("projection", func(b *testing.B) {
		view := must(render.Project(b.Context(), start, n, bitgrid.AllLayers(), render.PNG, o))
		must(0, view.Write(io.Discard))
	})
	benchmarkOutput("watch", func(b *testing.B) {
		visit := func(int, bitgrid.Cell) error { return nil }
		watch := &bitgrid.Watch{Layers: bitgrid.AllLayers(), From: n, Visit: visit}
		must(bitgrid.Count(b.Context(), start, n, bitgrid.Options{Watch: watch}))
	})
}

// BenchmarkAnimation compares the time of a projected GIF, and of capturing its frames alone, with that of Count.
func BenchmarkAnimation(b *testing.B) {
	start := readSoup8()
	for _, run := range []struct{ dims, n int }{{4, 150}, {3, 360}} {
		o := bitgrid.Options{Dims: run.dims}
		prefix := fmt.Sprintf("dims=%d/n=%d/output=", run.dims, run.n)
		captureFrames := func(b *testing.B) *render.View {
			return must(render.Capture(b.Context(), start, run.n, bitgrid.AllLayers(), render.GIF, o))
		}
		benchmarkCount(b, prefix+"count", start, run.n, o)
		benchmarkUpdates(b, prefix+"frames", start, run.n, o, func(b *testing.B) { captureFrames(b) })
		benchmarkUpdates(b, prefix+"gif", start, run.n, o, func(b *testing.B) {
			must(0, captureFrames(b).Write(io.Discard))
		})
	}
}
