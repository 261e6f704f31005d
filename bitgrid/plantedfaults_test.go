package bitgrid_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/render"
)

// checkAllCallsRefuse expects every kind of call to refuse the work directory of audit, and to name the mismatch.
func checkAllCallsRefuse(t *testing.T, audit verify.Audit, mismatch error) {
	t.Helper()
	ctx := t.Context()
	start := audit.Start
	n := audit.Cycles
	audit.Seed++
	audit.Options.Device = nil
	options := audit.Options
	rejectCount := func(cycle int, _ int64) error { return fmt.Errorf("got the count of cycle %d", cycle) }
	errs := map[string]error{"Series": bitgrid.Series(ctx, start, n, options, rejectCount)}
	_, errs["Audit"] = audit.Count(ctx)
	_, errs["Count"] = bitgrid.Count(ctx, start, n, options)
	_, errs["Count of a smaller n"] = bitgrid.Count(ctx, start, 1, options)
	_, errs["CountLayers"] = bitgrid.CountLayers(ctx, start, n, bitgrid.AllLayers(), options)
	_, errs["Capture"] = render.Capture(ctx, start, n, bitgrid.Layers{}, render.Text, options)
	_, errs["DoubleCheck"] = verify.DoubleCheck{Start: start, Cycles: n, Options: options}.Count(ctx)
	_, errs["NewPlan"] = bitgrid.NewPlan(ctx, start, n, options)
	for call, err := range errs {
		message := fmt.Sprint(err)
		hasAdvice := strings.Contains(message, mismatch.Error()) && strings.Contains(message, "an empty directory")
		if !errors.Is(err, bitgrid.ErrMismatch) || errors.Is(err, bitgrid.ErrResumable) || !hasAdvice {
			t.Errorf("%s after the mismatch: error %v, expected ErrMismatch with %q and advice", call, err, mismatch)
		}
	}
}

func TestAuditFailsClosed(t *testing.T) {
	const n = 80 // three strips
	clearRecords := func(records [][]uint64) {
		for _, words := range records {
			clear(words)
		}
	}
	addOne := changeCounts(func(_ int, active int64) int64 { return active + 1 })
	for name, c := range map[string]struct {
		planted       fault
		expectedStrip int // the strip whose check must detect it
	}{
		"a column is cleared":                  {clearColumnAt(64, 1), 1},
		"every boundary is read as zeros":      {rewriteInput(clearRecords), 1},
		"the cells of the first strip die":     {restrictToStrip(0, killCellsAt(13)), 0},
		"the cells of the second strip die":    {restrictToStrip(1, killCellsAt(37)), 1},
		"all cells die at cycle 3":             {killCellsAt(3), 0},
		"all cells die at cycle 11":            {killCellsAt(11), 0},
		"the last strip counts one extra cell": {restrictToStrip(-1, addOne), 2},
	} {
		for _, dims := range []int{3, 4}[:fixture.ChooseSize(2, 1)] {
			for _, mode := range []string{"unbroken", "killed after every strip"} {
				t.Run(fmt.Sprintf("%s/%dD/%s", name, dims, mode), func(t *testing.T) {
					audit := newPartitionedAudit(t, dims, n)
					runAudit := func(ctx context.Context, options bitgrid.Options) error {
						audit.Options = options
						_, err := audit.Count(ctx)
						audit.Seed++ // a queued job draws another seed
						return err
					}
					lastStrip := 0
					planted := func(request *engine.SweepRequest) {
						lastStrip = request.Spec.Strip.First
						c.planted(request)
					}
					options := audit.Options
					options.Device = testDevice{maxColumns: 1, modifyRequest: planted}
					var err error
					if mode == "unbroken" {
						err = runAudit(t.Context(), options)
					} else {
						err = runStripByStrip(t, options, planted, runAudit)
					}
					mismatch, isMismatch := errors.AsType[*verify.Mismatch](err)
					if !isMismatch || errors.Is(err, bitgrid.ErrResumable) || lastStrip != c.expectedStrip {
						t.Fatalf("Count: error %v in strip %d, expected a Mismatch in strip %d that is not resumable",
							err, lastStrip, c.expectedStrip)
					}
					checkAllCallsRefuse(t, audit, mismatch)
				})
			}
		}
	}
}

// Most of these cycles have no sample, so only the repetition of the round can detect the fault.
func TestAuditDetectsExtinctionAtAnyCycle(t *testing.T) {
	const n = 35
	for _, cycle := range []int{3, 6, 1, 5, 7, 9, 10, 11, 13, n}[:fixture.ChooseSize(10, 2)] {
		audit := verify.Audit{Start: fixture.NewExample(), Cycles: n}
		audit.Options.Device = testDevice{modifyRequest: killCellsAt(cycle)}
		_, err := audit.Count(t.Context())
		if mismatch, isMismatch := errors.AsType[*verify.Mismatch](err); !isMismatch || mismatch.Cycle != cycle {
			t.Errorf("Count with a death at cycle %d: error %v, expected a Mismatch in that cycle", cycle, err)
		}
	}
}

func TestAuditDetectsExtinctionOfOneRank(t *testing.T) {
	audit := newPartitionedAudit(t, 3, 80)
	audit.Options.Device = testDevice{maxColumns: 1, modifyRequest: restrictToStrip(1, killCellsAt(37))}
	err := runOnRanks(t.Context(), 2, audit.Options, func(ctx context.Context, options bitgrid.Options) error {
		_, err := verify.Audit{Start: audit.Start, Cycles: audit.Cycles, Options: options}.Count(ctx)
		return err
	})
	mismatch, isMismatch := errors.AsType[*verify.Mismatch](err)
	if !isMismatch {
		t.Fatalf("Count on 2 ranks: error %v, expected a Mismatch", err)
	}
	checkAllCallsRefuse(t, audit, mismatch)
}

func TestAuditConfirmsOnlyTheLastCount(t *testing.T) {
	const n = 80
	audit := newPartitionedAudit(t, 3, n)
	doubleOddCycles := changeCounts(func(cycle int, active int64) int64 { return active << (cycle % 2) })
	audit.Options.Device = testDevice{maxColumns: 1, modifyRequest: doubleOddCycles}
	if report, err := audit.Count(t.Context()); err != nil || report.Active != fixture.ReadKnownSeries("soup8", 3)[n] {
		t.Fatalf("Count(n=%d) = %+v, %v, expected the known count", n, report, err)
	}
	audit.Cycles = n - 1
	_, countErr := audit.Count(t.Context())
	_, seriesErr := audit.Series(t.Context(), func(int, int64) error { return errors.New("got a count") })
	for _, err := range []error{countErr, seriesErr} {
		if incomplete, ok := errors.AsType[*verify.IncompleteAuditError](err); !ok || incomplete.AuditedCycles != n {
			t.Errorf("audit of n=%d: error %v, expected an IncompleteAuditError for n=%d", n-1, err, n)
		}
	}
}

// An errorChecker is a RoundChecker that calls the function in place of a check.
type errorChecker func(context.Context) error

func (errorChecker) Bytes(int) uint64                          { return 0 }
func (errorChecker) Taps(bitgrid.Sweep) ([]bitgrid.Tap, error) { return nil, nil }

func (check errorChecker) CheckRound(ctx context.Context, _ bitgrid.Round) (bitgrid.CheckTotals, error) {
	return bitgrid.CheckTotals{}, check(ctx)
}

func TestOtherErrorsOfCheckDoNotMarkDirectory(t *testing.T) {
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded, errors.New("network failure")} {
		checker := errorChecker(func(context.Context) error { return cause })
		options := bitgrid.Options{WorkDir: t.TempDir(), Observer: checker}
		if _, err := bitgrid.Count(t.Context(), fixture.NewExample(), 6, options); !errors.Is(err, cause) {
			t.Errorf("Count with a failing check: error %v, expected %v", err, cause)
		}
		options.Observer = nil
		if count, err := bitgrid.Count(t.Context(), fixture.NewExample(), 6, options); count != 848 {
			t.Errorf("Count after the error %q = %d, %v, expected 848", cause, count, err)
		}
	}
}

// flipOneBit returns a fault that flips one bit that represents a cell, in the boundary of the sweep at sweepIndex.
func flipOneBit(random *rand.Rand, sweepIndex int) fault {
	flipBit := rewriteInput(func(records [][]uint64) {
		for {
			words := records[random.IntN(len(records))]
			if word := &words[random.IntN(len(words))]; *word != 0 {
				*word ^= 1 << (63 - random.IntN(64-bits.TrailingZeros64(*word)))
				return
			}
		}
	})
	return func(request *engine.SweepRequest) {
		if request.In == nil {
			return
		}
		if sweepIndex == 0 {
			flipBit(request)
		}
		sweepIndex--
	}
}

func collectCheckedSeries(ctx context.Context, check verify.DoubleCheck) (counts []int64, err error) {
	err = check.Series(ctx, func(_ int, active int64) error {
		counts = append(counts, active)
		return nil
	})
	return counts, err
}

func TestDoubleCheckGivesRightSeriesOrFails(t *testing.T) {
	const n = 45 // two strips
	runCount := fixture.ChooseSize(200, 10)
	failureCount := 0
	for seed := range uint64(runCount) {
		random := rand.New(rand.NewPCG(seed, 32))
		dims := 3 + int(seed%2)
		expected := fixture.ReadKnownSeries("soup8", dims)[:n+1]
		device := testDevice{maxColumns: 1, modifyRequest: flipOneBit(random, random.IntN(2))}
		options := bitgrid.Options{Dims: dims, WorkDir: t.TempDir(), Device: device}
		check := verify.DoubleCheck{Start: fixture.ReadStart("soup8"), Cycles: n, Options: options}
		counts, err := collectCheckedSeries(t.Context(), check)
		if errors.Is(err, bitgrid.ErrMismatch) && counts == nil {
			failureCount++
		} else if err != nil || !slices.Equal(counts, expected) {
			t.Errorf("seed %d: Series() = %v, %v, expected %v, or a mismatch and no count", seed, counts, err, expected)
		}
	}
	t.Logf("%d of %d runs failed", failureCount, runCount)
	if failureCount < runCount/4 {
		t.Errorf("%d of %d runs failed, expected a flipped bit to matter in at least a quarter", failureCount, runCount)
	}
}

func TestDoubleCheckDetectsFixedFaultInOneColumn(t *testing.T) {
	const n, faultCycle = 80, 50
	audit := newPartitionedAudit(t, 3, n)
	audit.Options.Device = testDevice{maxColumns: 1, modifyRequest: clearColumnAt(faultCycle, 1)}
	audit.Options.Threads = 1
	var repeatedCounts [2]int64
	for i := range repeatedCounts {
		audit.Options.WorkDir = t.TempDir()
		repeatedCounts[i] = fixture.Must(bitgrid.Count(t.Context(), audit.Start, n, audit.Options))
	}
	if repeatedCounts[0] != repeatedCounts[1] || repeatedCounts[0] == fixture.ReadKnownSeries("soup8", 3)[n] {
		t.Fatalf("two runs without a turn count %v, expected the same wrong count", repeatedCounts)
	}
	// The directory is finished, so only the second run is computed.
	check := verify.DoubleCheck{Start: audit.Start, Cycles: n, Options: audit.Options}
	counts, err := collectCheckedSeries(t.Context(), check)
	mismatch, isMismatch := errors.AsType[*verify.Mismatch](err)
	if !isMismatch || counts != nil || mismatch.Cycle != faultCycle+1 || !strings.Contains(err.Error(), "turned run") {
		t.Fatalf("Series() = %v, %v, expected no count and a Mismatch at cycle %d", counts, err, faultCycle+1)
	}
	checkAllCallsRefuse(t, audit, mismatch)
}

func TestDoubleCheckMovesSymmetricStart(t *testing.T) {
	const n = 7
	for _, offset := range []image.Point{{}, {37, 5}} {
		cells := fixture.GenerateSoup(rand.New(rand.NewPCG(32, 2)), 100, 50)
		cells = append(cells, fixture.TransformCells(cells, image.Pt(99, 99).Sub)...)
		check := verify.DoubleCheck{Start: fixture.NewPattern(fixture.TransformCells(cells, offset.Add)), Cycles: n}
		// The second run must agree with the first in every cycle, also in cycle 0.
		counts, err := collectCheckedSeries(t.Context(), check)
		if err != nil || len(counts) != n+1 || counts[0] != check.Start.Population() {
			t.Errorf("Series() = %v, %v, expected %d counts from %d on", counts, err, n+1, check.Start.Population())
		}
		check.Options.Device = testDevice{modifyRequest: clearColumnAt(1, 1)}
		if count, err := check.Count(t.Context()); !errors.Is(err, bitgrid.ErrMismatch) {
			t.Errorf("Count() with a fault in one column = %d, %v, expected a mismatch", count, err)
		}
	}
}

func TestDoubleCheckOfSmallerNIgnoresUnfinishedSubdirectory(t *testing.T) {
	const n, smallerN = 80, 20
	start := fixture.ReadStart("soup8")
	options := bitgrid.Options{Dims: 3, WorkDir: t.TempDir()}
	fixture.Must(bitgrid.Count(t.Context(), start, n, options))
	second := bitgrid.Options{Dims: 3, WorkDir: filepath.Join(options.WorkDir, verify.DoubleCheckDir)}
	fixture.Must(runOneStrip(t, second, nil, func(ctx context.Context, o bitgrid.Options) error {
		return requestCount(ctx, start.Turn(), n, o, nil)
	}))
	check := verify.DoubleCheck{Start: start, Cycles: smallerN, Options: options}
	expected := fixture.ReadKnownSeries("soup8", 3)[smallerN]
	if count, err := check.Count(t.Context()); count != expected || err != nil {
		t.Errorf("Count() = %d, %v, expected %d", count, err, expected)
	}
	if plans, _, err := check.NewPlans(t.Context(), 1); err != nil || plans[1].Strips != 0 {
		t.Errorf("NewPlans() has %d strips in the second run, and error %v, expected 0 and nil", plans[1].Strips, err)
	}
}

func TestEveryRankGetsVerdictOfDoubleCheck(t *testing.T) {
	options := bitgrid.Options{Dims: 3, Device: testDevice{modifyRequest: clearColumnAt(50, 1)}}
	errs := fixture.NewFakeNetwork(3, 1).Run(func(transport fixture.FakeTransport) error {
		check := verify.DoubleCheck{Start: fixture.ReadStart("soup8"), Cycles: 80, Options: options}
		check.Options.Ranks = transport
		_, err := check.Count(t.Context())
		return err
	})
	for rank, err := range errs {
		if !errors.Is(err, bitgrid.ErrMismatch) || err.Error() != errs[0].Error() {
			t.Errorf("Count on rank %d: error %v, expected the mismatch %v", rank, err, errs[0])
		}
	}
}

func TestDoubleCheckResumesBothRuns(t *testing.T) {
	const n = 80
	start := fixture.ReadStart("soup8")
	expected := fixture.ReadKnownSeries("soup8", 3)
	options := bitgrid.Options{Dims: 3, WorkDir: t.TempDir()}
	var counts []int64
	var report verify.AuditReport
	err := runStripByStrip(t, options, nil, func(ctx context.Context, options bitgrid.Options) (err error) {
		report, err = verify.Audit{Start: start, Options: options}.Observe(func(options bitgrid.Options) (err error) {
			counts, err = collectCheckedSeries(ctx, verify.DoubleCheck{Start: start, Cycles: n, Options: options})
			return err
		})
		return err
	})
	if err != nil || !slices.Equal(counts, expected[:n+1]) || report.Active != expected[n] {
		t.Errorf("Series() = %v, %v with the audit's %+v, expected %v", counts, err, report, expected[:n+1])
	}
	if _, err := os.Stat(filepath.Join(options.WorkDir, "double-check", "cubes.checkpoint")); err != nil {
		t.Errorf("the checkpoint of the second run: %v, expected it to exist", err)
	}
}

func TestDoubleCheckOfSmallerNLeavesSubdirectoryFree(t *testing.T) {
	check := verify.DoubleCheck{Start: fixture.NewExample(), Options: bitgrid.Options{WorkDir: t.TempDir()}}
	fixture.Must(bitgrid.Count(t.Context(), check.Start, 9, check.Options))
	for _, check.Cycles = range []int{6, 9} {
		if count, err := check.Count(t.Context()); count != fixture.ReadKnownSeries("cubes", 4)[check.Cycles] {
			t.Errorf("Count(n=%d) = %d, %v, expected the known count", check.Cycles, count, err)
		}
	}
}

func TestDoubleCheckOfSteadyState(t *testing.T) {
	for text, expected := range map[string]int64{"##\n##\n..\n..\n..\n#.": 4, "####": 0, "...": 0} {
		for _, n := range []int{3000, math.MaxInt} {
			check := verify.DoubleCheck{Start: fixture.Parse(text), Cycles: n}
			var count int64
			_, err := verify.Audit{Start: check.Start}.Observe(func(options bitgrid.Options) (err error) {
				check.Options = options
				count, err = check.Count(t.Context())
				return err
			})
			if err != nil || count != expected {
				t.Errorf("Count(%q, n=%d) = %d, %v, expected %d", text, n, count, err, expected)
			}
		}
	}
}
