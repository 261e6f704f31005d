package bitgrid

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/kernel"
)

func TestPatchRowsHaveOneBitForEachCell(t *testing.T) {
	const n = 7
	start := fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(1, 1)), 150, 140))
	var plain, shifted [n + 1]atomic.Int64
	receive := func(p Patch) error {
		var layers [][]uint64 // the results of Rows remain valid together
		for z := p.Z.Min; z <= p.Z.Max; z++ {
			layers = append(layers, p.Rows(z))
		}
		for i, rows := range layers {
			for range p.Images(p.Z.Min + i) {
				for _, word := range rows {
					plain[p.Cycle].Add(int64(bits.OnesCount64(word)))
					shifted[p.Cycle].Add(int64(bits.OnesCount64(word >> kernel.Margin)))
				}
			}
		}
		return nil
	}
	expected := mustRunSeries(t, start, n, Options{Observer: staticObserver{{All(), Layers{All(), All()}, receive}}})
	for cycle := range expected {
		got := []int64{plain[cycle].Load(), shifted[cycle].Load()}
		if !slices.Equal(got, []int64{expected[cycle], expected[cycle]}) {
			t.Errorf("cycle %d: Rows() has %d bits, and %d after the shift, expected %d",
				cycle, got[0], got[1], expected[cycle])
		}
	}
}

func TestCountFilesReportsNilStdin(t *testing.T) {
	var results []FileCount
	paths := []string{"-", "../testdata/cubes.txt"}
	err := CountFiles(t.Context(), paths, nil, 6, Options{}, func(result FileCount) error {
		results = append(results, result)
		return nil
	})
	if err != nil || len(results) != 2 || results[0].Err == nil || results[1].Active != 848 {
		t.Errorf(`CountFiles("-" and a file, nil stdin) = %+v, %v, expected an error for "-" and then 848`,
			results, err)
	}
}
