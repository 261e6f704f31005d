package job

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

func newJob(start *pattern.Pattern, dims, n int) Job {
	cpuEngine := selectEngine(0)
	domain := geometry.NewDomain(start.Bounds(), geometry.Symmetry{Is3D: dims == 3}, n)
	return Job{Start: start, Domain: domain, Engine: cpuEngine, CPU: cpuEngine}
}

// newSmallJob returns a job of three columns and two bands.
func newSmallJob() Job {
	j := newJob(fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(2, 2)), 120, 100)), 4, 9)
	j.SizeOverrides.TileBricks = 8
	return j
}

// selectEngine returns the CPU engine of a supported kernel. Any index is valid.
func selectEngine(index int) *cpu.Engine {
	return fixture.Must(cpu.Select(kernel.Supported()[index%len(kernel.Supported())].Name()))
}

// A narrowEngine fits no strip of more than maxColumns, if that is nonzero, so
// that a small run can be partitioned anywhere.
type narrowEngine struct {
	engine.Engine
	maxColumns int
}

func (e narrowEngine) EstimateFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	footprint := e.Engine.EstimateFootprint(spec, limits)
	if e.maxColumns > 0 && spec.Strip.ColumnCount() > e.maxColumns {
		footprint.HostBytes = math.MaxUint64
	}
	return footprint
}

// withKernel returns the job with selectEngine(index), and the same limit on a strip's width.
func (j Job) withKernel(index int) Job {
	narrow, _ := j.Engine.(narrowEngine)
	j.Engine = narrowEngine{selectEngine(index), narrow.maxColumns}
	return j
}

// withWorkDir returns the job with a work directory on files, and strips of at most maxColumns if that is nonzero.
func (j Job) withWorkDir(files workdir.FileSystem, maxColumns int) Job {
	j.WorkDir, j.Files, j.Engine = "dir", files, narrowEngine{j.Engine, maxColumns}
	return j
}

// A checkFunc is a Callbacks.CheckRound.
type checkFunc func(context.Context, RoundInfo) (workdir.CheckTotals, error)

// runSeries runs the job with check, which may be nil. It returns the counts and the argument of Callbacks.Taps.
func (j Job) runSeries(ctx context.Context, check checkFunc) (counts []int64, sweep SweepInfo, err error) {
	err = j.Run(ctx, &Callbacks{
		OnCount: func(cycle int, active int64) error {
			if cycle != len(counts) {
				return fmt.Errorf("OnCount got cycle %d, expected %d", cycle, len(counts))
			}
			counts = append(counts, active)
			return nil
		},
		Taps: func(info SweepInfo) ([]engine.Tap, error) {
			sweep = info
			return nil, nil
		},
		CheckRound: check})
	return counts, sweep, err
}

func (j Job) mustRunSeries(t *testing.T) []int64 {
	t.Helper()
	counts, _, err := j.runSeries(t.Context(), nil)
	if err != nil {
		t.Fatalf("Run: %v", err)
	}
	return counts
}

// A cancelingFileSystem calls cancel once a checkpoint with a boundary has been committed.
type cancelingFileSystem struct {
	workdir.FileSystem
	workDir string
	cancel  context.CancelFunc
}

func (f *cancelingFileSystem) Rename(oldPath, newPath string) error {
	names, _ := f.ReadDir(f.workDir)
	if slices.ContainsFunc(names, isSegmentName) {
		defer f.cancel()
	}
	return f.FileSystem.Rename(oldPath, newPath)
}

func isSegmentName(name string) bool { return strings.HasSuffix(name, ".boundary") }

// runOneRound advances a job with a work directory by one round.
// It returns the counts if that was the last round, and otherwise nil.
func (j Job) runOneRound(t *testing.T, check checkFunc) []int64 {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	j.Files = &cancelingFileSystem{j.Files, j.WorkDir, cancel}
	counts, _, err := j.runSeries(ctx, check)
	if errors.Is(err, context.Canceled) && errors.Is(err, ErrResumable) {
		return nil
	} else if err != nil {
		t.Fatalf("Run: error %v, expected nil or a resumable cancellation", err)
	}
	return counts
}

// createUnfinishedRun returns the files of newSmallJob after its first round.
func createUnfinishedRun(t *testing.T) map[string]string {
	disk := newFakeDisk()
	newSmallJob().withWorkDir(disk, 1).runOneRound(t, nil)
	return disk.readAllFiles()
}

func drawStart(random *rand.Rand) *pattern.Pattern {
	switch random.IntN(5) {
	case 0:
		return fixture.NewPattern(fixture.NewSquareOutline(60 + random.IntN(200)))
	case 1: // wide, and therefore transposed
		return fixture.NewPattern(fixture.GenerateSoup(random, 200+random.IntN(100), 1+random.IntN(140)))
	case 2: // some strips have no active cell at cycle 0
		return fixture.NewPattern(append(fixture.GenerateSoup(random, 55, 9), image.Pt(200, 300)))
	case 3:
		return fixture.NewPattern(fixture.GenerateSoup(random, 40+random.IntN(20), 60))
	}
	return fixture.NewPattern(fixture.GenerateSoup(random, 120+random.IntN(130), 200+random.IntN(50)))
}

func drawSizes(random *rand.Rand) (sizes boundary.Sizes) {
	if random.IntN(3) > 0 {
		sizes = boundary.Sizes{
			BandRows:   8 * (1 + random.IntN(3)),
			TileBricks: 2 + random.IntN(8),
			TileSlabs:  2 + random.IntN(12),
		}
	}
	return sizes
}

// planForRanks returns the parts of ForecastForRanks that the tests compare.
func (j Job) planForRanks(t *testing.T, rankCount int) (plan Plan, maxCycles int, err error) {
	forecast, err := j.ForecastForRanks(t.Context(), rankCount)
	return forecast.Plan, forecast.MaxCycles, err
}
