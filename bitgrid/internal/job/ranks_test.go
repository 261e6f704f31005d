package job

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/ranks"
)

// A clusterResult is the result of a job on several ranks.
type clusterResult struct {
	counts         []int64
	firstColumn    int
	reportedErrors []error
}

// runOnRanks runs the job on rankCount ranks, each with its own kernel.
// modifyJob, if non-nil, is applied to each rank's job.
func (j Job) runOnRanks(
	t *testing.T, rankCount int, seed uint64, modifyJob func(rank int, j *Job),
) (result clusterResult) {
	var mutex sync.Mutex
	errs := fixture.NewFakeNetwork(rankCount, seed).Run(func(transport fixture.FakeTransport) error {
		rankJob := j.withKernel(transport.Rank())
		rankJob.Ranks = transport
		if modifyJob != nil {
			modifyJob(transport.Rank(), &rankJob)
		}
		return ranks.Together(t.Context(), transport, func(ctx context.Context) error {
			counts, sweep, err := rankJob.runSeries(ctx, nil)
			if transport.Rank() == 0 {
				result.counts, result.firstColumn = counts, sweep.FirstColumn
			} else if len(counts) > 0 {
				t.Errorf("Run on rank %d gave the counts %v, expected none", transport.Rank(), counts)
			}
			return err
		}, func(err error) {
			mutex.Lock()
			defer mutex.Unlock()
			result.reportedErrors = append(result.reportedErrors, err)
		})
	})
	for rank, err := range errs {
		if (err != nil) != (len(result.reportedErrors) > 0) {
			t.Errorf("Together on rank %d: error %v after the reports %v, "+
				"expected an error exactly if there is a report",
				rank, err, result.reportedErrors)
		}
	}
	return result
}

func TestKnownSeriesOnRanks(t *testing.T) {
	for dims, n := range map[int]int{3: fixture.ChooseSize(230, 70), 4: fixture.ChooseSize(70, 35)} {
		for _, rankCount := range []int{1, 2, 3, 7} {
			got := newJob(fixture.ReadStart("soup8"), dims, n).runOnRanks(t, rankCount, 1, nil)
			expected := fixture.ReadKnownSeries("soup8", dims)[:n+1]
			if !slices.Equal(got.counts, expected) {
				t.Errorf("Run(%dD) on %d ranks gave %+v, expected %v", dims, rankCount, got, expected)
			}
		}
	}
	got := newJob(fixture.Parse("##\n##"), 4, 5000).runOnRanks(t, 3, 1, nil)
	if !slices.Equal(got.counts, slices.Repeat([]int64{4}, 5001)) {
		t.Errorf("Run(still life) on 3 ranks gave %d counts and errors %v, expected 5001 counts of 4",
			len(got.counts), got.reportedErrors)
	}
}

func TestRankCountDoesNotAffectCounts(t *testing.T) {
	for seed := range uint64(fixture.ChooseSize(24, 4)) {
		random := rand.New(rand.NewPCG(seed, 2))
		unpartitioned := newJob(drawStart(random), 3+random.IntN(2), random.IntN(fixture.ChooseSize(30, 12)))
		j, rankCount := unpartitioned, []int{2, 3, 7}[seed%3]
		j.Threads = 1 + random.IntN(4)
		j.SizeOverrides = drawSizes(random)
		if seed%2 == 0 {
			j = j.withWorkDir(newFakeDisk(), 1)
		}
		got := j.runOnRanks(t, rankCount, seed, nil)
		expected := unpartitioned.mustRunSeries(t)
		if !slices.Equal(got.counts, expected) {
			t.Fatalf("seed %d: Run on %d ranks gave %+v, expected %v", seed, rankCount, got, expected)
		}
	}
}

// newWideJob returns a job of eight columns.
func newWideJob() Job {
	return newJob(fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(5, 5)), 470, 400)), 4, 8)
}

func TestEveryRankHasAStripIfThereAreEnoughColumns(t *testing.T) {
	j := newWideJob()
	for rankCount := 1; rankCount <= 10; rankCount++ {
		stripCount := min(rankCount, j.Domain.FullStrip().End)
		plan, _, err := j.planForRanks(t, rankCount)
		if err != nil || len(plan.Rounds) != 1 || len(plan.Rounds[0]) != stripCount {
			t.Errorf("ForecastForRanks(%d) has the rounds %v, error %v, expected one round of %d strips",
				rankCount, plan.Rounds, err, stripCount)
		}
	}
	got := j.runOnRanks(t, 7, 1, nil)
	expected := j.mustRunSeries(t)
	if !slices.Equal(got.counts, expected) {
		t.Errorf("Run on 7 ranks gave %+v, expected %v", got, expected)
	}
}

// A columnFaultDisk fails to create band 2 of the boundary at column.
type columnFaultDisk struct {
	workdir.FileSystem
	column int
}

func (d columnFaultDisk) Create(path string) (workdir.File, error) {
	if strings.Contains(path, fmt.Sprintf("-%05d-000002", d.column)) {
		return nil, errDisk
	}
	return d.FileSystem.Create(path)
}

func TestResumeWithDifferentRankCount(t *testing.T) {
	expected := newWideJob().mustRunSeries(t)
	for _, rankCount := range []int{1, 2, 7} {
		disk := newFakeDisk()
		failed := newWideJob().withWorkDir(columnFaultDisk{disk, 6}, 1).runOnRanks(t, 3, 1, nil)
		hasOnlyDiskError := len(failed.reportedErrors) == 1 &&
			strings.Contains(failed.reportedErrors[0].Error(), "rank 2: "+errDisk.Error())
		if !hasOnlyDiskError || len(failed.counts) > 0 {
			t.Fatalf("Run with a fault in the second round gave %+v, expected only errDisk from rank 2", failed)
		}
		got := newWideJob().withWorkDir(disk, 0).runOnRanks(t, rankCount, 2, nil)
		if !slices.Equal(got.counts, expected) || got.firstColumn != 3 {
			t.Errorf("the next Run, on %d ranks, gave %+v, expected %v from column 3", rankCount, got, expected)
		}
	}
}

func TestAdmissionErrorGivesMinimumRankCount(t *testing.T) {
	j := newJob(fixture.NewExample(), 4, 400)
	j.MaxMemory, j.Threads = 700<<20, 1
	got := j.runOnRanks(t, 2, 1, nil)
	var admissionErr *AdmissionError
	if len(got.reportedErrors) != 1 || !errors.As(got.reportedErrors[0], &admissionErr) {
		t.Fatalf("Run on 2 ranks gave %+v, expected one AdmissionError", got)
	}
	for rankCount, expected := range map[int]bool{admissionErr.RankCount: true, admissionErr.RankCount - 1: false} {
		if plan, _, err := j.planForRanks(t, rankCount); err != nil || plan.Fits() != expected {
			t.Errorf("ForecastForRanks(%d): Fits() = %v, error %v, expected %v", rankCount, plan.Fits(), err, expected)
		}
	}
}

func TestRankWithDifferentRunIsRefused(t *testing.T) {
	cells := slices.Collect(newWideJob().Start.Cells())
	translated := fixture.NewPattern(fixture.TransformCells(cells, image.Pt(5, 0).Add))
	for expected, modifyJob := range map[string]func(*Job){
		"this rank was given n=9, not n=8": func(j *Job) { j.Domain.Cycles++ },
		"start origin (5,0) differs from origin (0,0)": func(j *Job) {
			j.Start = translated
			j.Domain.Origin = translated.Bounds().Min
		},
		"the work directory dir is not the one that rank 0": func(j *Job) { j.Files = newFakeDisk() },
	} {
		disk := newFakeDisk()
		got := newWideJob().withWorkDir(disk, 1).runOnRanks(t, 3, 1, func(rank int, j *Job) {
			if rank == 2 {
				modifyJob(j)
			}
		})
		if len(got.reportedErrors) != 1 || !strings.Contains(got.reportedErrors[0].Error(), "rank 2: "+expected) {
			t.Errorf("Run reported %v, expected only %q from rank 2", got.reportedErrors, expected)
		}
		if checkpoint := disk.readAllFiles()["cubes.checkpoint"]; !strings.Contains(checkpoint, `"next_column":0`) {
			t.Errorf("checkpoint after Run = %q, expected next_column 0", checkpoint)
		}
	}
}
