package bitgrid

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/kernel"
)

func TestActiveCubes(t *testing.T) {
	for n, expected := range []int64{5, 29, 60, 320, 188, 1056, 848} {
		if got, err := ActiveCubes("../testdata/cubes.txt", n); got != expected || err != nil {
			t.Errorf("ActiveCubes(n=%d) = %d, %v, expected %d", n, got, err, expected)
		}
	}
	if _, err := ActiveCubes("../testdata/cubes.txt", -1); err == nil {
		t.Error("ActiveCubes(n=-1) succeeded, expected an error")
	}
	if _, err := ActiveCubes("no such file", 6); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("ActiveCubes(missing file): error %v, expected fs.ErrNotExist", err)
	}
}

func TestKnownSeries(t *testing.T) {
	for _, name := range []string{"cubes", "soup8"} {
		for dims, n := range map[int]int{3: fixture.ChooseSize(250, 40), 4: fixture.ChooseSize(90, 20)} {
			for _, k := range kernel.Supported() {
				start := fixture.ReadStart(name)
				expected := fixture.ReadKnownSeries(name, dims)[:n+1]
				o := Options{Dims: dims, Kernel: k.Name()}
				if got := mustRunSeries(t, start, n, o); !slices.Equal(got, expected) {
					t.Errorf("Series(%s, %+v) = %v, expected %v", name, o, got, expected)
				}
				if got := fixture.Must(Count(t.Context(), start, n, o)); got != expected[n] {
					t.Errorf("Count(%s, %+v) = %d, expected %d", name, o, got, expected[n])
				}
			}
		}
	}
}

func TestCountExceeds32Bits(t *testing.T) {
	if testing.Short() && math.MaxInt > math.MaxInt32 {
		t.Skip("with -short, this slow test runs only on 32-bit targets")
	}
	// After one cycle, each inner cell of an isolated line has become 3×3×3.
	const length, lineCount = 25_000, 6_500
	start := fixture.Parse("x = 0, y = 0\n" + strings.Repeat(fmt.Sprint(length, "o4$"), lineCount) + "!")
	got := fixture.Must(Count(t.Context(), start, 1, Options{}))
	expected := int64(27 * (length - 2) * lineCount)
	if got != expected || expected <= 1<<32 {
		t.Errorf("Count = %d, expected %d, which exceeds 2^32", got, expected)
	}
}

func TestInvalidArgumentsAreRejected(t *testing.T) {
	for _, o := range []Options{
		{Dims: 2}, {Dims: 5}, {Threads: -1}, {BandRows: -1}, {TileSide: -1}, {Kernel: "mmx"}, {Watch: &Watch{}},
	} {
		if _, err := Count(t.Context(), fixture.NewExample(), 1, o); err == nil {
			t.Errorf("Count(%+v) succeeded, expected an error", o)
		}
	}
	if _, err := Count(t.Context(), nil, 1, Options{}); err == nil {
		t.Error("Count(nil start) succeeded, expected an error")
	}
	if got := CellUpdates(nil, 6, Options{}); got != 0 {
		t.Errorf("CellUpdates(nil start) = %v, expected 0", got)
	}
}

func TestCellUpdatesMatchDefinition(t *testing.T) {
	for dims := 3; dims <= 4; dims++ {
		expected := 0.0
		for n := range 20 {
			got := CellUpdates(fixture.Parse("#..\n...\n...\n...\n..#"), n, Options{Dims: dims})
			if math.Abs(got-expected) > 1e-6 {
				t.Errorf("CellUpdates(%dD, n=%d) = %v, expected %v", dims, n, got, expected)
			}
			cycle := float64(n + 1)
			layerCount := map[int]float64{3: cycle + 1, 4: (cycle + 1) * (cycle + 2) / 2}[dims]
			expected += (3 + 2*cycle) * (5 + 2*cycle) * layerCount
		}
	}
}

func TestProgressIsProportionalToWork(t *testing.T) {
	const n = 40
	var fractions []float64
	var fractionAtMiddleCycle float64
	o := Options{Threads: 1, BandRows: 16, Progress: func(p Progress) { fractions = append(fractions, p.Fraction) }}
	fixture.Must(0, Series(t.Context(), fixture.NewExample(), n, o, func(cycle int, _ int64) error {
		if cycle == n/2 {
			fractionAtMiddleCycle = fractions[len(fractions)-1]
		}
		return nil
	}))
	if len(fractions) < 30 || !slices.IsSorted(fractions) ||
		slices.Index(fractions, 1) != len(fractions)-1 || fractions[len(fractions)-2] < 0.98 {
		t.Errorf("Progress got the fractions %v, expected at least 30, increasing through 0.98 to exactly 1", fractions)
	}
	if fractionAtMiddleCycle < 0.5 || fractionAtMiddleCycle > 0.9 {
		t.Errorf("Series gave cycle %d at %.2f of the work, expected 0.5 to 0.9", n/2, fractionAtMiddleCycle)
	}
}

func TestWatchVisitsSelectedLayers(t *testing.T) {
	type visit struct {
		cycle int
		cell  Cell
	}
	const n, firstCycle = 7, 5
	for _, text := range []string{fixture.ExampleText, "##\n##", "##.#.###.##\n#..#..#...#"} {
		for dims := 3; dims <= 4; dims++ {
			for _, layers := range []Layers{
				{}, {Only(-3), Only(1)}, {Only(2), All()}, {Span{-4, -2}, Span{-1, 3}}, {Only(math.MinInt), All()},
			} {
				expected := map[visit]int{}
				box := fixture.Must(NewBox(t.Context(), fixture.Parse(text), n, Options{Dims: dims}))
				for box.Step(t.Context()) == nil {
					for c := range box.Cells() {
						if box.Cycle() >= firstCycle && layers.Z.Contains(c.Z) && layers.W.Contains(c.W) {
							expected[visit{box.Cycle(), c}]++
						}
					}
				}
				got := map[visit]int{}
				watch := &Watch{layers, firstCycle, func(cycle int, c Cell) error {
					got[visit{cycle, c}]++
					return nil
				}}
				fixture.Must(Count(t.Context(), fixture.Parse(text), n, Options{Dims: dims, BandRows: 1, Watch: watch}))
				if !maps.Equal(got, expected) {
					t.Errorf("Watch(%q, %dD, %v) visited %d cells, expected each of the %d of a Box once",
						text, dims, layers, len(got), len(expected))
				}
			}
		}
	}
}

func TestBoxAcceptsAnyCoordinates(t *testing.T) {
	box := fixture.Must(NewBox(t.Context(), fixture.Parse("....\n..#.\n...#\n.###"), 1, Options{}))
	for _, outside := range []int{math.MinInt, math.MinInt + 1, -70, 70, math.MaxInt} {
		for _, c := range []Cell{
			{outside, 1, 0, 0}, {2, outside, 0, 0}, {2, 1, outside, 0}, {2, 1, 0, outside}, {2, 1, outside, outside},
		} {
			if box.Active(c) {
				t.Errorf("Active(%+v) = true, expected false", c)
			}
		}
	}
	if !box.Active(Cell{X: 2, Y: 1}) || box.Active(Cell{X: 1, Y: 2}) {
		t.Error("Active is wrong at (2, 1) or (1, 2), expected x to be the start's column and y its row")
	}
	firstErr := box.Step(t.Context())
	secondErr := box.Step(t.Context())
	if firstErr != nil || secondErr == nil || box.Cycle() != 1 {
		t.Errorf("two calls of Step gave %v and %v, and Cycle() = %d, expected nil, an error and 1",
			firstErr, secondErr, box.Cycle())
	}
	closeErr := errors.Join(box.Close(), box.Close())
	stepErr := box.Step(t.Context())
	if closeErr != nil || stepErr == nil {
		t.Errorf("two calls of Close gave %v, and then Step gave %v, expected nil and an error", closeErr, stepErr)
	}
}

func TestCountFilesPreservesOrder(t *testing.T) {
	dir := t.TempDir()
	writeFile := func(name, text string) string {
		fixture.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	paths := []string{
		writeFile("a", fixture.ExampleText),
		writeFile("bad", "?"),
		writeFile("b", "##\n##"),
		writeFile("large", fixture.ExampleText+strings.Repeat("\n", smallFileBytes)),
		dir,
	}
	paths = append(slices.Repeat(paths, batchWindow/4), "-")
	expected := append(slices.Repeat([]int64{848, -1, 4, 848, -1}, batchWindow/4), 0)
	for _, threadCount := range []int{1, 5} {
		var got []int64
		options := Options{Threads: threadCount}
		fixture.Must(0, CountFiles(t.Context(), paths, strings.NewReader("####"), 6, options, func(c FileCount) error {
			if c.Err != nil {
				c.Active = -1
			}
			got = append(got, c.Active)
			if c.Path != paths[len(got)-1] {
				return fmt.Errorf("got the result of %s, expected that of %s", c.Path, paths[len(got)-1])
			}
			return nil
		}))
		if !slices.Equal(got, expected) {
			t.Errorf("the results on %d threads are %v, expected %v", threadCount, got, expected)
		}
	}
}

func TestSeriesFilesMatchesSeries(t *testing.T) {
	paths := []string{"../testdata/cubes.txt", "no such file", "../testdata/soup8.txt", "-"}
	expected := slices.Concat(
		fixture.ReadKnownSeries("cubes", 4)[:9],
		[]int64{-1},
		fixture.ReadKnownSeries("soup8", 4)[:9],
		slices.Repeat([]int64{4}, 9),
	)
	for _, threadCount := range []int{1, 3} {
		var got []int64
		nextCycle := map[string]int{}
		stdin := strings.NewReader("##\n##")
		options := Options{Threads: threadCount}
		fixture.Must(0, SeriesFiles(t.Context(), paths, stdin, 8, options, func(c FileCount) error {
			if c.Err != nil {
				c.Active = -1
			}
			got = append(got, c.Active)
			if c.Cycle != nextCycle[c.Path] {
				return fmt.Errorf("got %+v, expected cycle %d", c, nextCycle[c.Path])
			}
			nextCycle[c.Path]++
			return nil
		}))
		if !slices.Equal(got, expected) {
			t.Errorf("the results on %d threads are %v, expected %v", threadCount, got, expected)
		}
	}
}

func TestBoxBoundsMatchItsCells(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range fixture.ChooseSize(30, 4) {
		start := fixture.NewPattern(fixture.GenerateSoup(random, 1+random.IntN(1<<random.IntN(8)), 1+random.IntN(9)))
		o := Options{Dims: 3 + random.IntN(2), TileSide: random.IntN(5)}
		box := fixture.Must(NewBox(t.Context(), start, 7, o))
		for isValid := true; isValid; isValid = box.Step(t.Context()) == nil {
			var expected Bounds
			var cellCount int64
			for c := range box.Cells() {
				cellCount++
				if cellCount == 1 {
					expected = c.Bounds()
				}
				expected = expected.Union(c.Bounds())
			}
			if got, ok := box.Bounds(); got != expected || ok != (cellCount > 0) || cellCount != box.Population() {
				t.Fatalf("%+v, cycle %d: Bounds() = %v, %v and Population() = %d, expected %v and %d",
					o, box.Cycle(), got, ok, box.Population(), expected, cellCount)
			}
		}
	}
}
