package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/workdir"
)

func TestResumeAfterFailureOfAnyFileOperation(t *testing.T) {
	faultFree := newFakeDisk()
	random := rand.New(rand.NewPCG(3, 3))
	expected := newSmallJob().withWorkDir(faultFree, 1).mustRunSeries(t)
	for failingIndex := 1; failingIndex <= faultFree.operationCount; failingIndex += fixture.ChooseSize(1, 7) {
		for _, fault := range []string{"transient", "permanent", "power loss"} {
			disk := newFakeDisk()
			disk.shouldFail = func(index int) bool {
				return index == failingIndex || index > failingIndex && fault != "transient"
			}
			var lastFraction float64
			var got []int64
			j := newSmallJob().withWorkDir(disk, 1)
			j.Threads = 1
			err := j.Run(t.Context(), &Callbacks{
				OnProgress: func(fraction, _, _ float64) { lastFraction = fraction },
				OnCount: func(_ int, active int64) error {
					got = append(got, active)
					return nil
				},
			})
			isPrefix := slices.Equal(got, expected[:len(got)])
			if !isPrefix || err == nil && len(got) != len(expected) || err != nil && !errors.Is(err, errDisk) {
				t.Fatalf("%s fault at operation %d: Run gave %v, %v, expected %v, or a prefix and errDisk",
					fault, failingIndex, got, err, expected)
			}
			disk.shouldFail = nil
			if fault == "power loss" {
				disk.simulatePowerLoss(random)
			}
			got, sweep, err := newSmallJob().withWorkDir(disk, 1).runSeries(t.Context(), nil)
			if err != nil || !slices.Equal(got, expected) || len(disk.inodes) != 1 {
				t.Fatalf("%s fault at operation %d: the next Run gave %v, %v and files %v, expected %v and one file",
					fault, failingIndex, got, err, disk.listNames(), expected)
			}
			work := costmodel.NewCumulativeWork(&j.Domain)
			if lastFraction > work[min(sweep.FirstColumn+1, len(work)-1)] {
				t.Fatalf("%s fault at %.2f of the work: the next Run began at column %d, "+
					"expected at most one strip to be lost", fault, lastFraction, sweep.FirstColumn)
			}
		}
	}
}

func TestCorruptionErrorNamesTheFile(t *testing.T) {
	files := createUnfinishedRun(t)
	otherRun := createUnfinishedRun(t)
	random := rand.New(rand.NewPCG(4, 4))
	names := slices.Sorted(maps.Keys(files))
	otherNames := slices.Sorted(maps.Keys(otherRun))
	for i, name := range names {
		text := files[name]
		if text == "" {
			continue // the lock file
		}
		corruptTexts := []string{"missing", "", text[:len(text)-1], text[:len(text)/2], text + "\x00"}
		if name != "cubes.checkpoint" {
			corruptTexts = append(corruptTexts, otherRun[otherNames[i]], files[names[1-min(i, 1)]])
		}
		// One bit is flipped in each of the last 200 bytes, which hold the index, and then in random bytes.
		for distanceFromEnd := range fixture.ChooseSize(300, 20) {
			flipped := []byte(text)
			offset := len(text) - 1 - distanceFromEnd
			if distanceFromEnd >= 200 || offset < 0 {
				offset = random.IntN(len(text))
			}
			flipped[offset] ^= 1 << random.IntN(8)
			corruptTexts = append(corruptTexts, string(flipped))
		}
		for caseIndex, corruptText := range corruptTexts {
			disk := newFakeDiskWith(files)
			disk.inodes[name].data = []byte(corruptText)
			if corruptText == "missing" {
				delete(disk.inodes, name)
			}
			_, _, err := newSmallJob().withWorkDir(disk, 1).runSeries(t.Context(), nil)
			message := fmt.Sprint(err)
			hasRemedy := strings.Contains(message, "start again") || strings.Contains(message, "newer")
			if !strings.Contains(message, name) || !hasRemedy || errors.Is(err, ErrResumable) {
				t.Fatalf("Run with corruption %d of %s: error %v, "+
					"expected the file name and a remedy other than resuming",
					caseIndex, name, err)
			}
		}
	}
}

// replaceInCheckpoint returns a copy of files with a replacement in the checkpoint, and a correct checksum.
func replaceInCheckpoint(files map[string]string, old, replacement string) map[string]string {
	text, _, _ := strings.Cut(strings.Replace(files["cubes.checkpoint"], old, replacement, 1), "crc32c")
	files = maps.Clone(files)
	files["cubes.checkpoint"] = fmt.Sprintf("%scrc32c %08x\n", text, boundary.Checksum([]byte(text)))
	return files
}

func TestForeignDirectoryIsRefusedUnmodified(t *testing.T) {
	files := createUnfinishedRun(t)
	sameJob := newSmallJob()
	for expected, c := range map[string]struct {
		job   Job
		files map[string]string
	}{
		"another start":                   {newJob(fixture.NewExample(), 4, 9), files},
		"4 dimensions, not 3":             {newJob(sameJob.Start, 3, 9), files},
		"n=9, not n=10":                   {newJob(sameJob.Start, 4, 10), files},
		"n=9, not n=8":                    {newJob(sameJob.Start, 4, 8), files},
		"format version 4":                {sameJob, replaceInCheckpoint(files, "version 3", "version 4")},
		"next_column 9":                   {sameJob, replaceInCheckpoint(files, `"next_column":1`, `"next_column":9`)},
		"next_column 1 and finished true": {sameJob, replaceInCheckpoint(files, `"finished":false`, `"finished":true`)},
		"another process":                 {sameJob, files},
	} {
		disk := newFakeDiskWith(c.files)
		disk.isLocked = expected == "another process"
		_, _, err := c.job.withWorkDir(disk, 1).runSeries(t.Context(), nil)
		isUnmodified := maps.Equal(disk.readAllFiles(), c.files)
		if !strings.Contains(fmt.Sprint(err), expected) || !isUnmodified {
			t.Errorf("Run: error %v and unmodified files = %v, expected %q and true", err, isUnmodified, expected)
		}
	}
}

func TestUnrelatedFilesAreKept(t *testing.T) {
	files := createUnfinishedRun(t)
	unrelated := []string{
		"notes.txt",
		"cubes.checkpoint.bak",
		"cubes.checkpoint.new-copy",
		"cubes-00000000-00001-000000.boundary",
		slices.Min(slices.Collect(maps.Keys(files))) + "~",
	}
	for _, name := range unrelated {
		files[name] = "keep"
	}
	disk := newFakeDiskWith(files)
	newSmallJob().withWorkDir(disk, 1).mustRunSeries(t)
	got := disk.listNames()
	expected := slices.Sorted(slices.Values(append(unrelated, "cubes.checkpoint")))
	if !slices.Equal(got, expected) {
		t.Errorf("files after Run = %v, expected %v", got, expected)
	}
}

func TestCancellationErrorGivesSavedFraction(t *testing.T) {
	j := newSmallJob()
	cause := errors.New("the cause")
	work := costmodel.NewCumulativeWork(&j.Domain)
	for expected, files := range map[string]map[string]string{
		"the cause; none of the work is saved yet":                                              nil,
		fmt.Sprintf("the cause; %d%% of the work is saved; %v", int(100*work[1]), ErrResumable): createUnfinishedRun(t),
	} {
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(cause)
		_, _, err := j.withWorkDir(newFakeDiskWith(files), 1).runSeries(ctx, nil)
		if !strings.HasPrefix(fmt.Sprint(err), expected) || !errors.Is(err, ErrResumable) || !errors.Is(err, cause) {
			t.Errorf("Run with a canceled context: error %v, expected %q, wrapping the cause and ErrResumable",
				err, expected)
		}
	}
}

// A second process takes over during the first round, and deletes that round's files.
func TestTakeoverIsNotReportedAsCorruption(t *testing.T) {
	disk := newFakeDiskWith(createUnfinishedRun(t))
	var got []int64
	j := newSmallJob().withWorkDir(disk, 1)
	j.Threads = 1
	takeOver := func(_, _, _ float64) {
		if got == nil {
			disk.isLocked = false
			got = newSmallJob().withWorkDir(disk, 1).mustRunSeries(t)
		}
	}
	err := j.Run(t.Context(), &Callbacks{OnCount: func(int, int64) error { return nil }, OnProgress: takeOver})
	if !strings.Contains(fmt.Sprint(err), "another process has taken over") || errors.Is(err, ErrResumable) {
		t.Errorf("the first Run: error %v, expected a takeover that is not resumable", err)
	}
	again := j.mustRunSeries(t)
	expected := newSmallJob().mustRunSeries(t)
	if !slices.Equal(got, expected) || !slices.Equal(again, expected) {
		t.Errorf("the second and third Run gave %v and %v, expected %v", got, again, expected)
	}
}

func TestFinishedReadOnlyDirectoryAnswersAnySmallerN(t *testing.T) {
	disk := newFakeDisk()
	start := newSmallJob().Start
	expected := newSmallJob().withWorkDir(disk, 1).mustRunSeries(t)
	disk.inodes["cubes.lock"], disk.usage.WriteError = &inode{}, syscall.EROFS
	for n := range len(expected) {
		j := newJob(start, 4, n).withWorkDir(disk, 1)
		if got := j.mustRunSeries(t); !slices.Equal(got, expected[:n+1]) {
			t.Errorf("Run(n=%d) gave %v, expected %v", n, got, expected[:n+1])
		}
		plan, maxCycles, err := j.planForRanks(t, 1)
		if err != nil || !plan.Fits() || len(plan.Rounds) > 0 || maxCycles != len(expected)-1 {
			t.Errorf("ForecastForRanks(n=%d) = %+v, %d, %v, expected a fitting plan without rounds, and %d",
				n, plan, maxCycles, err, len(expected)-1)
		}
	}
}

func TestReadOnlyDirectoryFitsOnlyASteadyStart(t *testing.T) {
	disk := newFakeDisk()
	disk.usage.WriteError = syscall.EROFS
	j := newSmallJob().withWorkDir(disk, 0)
	if plan, maxCycles, err := j.planForRanks(t, 1); err != nil || plan.Fits() || maxCycles != -1 {
		t.Errorf("ForecastForRanks: Fits() = %v, maxCycles %d, error %v, expected false and -1",
			plan.Fits(), maxCycles, err)
	}
	_, _, err := j.runSeries(t.Context(), nil)
	if !errors.Is(err, syscall.EROFS) || !strings.Contains(err.Error(), "not writable") {
		t.Errorf("Run: error %v, expected the directory not to be writable", err)
	}
	got := newJob(fixture.Parse("##\n##"), 4, 3).withWorkDir(disk, 0).mustRunSeries(t)
	if !slices.Equal(got, []int64{4, 4, 4, 4}) {
		t.Errorf("Run(still life) gave %v, expected 4 in every cycle", got)
	}
}

// countRounds returns a checkFunc that adds 1 to CellCount for each round, from initial on.
func countRounds(initial int64) checkFunc {
	return func(context.Context, RoundInfo) (workdir.CheckTotals, error) {
		initial++
		return workdir.CheckTotals{CellCount: initial}, nil
	}
}

func TestFailedCheckIsNotCommitted(t *testing.T) {
	errCheck := errors.New("the check has failed")
	for failingColumn := range 3 {
		j := newSmallJob().withWorkDir(newFakeDisk(), 1)
		checkRound := func(_ context.Context, info RoundInfo) (totals workdir.CheckTotals, err error) {
			if info.Columns.First == failingColumn {
				err = errCheck
			}
			return totals, err
		}
		_, _, err := j.runSeries(t.Context(), checkRound)
		if err != errCheck {
			t.Errorf("Run with a check that fails at column %d: error %v, expected exactly that of the check",
				failingColumn, err)
		}
		if _, sweep, err := j.runSeries(t.Context(), nil); err != nil || sweep.FirstColumn != failingColumn {
			t.Errorf("the next Run began at column %d, with error %v, expected column %d",
				sweep.FirstColumn, err, failingColumn)
		}
	}
}

func TestCheckpointRecordsCheckedRounds(t *testing.T) {
	work := costmodel.NewCumulativeWork(new(newSmallJob().Domain))
	for checkedMask := range 1 << 3 { // bit i selects the round of column i
		j := newSmallJob().withWorkDir(newFakeDisk(), 1)
		var checkedCount int64
		var uncheckedFraction float64
		for column := range 3 {
			if checkedMask>>column&1 == 0 {
				j.runOneRound(t, nil)
				uncheckedFraction += work[column+1] - work[column]
			} else {
				j.runOneRound(t, countRounds(checkedCount))
				checkedCount++
			}
		}
		_, sweep, err := j.runSeries(t.Context(), nil)
		fractionError := math.Abs(sweep.UncheckedFraction - uncheckedFraction)
		if err != nil || sweep.Checked.CellCount != checkedCount || fractionError > 1e-9*uncheckedFraction {
			t.Errorf("rounds %03b checked: Run gave %+v, %v, expected CellCount %d and UncheckedFraction %v",
				checkedMask, sweep, err, checkedCount, uncheckedFraction)
		}
	}
}

func TestRoundInfoHasFinalCounts(t *testing.T) {
	const n = 100
	expected := fixture.ReadKnownSeries("soup8", 3)[:n+1]
	var finalCycleCount int
	var lastCycleCount int64
	j := newJob(fixture.ReadStart("soup8"), 3, n).withWorkDir(newFakeDisk(), 1)
	_, _, err := j.runSeries(t.Context(), func(_ context.Context, info RoundInfo) (workdir.CheckTotals, error) {
		if info.EarlierCycleCount != finalCycleCount || len(info.Counts) <= finalCycleCount ||
			!slices.Equal(info.Counts, expected[:len(info.Counts)]) {
			t.Errorf("CheckRound got %+v, expected a prefix of the known series after %d earlier cycles",
				info, finalCycleCount)
		}
		finalCycleCount = len(info.Counts)
		lastCycleCount += info.StripCounts[0][n]
		return workdir.CheckTotals{}, nil
	})
	if err != nil || finalCycleCount != n+1 || lastCycleCount != expected[n] {
		t.Errorf("Run: error %v, %d final cycles and a last count of %d, expected %d and %d",
			err, finalCycleCount, lastCycleCount, n+1, expected[n])
	}
}

// Every later release must resume these directories, so they are never regenerated.
func TestStoredFormatsResume(t *testing.T) {
	const n = 44
	work := costmodel.NewCumulativeWork(new(newJob(fixture.ReadStart("soup8"), 4, n).Domain))
	for name, expected := range map[string]SweepInfo{
		"version1": {UncheckedFraction: work[1]},
		"version2": {Checked: workdir.CheckTotals{LayerCount: 64, CellCount: 279956, ActiveCellCount: 15299}},
	} {
		j := newJob(fixture.ReadStart("soup8"), 4, n)
		j.WorkDir = t.TempDir()
		j.Files = workdir.OS{}
		fixture.Must(0, os.CopyFS(j.WorkDir, os.DirFS("testdata/"+name)))
		got, sweep, err := j.runSeries(t.Context(), nil)
		if expected := fixture.ReadKnownSeries("soup8", 4)[:n+1]; err != nil || !slices.Equal(got, expected) {
			t.Errorf("Run(%s) gave %v, %v, expected %v", name, got, err, expected)
		}
		if sweep.FirstColumn != 1 || sweep.Checked != expected.Checked ||
			sweep.UncheckedFraction != expected.UncheckedFraction {
			t.Errorf("Run(%s) began with %+v, expected column 1, Checked %+v and UncheckedFraction %v",
				name, sweep, expected.Checked, expected.UncheckedFraction)
		}
		if names := fixture.Must(j.Files.ReadDir(j.WorkDir)); !slices.Equal(names, []string{"cubes.checkpoint"}) {
			t.Errorf("files after Run(%s) = %v, expected only the checkpoint", name, names)
		}
	}
}
