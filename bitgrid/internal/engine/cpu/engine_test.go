package cpu

import (
	"context"
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/enginetest"
	"conwaycubes/bitgrid/internal/fixture"
)

// A randomizedEngine replaces the tuner's choices with random ones,
// since a small run would otherwise have a single worker and few tasks.
type randomizedEngine struct {
	*Engine
	seed uint64
}

const maxRandomBandsInFlight = 5

// newRandomConfig returns the same config for the same arguments.
func (e randomizedEngine) newRandomConfig(spec engine.StripSpec) config {
	c := e.newConfig(spec, 1, engine.Unlimited)
	random := rand.New(rand.NewPCG(e.seed, c.hostBytes()))
	pick := func(values ...int) int { return values[random.IntN(len(values))] }
	if !spec.HasBoundary() {
		c.cyclesPerTask = pick(1, 3, defaultCyclesPerTask, maxCyclesPerTask)
	}
	c.columnGroupCount = min(pick(1, 2, 3), c.Strip.ColumnCount())
	c.bandsInFlight = min(pick(1, 2, maxRandomBandsInFlight), c.bandCount())
	c.workerCount = pick(1, 2, 3, 33)
	return c
}

func (e randomizedEngine) EstimateFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	footprint := e.Engine.EstimateFootprint(spec, limits)
	footprint.BandsInFlight = maxRandomBandsInFlight
	return footprint
}

func (e randomizedEngine) SweepStrip(ctx context.Context, request engine.SweepRequest) error {
	return e.sweepWithConfig(ctx, &request, new(e.newRandomConfig(request.Spec)))
}

func TestConformance(t *testing.T) {
	engines := supportedEngines()
	t.Run("tuning=default", func(t *testing.T) {
		t.Parallel()
		enginetest.Run(t, &engines[0])
	})
	for i := range engines {
		t.Run("tuning=random/kernel="+engines[i].kernel.Name(), func(t *testing.T) {
			t.Parallel()
			enginetest.Run(t, randomizedEngine{&engines[i], uint64(i)})
		})
	}
}

// Long runs of small tiles, with far more workers than cores, exercise every dependency of the scheduler.
func TestOversubscribedWorkersGiveKnownSeries(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	start := fixture.ReadStart("soup8")
	for dims := 3; dims <= 4; dims++ {
		expected := fixture.ReadKnownSeries("soup8", dims)[:fixture.ChooseSize(41, 17)]
		for range fixture.ChooseSize(12, 4) {
			spec := newFullSpec(start.Bounds().Dx(), start.Bounds().Dy(), dims == 3, len(expected)-1)
			spec.Domain.Origin = start.Bounds().Min
			spec.Sizes = enginetest.RandomOverrides(random)
			e := randomizedEngine{&supportedEngines()[0], random.Uint64()}
			c := e.newRandomConfig(spec)
			c.workerCount = 64
			var got []int64
			request := engine.SweepRequest{
				Start: start,
				OnCount: func(_ int, active int64) error {
					got = append(got, active)
					return nil
				},
			}
			err := e.sweepWithConfig(t.Context(), &request, &c)
			if err != nil || !slices.Equal(got, expected) {
				t.Errorf("sweepWithConfig(%+v) = %v, %v, expected %v", c, got, err, expected)
			}
		}
	}
}

func TestFootprintCoversArena(t *testing.T) {
	const n = 50
	random := rand.New(rand.NewPCG(7, 8))
	for i := range 20 {
		spec := newFullSpec(3, 3, i%2 == 0, n)
		spec.Sizes = enginetest.RandomOverrides(random)
		c := randomizedEngine{modelEngine, uint64(i)}.newRandomConfig(spec)
		s := fixture.Must(modelEngine.newStripSweep(new(engine.SweepRequest), &c))
		allocatedBytes := uint64(8 * len(s.arena.Words))
		if got := c.hostBytes(); got < allocatedBytes {
			t.Errorf("%+v: hostBytes() = %d, expected at least the arena's %d", c, got, allocatedBytes)
		}
		grid := c.tiling.Grid(n-1, n-1)
		var lastTile rowHaloTile
		s.rowHalos.locateTile(&lastTile, c.tiling.Tile(grid.Block(grid.Size()-1), n-1), c.ColumnCount(n-1)-1)
		if expected := s.offsets.rowHalos + c.rowHaloWords(c.Strip); int64(lastTile.end) != expected {
			t.Errorf("%+v: locateTile(last tile) ends at word %d, expected %d", c, lastTile.end, expected)
		}
		fixture.Must(0, s.close())
	}
}

func FuzzEngine(f *testing.F) {
	f.Add([]byte{0x42, 0xe1}, uint8(3), uint8(0), uint8(6), uint64(1), false)
	f.Add([]byte("a few bytes of soup"), uint8(60), uint8(9), uint8(4), uint64(2), true)
	f.Add([]byte{0xff, 0x00, 0xff}, uint8(1), uint8(58), uint8(5), uint64(3), false)
	f.Fuzz(func(t *testing.T, bitmap []byte, width, gap, n uint8, seed uint64, is3D bool) {
		// The second half of bitmap is shifted by gap along both axes.
		bitmap = bitmap[:min(len(bitmap), 24)]
		var cells []image.Point
		for i := range 8 * len(bitmap) {
			if bitmap[i/8]>>(i%8)&1 != 0 {
				rowLength := int(width%70) + 1
				shift := i / (4 * len(bitmap)) * int(gap%70)
				cells = append(cells, image.Pt(i%rowLength+shift, i/rowLength+shift))
			}
		}
		dims := 4
		cycles := int(n % 7)
		if is3D {
			dims = 3
			cycles = int(n % 14)
		}
		random := rand.New(rand.NewPCG(seed, 0))
		engines := supportedEngines()
		e := randomizedEngine{&engines[random.IntN(len(engines))], seed}
		enginetest.CheckStart(t, e, cells, dims, cycles, random)
		checkBox(t, e, cells, dims, cycles, random)
	})
}
