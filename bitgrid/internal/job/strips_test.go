package job

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/kernel"
)

// Each round is a separate call, with its own kernel, thread count and partition.
func TestPartitionDoesNotAffectCounts(t *testing.T) {
	for seed := range uint64(fixture.ChooseSize(60, 6)) {
		random := rand.New(rand.NewPCG(seed, 1))
		unpartitioned := newJob(drawStart(random), 3+random.IntN(2), random.IntN(fixture.ChooseSize(36, 14)))
		disk := newFakeDisk()
		var got []int64
		roundCount := 0
		for ; got == nil; roundCount++ {
			j := unpartitioned.withWorkDir(disk, 1+random.IntN(2)*random.IntN(3)).withKernel(random.IntN(12))
			j.Threads = 1 + random.IntN(5)
			j.SizeOverrides = drawSizes(random)
			got = j.runOneRound(t, nil)
		}
		expected := unpartitioned.mustRunSeries(t)
		columnCount := unpartitioned.Domain.FullStrip().End
		if !slices.Equal(got, expected) || 3*roundCount < columnCount {
			t.Fatalf("seed %d: Run gave %v in %d rounds, expected %v in at least a third of %d",
				seed, got, roundCount, expected, columnCount)
		}
		if names := disk.listNames(); !slices.Equal(names, []string{"cubes.checkpoint"}) {
			t.Fatalf("seed %d: files after Run = %v, expected only the checkpoint", seed, names)
		}
	}
}

// A short run has few tasks in a band, so its workers divide each strip into column groups.
func TestColumnGroupsDoNotAffectCounts(t *testing.T) {
	start := fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(3, 3)), 600, 700))
	for _, n := range []int{6, 9} {
		serial := newJob(start, 4, n)
		parallel := serial.withWorkDir(newFakeDisk(), 4)
		serial.Threads, parallel.Threads = 1, 3
		got := parallel.mustRunSeries(t)
		expected := serial.mustRunSeries(t)
		if !slices.Equal(got, expected) {
			t.Errorf("Run(n=%d) gave %v, expected %v", n, got, expected)
		}
	}
}

func TestKnownSeriesInSingleColumnStrips(t *testing.T) {
	for dims, n := range map[int]int{3: fixture.ChooseSize(250, 70), 4: fixture.ChooseSize(100, 35)} {
		got := newJob(fixture.ReadStart("soup8"), dims, n).withWorkDir(newFakeDisk(), 1).mustRunSeries(t)
		expected := fixture.ReadKnownSeries("soup8", dims)[:n+1]
		if !slices.Equal(got, expected) {
			t.Errorf("Run(%dD) gave %v, expected %v", dims, got, expected)
		}
	}
}

// selectSegments returns the contents of the segments in files, in the order of their names.
func selectSegments(files map[string]string) (segments []string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if isSegmentName(name) {
			segments = append(segments, files[name])
		}
	}
	return segments
}

func TestEveryKernelWritesTheSameBoundary(t *testing.T) {
	afterFirstRound := newFakeDisk()
	j := newJob(fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(1, 1)), 130, 110)), 4, 12)
	j.Threads, j.SizeOverrides = 1, boundary.Sizes{TileBricks: 5, TileSlabs: 7}
	j.withWorkDir(afterFirstRound, 1).runOneRound(t, nil)
	var expected []string
	for i, k := range kernel.Supported() {
		disk := newFakeDiskWith(afterFirstRound.readAllFiles())
		j.withWorkDir(disk, 1).withKernel(i).runOneRound(t, nil)
		got := selectSegments(disk.readAllFiles())
		if i == 0 {
			expected = got
		}
		if len(got) == 0 || !slices.Equal(got, expected) {
			t.Errorf("kernel %s wrote %d segments, expected the same nonempty contents as kernel %s",
				k.Name(), len(got), kernel.Supported()[0].Name())
		}
	}
}

func TestPlanIncludesTheDisk(t *testing.T) {
	j := newJob(fixture.NewExample(), 4, 300)
	j.MaxMemory, j.Threads = 400<<20, 2
	planOnDisk := func(usage workdir.DiskUsage, n int) (Plan, int) {
		onDisk := j.withWorkDir(&fakeDisk{usage: usage}, 0)
		onDisk.Domain.Cycles = n
		plan, maxCycles, err := onDisk.planForRanks(t, 1)
		return plan, fixture.Must(maxCycles, err)
	}
	unlimited, _ := planOnDisk(workdir.DiskUsage{Free: 1 << 40}, 300)
	if len(unlimited.Rounds) != 2 || !unlimited.Fits() {
		t.Fatalf("ForecastForRanks on a large disk has %d rounds and Fits() = %v, expected 2 and true",
			len(unlimited.Rounds), unlimited.Fits())
	}
	tooSmall := workdir.DiskUsage{Free: unlimited.Disk - 1}
	_, maxCycles := planOnDisk(tooSmall, 300)
	if plan, _ := planOnDisk(tooSmall, maxCycles); !plan.Fits() || maxCycles >= 300 {
		t.Errorf("ForecastForRanks on a small disk has maxCycles %d, where Fits() = %v, "+
			"expected less than 300 and true",
			maxCycles, plan.Fits())
	}
	disk := newFakeDisk()
	disk.usage = tooSmall
	_, _, err := j.withWorkDir(disk, 0).runSeries(t.Context(), nil)
	if !errors.As(err, new(*AdmissionError)) || len(disk.inodes) > 0 {
		t.Errorf("Run on a small disk: error %v and files %v, expected an AdmissionError and none",
			err, disk.listNames())
	}
	j.MaxMemory = 550 << 20
	plan, _ := planOnDisk(workdir.DiskUsage{Free: 1 << 40, InMemory: true}, 300)
	if !plan.Fits() || plan.Memory < plan.Disk+plan.Ranks[0].Footprint.HostBytes {
		t.Errorf("ForecastForRanks on tmpfs has Memory %d and Fits() = %v, expected it to fit and to include Disk %d",
			plan.Memory, plan.Fits(), plan.Disk)
	}
}

func TestDiskEstimateIsCloseAboveBoundarySize(t *testing.T) {
	if testing.Short() {
		t.Skip("the estimate needs boundaries that are much larger than their indexes")
	}
	for _, c := range []struct{ dims, side, n, column int }{
		{3, 1500, 100, 2},
		{3, 400, 200, 3},
		{3, 30, 300, 5},
		{4, 200, 50, 2},
	} {
		j := newJob(fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(6, 6)), c.side, c.side)), c.dims, c.n)
		disk := newFakeDisk()
		for range c.column {
			j.withWorkDir(disk, 1).runOneRound(t, nil)
		}
		checkpoint := fixture.Must(workdir.Inspect(disk, "dir", j.newIdentity())).Checkpoint
		format := boundary.Format{Domain: j.Domain, Sizes: checkpoint.Sizes(), Column: checkpoint.NextColumn}
		got := costmodel.EstimateFileBytes(format)
		var actual float64
		for _, segment := range selectSegments(disk.readAllFiles()) {
			actual += float64(len(segment))
		}
		if got < actual || got > 1.35*actual {
			t.Errorf("EstimateFileBytes(%+v) = %.0f, expected 1 to 1.35 times %.0f", c, got, actual)
		}
	}
}
