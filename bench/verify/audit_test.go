package verify

import (
	"context"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bitgrid"
)

// Package bitgrid tests audits with work directories, ranks and faults of the engine.

func TestAuditPassesOnCorrectRuns(t *testing.T) {
	wide := "x=0\n" + strings.Repeat("2obo3bo", 30) + "$" + strings.Repeat("b3o2b", 30) + "!"
	for _, c := range []struct {
		text                        string
		dims, n, expectedLayerCount int
	}{
		{exampleText, 4, 0, 0}, {exampleText, 4, 1, 3}, {exampleText, 3, 1, 2},
		{exampleText, 4, 6, 64}, {exampleText, 4, 50, 64}, {exampleText, 3, 50, 64},
		{wide, 3, 12, 64}, {wide, 4, 12, 64},
		{"##\n##", 4, math.MaxInt, 3}, // a still life
		{"#", 4, 30, 64},              // dies at cycle 1
		{".", 4, 30, 64},
	} {
		audit := Audit{Start: mustParse(t, c.text), Cycles: c.n, Seed: uint64(c.n)}
		audit.Options = bitgrid.Options{Dims: c.dims, TileSide: 7}
		expected, _ := bitgrid.Count(t.Context(), audit.Start, c.n, audit.Options)
		got, err := audit.Count(t.Context())
		if err != nil || got.Active != expected || got.Layers < c.expectedLayerCount || got.Layers > sampleCount {
			t.Errorf("Count(%.20q, %dD, n=%d) = %+v, %v, expected %d active and at least %d layers",
				c.text, c.dims, c.n, got, err, expected, c.expectedLayerCount)
		}
	}
}

func TestAuditReportsActiveCellsCompared(t *testing.T) {
	// In 3D the example has 5 active cells at z=0 and 3 at z=1 after one cycle.
	audit := Audit{Start: mustParse(t, exampleText), Cycles: 1, Options: bitgrid.Options{Dims: 3}}
	report, err := audit.Count(t.Context())
	expected := AuditReport{Active: 11, Layers: 2, Cells: 2 * 5 * 5, ActiveCells: 8}
	if err != nil || report != expected {
		t.Errorf("Count = %+v, %v, expected %+v", report, err, expected)
	}
}

// A faultyObserver simulates a fault of the engine:
// corrupt modifies the collected layers and the counts before each check.
type faultyObserver struct {
	*auditObserver
	corrupt func(*auditObserver, *bitgrid.Round)
}

func (o faultyObserver) CheckRound(ctx context.Context, round bitgrid.Round) (bitgrid.CheckTotals, error) {
	round.Counts = slices.Clone(round.Counts)
	o.corrupt(o.auditObserver, &round)
	return o.auditObserver.CheckRound(ctx, round)
}

// runFaultyAudit returns the error of an audit of n cycles of the example, with a faultyObserver.
func runFaultyAudit(t *testing.T, n int, corrupt func(*auditObserver, *bitgrid.Round)) error {
	audit := Audit{Start: mustParse(t, exampleText), Cycles: n, Options: bitgrid.Options{Kernel: "portable"}}
	audit.Options.Observer = faultyObserver{newAuditObserver(audit), corrupt}
	_, err := bitgrid.Count(t.Context(), audit.Start, n, audit.Options)
	return err
}

func TestAuditDetectsExtraCellAnywhereInSample(t *testing.T) {
	const n = 35
	random := rand.New(rand.NewPCG(1, 1))
	trialCount := 20
	if testing.Short() {
		trialCount = 3
	}
	for range trialCount {
		var point image.Point
		err := runFaultyAudit(t, n, func(o *auditObserver, _ *bitgrid.Round) {
			// No sample has the last cycle as its input, so a cell added there is the only mismatch.
			samples := slices.DeleteFunc(slices.Clone(o.samples), func(id layerID) bool { return id.cycle != n })
			cells := &o.layers[samples[random.IntN(len(samples))]].cells
			for reader, isActive := cells.Reader(), true; isActive; isActive = reader.Word(point)&1 != 0 {
				point = image.Pt(random.IntN(200)-100, random.IntN(200)-100)
			}
			cells.Add(point, 1)
		})
		expectedDetail := fmt.Sprintf("x=%d, y=%d, ", point.X, point.Y)
		checkMismatch(t, fmt.Sprint("audit with an extra cell at ", point), err, n, expectedDetail)
	}
}

func TestAuditDetectsWrongCounts(t *testing.T) {
	const n = 35
	err := runFaultyAudit(t, n, func(_ *auditObserver, round *bitgrid.Round) { round.Active += 8 })
	checkMismatch(t, "audit with a wrong last count", err, n, "its own cells add up to")
	err = runFaultyAudit(t, 0, func(_ *auditObserver, round *bitgrid.Round) { round.Counts[0] = 0 })
	checkMismatch(t, "audit of 0 cycles with an empty grid", err, 0, "the engine counts 0 and the reference 5")
	err = runFaultyAudit(t, n, func(_ *auditObserver, round *bitgrid.Round) { round.Counts[20] = 0 })
	checkMismatch(t, "audit with a count of 0 before a positive one", err, 21, "but 0 in the previous cycle")
}
