package bitgrid_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/ranks"
)

// newPartitionedAudit returns an audit with a new work directory and strips of one column.
func newPartitionedAudit(t *testing.T, dims, n int) verify.Audit {
	options := bitgrid.Options{Dims: dims, WorkDir: t.TempDir(), Device: testDevice{maxColumns: 1}}
	return verify.Audit{Start: fixture.ReadStart("soup8"), Cycles: n, Seed: 1, Options: options}
}

// runUntilLastStrip calls run with options that cancel it at 85% of the work.
func runUntilLastStrip(t *testing.T, options bitgrid.Options, run func(context.Context, bitgrid.Options) error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options.Progress = func(p bitgrid.Progress) {
		if p.Fraction > 0.85 {
			cancel()
		}
	}
	if err := run(ctx, options); !errors.Is(err, bitgrid.ErrResumable) || !errors.Is(err, context.Canceled) {
		t.Fatalf("canceled run: error %v, expected ErrResumable and context.Canceled", err)
	}
}

func TestAuditReportCoversAllInvocations(t *testing.T) {
	for dims, n := range map[int]int{3: fixture.ChooseSize(250, 120), 4: 80} {
		expectedCount := fixture.ReadKnownSeries("soup8", dims)[n]
		uninterrupted := fixture.Must(newPartitionedAudit(t, dims, n).Count(t.Context()))
		if uninterrupted.Active != expectedCount || uninterrupted.Layers != 64 ||
			uninterrupted.ActiveCells == 0 || uninterrupted.Resumed {
			t.Errorf("Count(%dD) = %+v, expected %d active, 64 layers with active cells, and not resumed",
				dims, uninterrupted, expectedCount)
		}

		audit := newPartitionedAudit(t, dims, n)
		runUntilLastStrip(t, audit.Options, func(ctx context.Context, options bitgrid.Options) error {
			_, err := verify.Audit{Start: audit.Start, Cycles: n, Seed: audit.Seed, Options: options}.Count(ctx)
			return err
		})
		watched := audit.Options
		watched.Watch = &bitgrid.Watch{Visit: func(int, bitgrid.Cell) error { return nil }}
		_, err := bitgrid.Count(t.Context(), audit.Start, n, watched)
		if !strings.Contains(fmt.Sprint(err), "the watch would miss") || errors.Is(err, bitgrid.ErrResumable) {
			t.Errorf("resumed Count(%dD) with a Watch: error %v, expected a refusal that is not resumable", dims, err)
		}
		var first, last bitgrid.Progress
		audit.Options.Progress = func(p bitgrid.Progress) {
			last = p
			if first.Fraction == 0 {
				first = p
			}
		}
		// The saved seed wins, and the saved cells at the cut make the resumed audit compare the same cells.
		audit.Seed++
		resumed := fixture.Must(audit.Count(t.Context()))
		uninterrupted.Resumed = true
		if resumed != uninterrupted {
			t.Errorf("resumed Count(%dD) = %+v, expected %+v", dims, resumed, uninterrupted)
		}
		if first.Resumed <= 0 || first.Fraction < first.Resumed || last.Fraction != 1 {
			t.Errorf("resumed Count(%dD) has progress from %+v to %+v, expected it to go from a positive Resumed to 1",
				dims, first, last)
		}
		resumed.Finished = true
		if got, err := audit.Count(t.Context()); err != nil || got != resumed {
			t.Errorf("finished Count(%dD) = %+v, %v, expected %+v", dims, got, err, resumed)
		}
	}
}

func TestAuditFailsOnPartlyUnauditedRun(t *testing.T) {
	const n = 120
	audit := newPartitionedAudit(t, 3, n)
	runUntilLastStrip(t, audit.Options, func(ctx context.Context, options bitgrid.Options) error {
		_, err := bitgrid.Count(ctx, audit.Start, n, options)
		return err
	})
	for _, state := range []string{"resumed", "finished"} {
		_, err := audit.Count(t.Context())
		incomplete, ok := errors.AsType[*verify.IncompleteAuditError](err)
		if !ok || incomplete.Fraction < 0.3 || incomplete.Fraction > 0.86 || errors.Is(err, bitgrid.ErrResumable) {
			t.Errorf("%s Count: error %v, expected an IncompleteAuditError with a fraction from 0.3 to 0.86",
				state, err)
		}
	}
	expected := fixture.ReadKnownSeries("soup8", 3)[n]
	if got, err := bitgrid.Count(t.Context(), audit.Start, n, audit.Options); err != nil || got != expected {
		t.Errorf("Count without the audit = %d, %v, expected %d", got, err, expected)
	}
}

func TestAuditOfWideStartAcrossStrips(t *testing.T) {
	// The second start is transposed.
	for _, width := range []int{150, 300} {
		audit := newPartitionedAudit(t, 4, 10)
		audit.Start = fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(1, 1)), width, 150))
		got, err := audit.Count(t.Context())
		audit.Options = bitgrid.Options{}
		expected := fixture.Must(audit.Count(t.Context()))
		if err != nil || got.Active != expected.Active || got.Cells < expected.Cells*9/10 {
			t.Errorf("Count(width %d) in strips = %+v, %v, expected about %+v", width, got, err, expected)
		}
	}
}

func TestAuditOnRanks(t *testing.T) {
	const n = 200
	for _, workDir := range []string{"", t.TempDir()} {
		options := bitgrid.Options{Dims: 3, WorkDir: workDir}
		audit := verify.Audit{Start: fixture.ReadStart("soup8"), Cycles: n, Options: options}
		if workDir != "" {
			audit.Options.Device = testDevice{maxColumns: 1} // three rounds
		}
		var got verify.AuditReport
		fixture.NewFakeNetwork(3, 1).Run(func(transport fixture.FakeTransport) error {
			return ranks.Together(t.Context(), transport, func(ctx context.Context) error {
				rankAudit := audit
				rankAudit.Options.Ranks = transport
				report, err := rankAudit.Count(ctx)
				if transport.Rank() == 0 {
					got = report
				}
				return err
			}, func(err error) { t.Errorf("Count on 3 ranks, WorkDir %q: %v", workDir, err) })
		})
		if expected := fixture.ReadKnownSeries("soup8", 3)[n]; got.Active != expected || got.Layers != 64 {
			t.Errorf("Count on 3 ranks, WorkDir %q = %+v, expected %d active and 64 layers", workDir, got, expected)
		}
	}
}

func TestAuditMemoryDoesNotDependOnTransport(t *testing.T) {
	audit := verify.Audit{Start: fixture.NewExample(), Cycles: 200}
	planned := audit.PlanOptions().Observer.Bytes(audit.Cycles)
	audit.Options.Ranks = fixture.FakeTransport{}
	if got := audit.PlanOptions().Observer.Bytes(audit.Cycles); got != planned {
		t.Errorf("Bytes with a transport = %d, expected the %d that NewPlanForRanks uses", got, planned)
	}
}

func TestVerifyComparesTheDevice(t *testing.T) {
	run := func(options bitgrid.Options) (verify.Report, error) {
		return verify.Run(t.Context(), fixture.NewExample(), 6, verify.References()[0], options)
	}
	got, err := run(bitgrid.Options{Device: testDevice{}})
	if err != nil || got.Active != 848 || len(got.Kernels) != 1 || got.Kernels[0].Kernel != "test" {
		t.Errorf("Run(Device) = %+v, %v, expected 848 active on the one kernel of the device", got, err)
	}
	_, err = run(bitgrid.Options{Device: testDevice{modifyRequest: killCellsAt(3)}})
	if mismatch, ok := errors.AsType[*verify.Mismatch](err); !ok || mismatch.Cycle != 3 || mismatch.Kernel != "test" {
		t.Errorf("Run(faulty Device): error %v, expected a Mismatch at cycle 3 on the device's kernel", err)
	}
	_, err = run(bitgrid.Options{Device: testDevice{}, MaxDeviceMemory: 1})
	if memoryErr, ok := errors.AsType[*bitgrid.MemoryError](err); !ok || !memoryErr.OnDevice {
		t.Errorf("Run(MaxDeviceMemory = 1): error %v, expected a MemoryError for the device", err)
	}
}

func TestAuditRefusesAnotherRequiredSeed(t *testing.T) {
	audit := newPartitionedAudit(t, 3, 120)
	runUntilLastStrip(t, audit.Options, func(ctx context.Context, options bitgrid.Options) error {
		_, err := verify.Audit{Start: audit.Start, Cycles: audit.Cycles, Seed: 7, Options: options}.Count(ctx)
		return err
	})
	audit.RequireSeed = true
	_, err := audit.Count(t.Context())
	seedErr, ok := errors.AsType[*verify.SeedError](err)
	if !ok || *seedErr != (verify.SeedError{Seed: 1, SavedSeed: 7}) {
		t.Errorf("Count(Seed = 1): error %v, expected a SeedError with the saved seed 7", err)
	}
	audit.Seed = 7
	if report, err := audit.Count(t.Context()); err != nil || !report.Resumed {
		t.Errorf("Count(Seed = 7) = %+v, %v, expected it to resume", report, err)
	}
}

func TestAuditResumesStoredFormats(t *testing.T) {
	const n = 44
	for name, expectedCuts := range map[string]int{"version2": 1, "version3": 0} {
		audit := verify.Audit{Start: fixture.ReadStart("soup8"), Cycles: n}
		audit.Options.WorkDir = copyStoredDirectory(t, name)
		for _, state := range []string{"resumed", "finished"} {
			report, err := audit.Count(t.Context())
			expectedCount := fixture.ReadKnownSeries("soup8", 4)[n]
			if err != nil || report.Active != expectedCount || report.UncomparedCuts != expectedCuts {
				t.Errorf("%s Count(%s) = %+v, %v, expected the known count and %d uncompared cuts",
					state, name, report, err, expectedCuts)
			}
		}
	}
}

func copyStoredDirectory(t *testing.T, name string) string {
	directory := t.TempDir()
	fixture.Must(0, os.CopyFS(directory, os.DirFS("internal/job/testdata/"+name)))
	return directory
}
