package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
)

// BenchmarkBox measures creating a Box and stepping it to n=100.
func BenchmarkBox(b *testing.B) {
	const n = 100
	start := readSoup8()
	o := bitgrid.Options{}
	benchmarkUpdates(b, "n=100", start, n, o, func(b *testing.B) {
		box := must(bitgrid.NewBox(b.Context(), start, n, o))
		defer box.Close()
		for range n {
			must(0, box.Step(b.Context()))
		}
	})
}

// BenchmarkBounds measures Box.Bounds at n=100.
func BenchmarkBounds(b *testing.B) {
	box := must(bitgrid.NewBox(b.Context(), readSoup8(), 100, bitgrid.Options{}))
	defer box.Close()
	for box.Step(b.Context()) == nil {
	}
	for b.Loop() {
		if _, active := box.Bounds(); !active {
			b.Fatal("Bounds() found no active cell, expected some")
		}
	}
}

// BenchmarkParse measures parsing a 4096×4096 grid from memory and from a file.
func BenchmarkParse(b *testing.B) {
	text := generateSoupText(newRandom(), 4096, 4096)
	path := filepath.Join(b.TempDir(), "soup.txt")
	must(0, os.WriteFile(path, text, 0o600))
	benchmarkSource := func(source string, read func() (*pattern.Pattern, error)) {
		b.Run("from="+source, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				must(read())
			}
		})
	}
	benchmarkSource("memory", func() (*pattern.Pattern, error) { return pattern.Parse(path, text) })
	benchmarkSource("file", func() (*pattern.Pattern, error) { return pattern.ReadFile(path) })
}

// BenchmarkBatch measures one cubes process that counts 10,000 files of 8×8 cells.
func BenchmarkBatch(b *testing.B) {
	if runtime.GOOS == "windows" {
		b.Skip("the file names exceed the maximum command-line length on Windows")
	}
	const fileCount = 10_000
	dir := b.TempDir()
	random := newRandom()
	executable := filepath.Join(dir, "cubes")
	must(exec.Command("go", "build", "-o", executable, "conwaycubes/cmd/cubes").Output())
	args := []string{"count"}
	for i := range fileCount {
		name := fmt.Sprint(i, ".txt")
		args = append(args, name)
		must(0, os.WriteFile(filepath.Join(dir, name), generateSoupText(random, 8, 8), 0o600))
	}
	for b.Loop() {
		command := exec.Command(executable, args...)
		command.Dir = dir
		output := must(command.Output())
		if lineCount := bytes.Count(output, []byte("\n")); lineCount != fileCount {
			b.Fatalf("cubes count printed %d lines, expected %d", lineCount, fileCount)
		}
	}
}
