package bitgrid_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
	"conwaycubes/bitgrid/render"
)

// A request runs n cycles of start, and writes a result that needs a saved state.
type request func(ctx context.Context, start *pattern.Pattern, n int, o bitgrid.Options, out io.Writer) error

type captureFunc func(
	context.Context, *pattern.Pattern, int, bitgrid.Layers, render.Format, bitgrid.Options,
) (*render.View, error)

func newViewRequest(capture captureFunc, layers bitgrid.Layers, format render.Format) request {
	return func(ctx context.Context, start *pattern.Pattern, n int, o bitgrid.Options, out io.Writer) error {
		view, err := capture(ctx, start, n, layers, format, o)
		if err != nil || !ranks.IsFirst(o.Ranks) {
			return err
		}
		return view.Write(out)
	}
}

func requestLayerCounts(ctx context.Context, start *pattern.Pattern, n int, o bitgrid.Options, out io.Writer) error {
	counts, err := bitgrid.CountLayers(ctx, start, n, bitgrid.AllLayers(), o)
	if err == nil && ranks.IsFirst(o.Ranks) {
		_, err = fmt.Fprint(out, counts)
	}
	return err
}

// addAudit returns inner under an audit.
func addAudit(inner request) request {
	return func(ctx context.Context, start *pattern.Pattern, n int, o bitgrid.Options, out io.Writer) error {
		run := func(o bitgrid.Options) error { return inner(ctx, start, n, o, out) }
		_, err := verify.Audit{Start: start, Options: o}.Observe(run)
		return err
	}
}

var (
	someLayers = bitgrid.Layers{Z: bitgrid.Span{Min: -2, Max: 3}, W: bitgrid.Span{Min: 0, Max: 5}}
	oneLayer   = bitgrid.Layers{Z: bitgrid.Only(2)}

	requestCells      = newViewRequest(render.Capture, someLayers, render.CSV)
	requestProjection = newViewRequest(render.Project, bitgrid.AllLayers(), render.CSV)

	requestsByName = map[string]request{
		"layer counts":         requestLayerCounts,
		"audited layer counts": addAudit(requestLayerCounts),
		"cells":                requestCells,
		"projection":           requestProjection,
		"animation":            newViewRequest(render.Capture, oneLayer, render.GIF),
		"projected animation":  newViewRequest(render.Capture, someLayers, render.GIF),
	}
)

func translateStart(start *pattern.Pattern, offset image.Point) *pattern.Pattern {
	return fixture.NewPattern(fixture.TransformCells(slices.Collect(start.Cells()), offset.Add))
}

func TestResumedOutputEqualsThatOfRunInMemory(t *testing.T) {
	const n = 7
	random := rand.New(rand.NewPCG(33, 1))
	for _, name := range slices.Sorted(maps.Keys(requestsByName)) {
		run := requestsByName[name]
		// The starts have three strips and four, and are transposed.
		for dims, size := range map[int]image.Point{4: {130, 110}, 3: {200, 180}} {
			start := fixture.NewPattern(fixture.GenerateSoup(rand.New(rand.NewPCG(33, 2)), size.X, size.Y))
			var expected, got bytes.Buffer
			fixture.Must(0, run(t.Context(), start, n, bitgrid.Options{Dims: dims}, &expected))
			checkOutput := func(mode string, err error) {
				if err != nil || !bytes.Equal(got.Bytes(), expected.Bytes()) {
					t.Errorf("%s in %dD, %s: error %v, or %d bytes that differ from the %d of a run in memory",
						name, dims, mode, err, got.Len(), expected.Len())
				}
				got.Reset()
			}
			invoke := func(ctx context.Context, o bitgrid.Options) error { return run(ctx, start, n, o, &got) }
			checkOutput("on 2 ranks", runOnRanks(t.Context(), 2, bitgrid.Options{Dims: dims}, invoke))

			inTwoRounds := bitgrid.Options{Dims: dims, WorkDir: t.TempDir(), Device: testDevice{maxColumns: 1}}
			checkOutput("on 2 ranks in two rounds", runOnRanks(t.Context(), 2, inTwoRounds, invoke))

			// The first strip is computed from the start at another position.
			options := bitgrid.Options{Dims: dims, WorkDir: t.TempDir()}
			moved := translateStart(start, image.Pt(1+random.IntN(99), 1+random.IntN(99)))
			fixture.Must(runOneStrip(t, options, nil, func(ctx context.Context, o bitgrid.Options) error {
				return run(ctx, moved, n, o, io.Discard)
			}))
			onRanks := options
			onRanks.WorkDir = t.TempDir()
			fixture.Must(0, os.CopyFS(onRanks.WorkDir, os.DirFS(options.WorkDir)))
			checkOutput("resumed after every strip", runStripByStrip(t, options, nil, invoke))
			checkOutput("finished", invoke(t.Context(), options))
			checkOutput("resumed on 3 ranks", runOnRanks(t.Context(), 3, onRanks, invoke))
			checkOutput("finished on 2 ranks", runOnRanks(t.Context(), 2, onRanks, invoke))
		}
	}
}

func requestCount(ctx context.Context, start *pattern.Pattern, n int, o bitgrid.Options, _ io.Writer) error {
	_, err := bitgrid.Count(ctx, start, n, o)
	return err
}

func TestDirectoryAnswersOnlyWhatItHas(t *testing.T) {
	const n = 40 // two strips
	const cells = "the cells of z=-2..3 at cycle 40"
	start := fixture.ReadStart("soup8")
	for _, c := range []struct {
		first, second request
		isFinished    bool
		secondN       int
		expectedError string
	}{
		{requestCells, requestCount, false, n, "collects " + cells + "; resume it with the same request"},
		{requestCells, requestCount, true, n, ""},
		{requestCells, requestCount, true, n - 1, ""},
		{requestCells, newViewRequest(render.Capture, someLayers, render.PNG), true, n, ""},
		{requestCells, requestCells, true, n - 1, "has " + cells + ", and not the cells of z=-2..3 at cycle 39"},
		{requestCells, requestProjection, false, n, "has " + cells + ", and not the projection of all z"},
		{requestCount, requestLayerCounts, false, n, "has only counts, and not the layer counts of all z"},
		{addAudit(requestCount), requestLayerCounts, true, n, "has only counts"},
		{addAudit(requestCells), requestCells, false, n, ""},
	} {
		options := bitgrid.Options{Dims: 3, WorkDir: t.TempDir()}
		runFirst := func(ctx context.Context, o bitgrid.Options) error { return c.first(ctx, start, n, o, io.Discard) }
		fixture.Must(runOneStrip(t, options, nil, runFirst))
		if c.isFinished {
			fixture.Must(0, runFirst(t.Context(), options))
		}
		err := c.second(t.Context(), start, c.secondN, options, io.Discard)
		isExpected := (err == nil) == (c.expectedError == "") && strings.Contains(fmt.Sprint(err), c.expectedError)
		if !isExpected || errors.Is(err, bitgrid.ErrResumable) {
			t.Errorf("second call with isFinished = %v: error %v, expected %q", c.isFinished, err, c.expectedError)
		}
	}
}

func TestCorruptStateErrorNamesTheFile(t *testing.T) {
	options := bitgrid.Options{WorkDir: t.TempDir()}
	run := func() error { return requestLayerCounts(t.Context(), fixture.NewExample(), 6, options, io.Discard) }
	fixture.Must(0, run())
	path := fixture.Must(filepath.Glob(filepath.Join(options.WorkDir, "*.state")))[0]
	flipped := fixture.Must(os.ReadFile(path))
	flipped[8] ^= 1
	for expected, contents := range map[string][]byte{"checksum": flipped, "size": flipped[1:], "missing": nil} {
		fixture.Must(0, os.WriteFile(path, contents, 0o666))
		if contents == nil {
			fixture.Must(0, os.Remove(path))
		}
		if message := fmt.Sprint(run()); !strings.Contains(message, path) || !strings.Contains(message, expected) {
			t.Errorf("CountLayers: error %s, expected the path and %q", message, expected)
		}
	}
}

// Every later release must resume these directories, so they are never regenerated.
func TestStoredStatesResume(t *testing.T) {
	const n = 44
	start := fixture.ReadStart("soup8")
	for name, run := range map[string]request{
		"states3/layers":     requestLayerCounts,
		"states3/cells":      requestCells,
		"states3/projection": requestProjection,
	} {
		var expected, got bytes.Buffer
		fixture.Must(0, run(t.Context(), start, n, bitgrid.Options{Dims: 3}, &expected))
		var resumedFraction float64
		options := bitgrid.Options{Dims: 3, WorkDir: copyStoredDirectory(t, name)}
		options.Progress = func(p bitgrid.Progress) { resumedFraction = p.Resumed }
		if err := run(t.Context(), start, n, options, &got); err != nil || got.String() != expected.String() {
			t.Errorf("%s: error %v and output %q, expected %q", name, err, &got, &expected)
		}
		if resumedFraction == 0 {
			t.Errorf("%s: the run began anew, expected it to resume", name)
		}
	}
}

// A sizedState is a StatefulObserver that only has a size.
type sizedState struct {
	bitgrid.StatefulObserver
	size uint64
}

func (s sizedState) Bytes(int) uint64                    { return s.size }
func (sizedState) DescribeState() (name, request string) { return "sized", "nothing" }

func TestPlanIncludesStateFiles(t *testing.T) {
	const stateBytes = 20 << 20
	for maxColumns, expectedCopyCount := range map[int]uint64{0: 1, 1: 2} {
		o := bitgrid.Options{WorkDir: t.TempDir(), Device: testDevice{maxColumns: maxColumns}}
		withoutState := fixture.Must(bitgrid.NewPlan(t.Context(), fixture.NewExample(), 40, o))
		o.Observer = sizedState{size: stateBytes}
		plan := fixture.Must(bitgrid.NewPlan(t.Context(), fixture.NewExample(), 40, o))
		if expected := withoutState.Disk + expectedCopyCount*stateBytes; plan.Disk != expected {
			t.Errorf("Disk of %d strips = %d, expected %d", plan.Strips, plan.Disk, expected)
		}
	}
}
