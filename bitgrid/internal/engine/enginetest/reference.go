package enginetest

import (
	"context"
	"fmt"
	"image"
	"iter"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid/internal/bitops"
	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
)

// A cell is an active cell of a canonical layer, in the start's coordinates.
type cell struct{ cycle, w, z, y, x int }

// A cellSet is a bitmap of the cells in the light cone of a domain.
type cellSet struct {
	bounds                image.Rectangle
	cycleCount, slabCount int
	words                 []uint64
}

func newCellSet(domain geometry.Domain) cellSet {
	domain.SetTransposed(false)
	n := domain.Cycles
	s := cellSet{
		bounds:     image.Rect(0, 0, domain.Width, domain.Height).Add(domain.Origin).Inset(-n),
		cycleCount: n + 1,
		slabCount:  domain.Symmetry.SlabCount(n),
	}
	s.words = make([]uint64, s.cycleCount*s.slabCount*s.cycleCount*s.bounds.Dx()*s.bounds.Dy()/64+1)
	return s
}

// bitIndex returns the index of c in the bitmap, and whether c is within it.
func (s *cellSet) bitIndex(c cell) (index int, ok bool) {
	layer := (c.cycle*s.slabCount+c.w)*s.cycleCount + c.z
	row := layer*s.bounds.Dy() + c.y - s.bounds.Min.Y
	index = row*s.bounds.Dx() + c.x - s.bounds.Min.X
	hasLayer := min(c.cycle, c.w, c.z) >= 0 && max(c.cycle, c.z) < s.cycleCount && c.w < s.slabCount
	return index, hasLayer && image.Pt(c.x, c.y).In(s.bounds)
}

func (s *cellSet) contains(c cell) bool {
	index, ok := s.bitIndex(c)
	return ok && s.words[index/64]>>(index%64)&1 != 0
}

// toggle adds or removes c, which must be within the bitmap.
func (s *cellSet) toggle(c cell) {
	index, _ := s.bitIndex(c)
	s.words[index/64] ^= 1 << (index % 64)
}

// A referenceRun is the reference solver's cells for all cycles of a start.
type referenceRun struct {
	start *pattern.Pattern
	spec  engine.StripSpec // the specification of the full strip

	cells  []cell
	active cellSet // the same cells
}

// newPaddedStart returns cells, which are not negative, as a grid with empty rows and columns
// before them. An origin other than (0, 0) exposes errors in the conversion of coordinates.
func newPaddedStart(cells []image.Point) *pattern.Pattern {
	padding := image.Pt(5, 11)
	size := image.Pt(1, 1)
	cells = fixture.TransformCells(cells, padding.Add)
	for _, c := range cells {
		size = image.Pt(max(size.X, c.X+1), max(size.Y, c.Y+1))
	}
	grid := []byte(strings.Repeat(strings.Repeat(".", size.X)+"\n", size.Y))
	for _, c := range cells {
		grid[c.Y*(size.X+1)+c.X] = '#'
	}
	return fixture.Parse(string(grid))
}

func newReferenceRun(startCells []image.Point, dims, cycles int) *referenceRun {
	start := newPaddedStart(startCells)
	r := &referenceRun{start: start, spec: newFullSpec(start.Bounds(), dims, cycles)}
	r.active = newCellSet(r.spec.Domain)
	solver := fixture.Must(reference.NewDense(slices.Collect(start.Cells()), dims))
	for t := range cycles + 1 {
		if t > 0 {
			solver.Step()
		}
		for c := range solver.Cells() {
			z := int(c[2])
			w := int(c[3])
			if z >= 0 && (z <= w || dims == 3) {
				canonical := cell{cycle: t, w: w, z: z, y: int(c[1]), x: int(c[0])}
				r.cells = append(r.cells, canonical)
				r.active.toggle(canonical)
			}
		}
	}
	return r
}

// allLayers returns a tap for every cell.
func (r *referenceRun) allLayers() engine.Tap {
	n := r.spec.Domain.Cycles
	return engine.Tap{Last: n, Layers: geometry.Tile{Extent: geometry.NewExtent(n+1, n+1)}}
}

// selectCells yields the cells of spec's strip that tap requests.
func (r *referenceRun) selectCells(spec *engine.StripSpec, tap engine.Tap) iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for _, c := range r.cells {
			skewedX, _ := spec.Domain.Skew(c.cycle, c.x, c.y)
			column := skewedX / geometry.ColumnCells
			inStrip := spec.Strip.First <= column && column < spec.Strip.End
			inCycles := tap.First <= c.cycle && c.cycle <= tap.Last
			inZRange := tap.Layers.Z0 <= c.z && c.z < int(tap.Layers.ZEnd)
			inWRange := tap.Layers.W0 <= c.w && c.w < int(tap.Layers.WEnd)
			if !inStrip || !inCycles || !inZRange || !inWRange {
				continue
			}
			if !yield(c) {
				return
			}
		}
	}
}

// computeRecord returns the words of record, as boundary.Record specifies them.
func (r *referenceRun) computeRecord(format *boundary.Format, band int, record boundary.Record) (words []uint64) {
	tiling := format.Tiling()
	for t := record.FirstCycle; t <= record.LastCycle; t++ {
		tile := tiling.Tile(record.Block, t)
		for w := tile.W0; w < int(tile.WEnd); w++ {
			for row := range format.RowCount(band, t) {
				var word uint64
				for i := range geometry.HaloWidth * (int(tile.ZEnd) - tile.Z0) {
					skewedX := format.Column*geometry.ColumnCells - 1 - i%geometry.HaloWidth
					x, y := format.Domain.Unskew(t, skewedX, band*format.Sizes.BandRows+row)
					z := tile.Z0 + i/geometry.HaloWidth
					if t > 0 && r.active.contains(cell{t, w, z, y, x}) {
						word |= 1 << (63 - i)
					}
				}
				words = append(words, word)
			}
		}
	}
	return words
}

func listRecords(format *boundary.Format, band int) (records []boundary.Record) {
	for t := 0; t <= format.Domain.Cycles; t += boundary.CyclesPerRecord {
		records = slices.AppendSeq(records, format.Records(band, t))
	}
	return records
}

// A testStore is a MemoryStore that calls beforeSegment, if non-nil, at the start of each Create and Open.
type testStore struct {
	boundary.MemoryStore
	beforeSegment func(ctx context.Context, band int) error
}

func (s *testStore) callHook(ctx context.Context, band int) error {
	if s.beforeSegment == nil {
		return nil
	}
	return s.beforeSegment(ctx, band)
}

func (s *testStore) Create(ctx context.Context, band int) (boundary.SegmentWriter, error) {
	if err := s.callHook(ctx, band); err != nil {
		return nil, err
	}
	return s.MemoryStore.Create(ctx, band)
}

func (s *testStore) Open(ctx context.Context, band int) (boundary.SegmentReader, error) {
	if err := s.callHook(ctx, band); err != nil {
		return nil, err
	}
	return s.MemoryStore.Open(ctx, band)
}

// listStores returns the stores of request's boundaries.
func listStores(request *engine.SweepRequest) (stores []*testStore) {
	for _, b := range []*boundary.Boundary{request.In, request.Out} {
		if b != nil {
			stores = append(stores, b.Store.(*testStore))
		}
	}
	return stores
}

// newStripRequest returns a request for strip. Its In has the reference's records, and its Out is empty.
func (r *referenceRun) newStripRequest(
	t *testing.T, strip geometry.Strip, sizes boundary.Sizes, kind engine.BoundaryKind,
) engine.SweepRequest {
	request := engine.SweepRequest{
		Start: r.start,
		Spec:  engine.StripSpec{Domain: r.spec.Domain, Strip: strip, Sizes: sizes},
	}
	newBoundary := func(column int) *boundary.Boundary {
		return &boundary.Boundary{
			Store:      new(testStore),
			Run:        boundary.RunID{7},
			Format:     request.Spec.Format(column),
			Compressed: kind == engine.FileBoundary,
		}
	}
	if strip.End < r.spec.Strip.End {
		request.Spec.Out = kind
		request.Out = newBoundary(strip.End)
	}
	if strip.First == 0 {
		return request
	}
	request.Spec.In = kind
	request.In = newBoundary(strip.First)
	format := &request.In.Format
	codec := new(boundary.Codec)
	for band := range format.BandCount() {
		writer := fixture.Must(request.In.Create(t.Context(), band))
		for _, record := range listRecords(format, band) {
			fixture.Must(0, writer.Write(record, r.computeRecord(format, band, record), codec))
		}
		fixture.Must(0, writer.Commit())
	}
	return request
}

// checkBoundary compares every record of b with the reference.
func (r *referenceRun) checkBoundary(ctx context.Context, b *boundary.Boundary) error {
	var codec boundary.Codec
	for band := range b.Format.BandCount() {
		reader, err := b.Open(ctx, band)
		if err != nil {
			return err
		}
		for _, record := range listRecords(&b.Format, band) {
			expected := r.computeRecord(&b.Format, band, record)
			got := make([]uint64, len(expected))
			if err := reader.Read(record, got, &codec); err != nil {
				return err
			}
			for i := range got {
				if got[i] != expected[i] {
					return fmt.Errorf("band %d, %v: word %d = %#016x, expected %#016x",
						band, record, i, got[i], expected[i])
				}
			}
		}
		fixture.Must(0, reader.Close())
	}
	return nil
}

// A tapChecker holds the cells that a tap has yet to receive.
type tapChecker struct {
	mutex   sync.Mutex
	pending cellSet
}

func (k *tapChecker) receivePatch(p engine.Patch) error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for z := p.Z0; z < p.ZEnd; z++ {
		if halo := bitops.Or(p.Rows(z)) & (1<<geometry.HaloWidth - 1); p.ZeroHalo && halo != 0 {
			return fmt.Errorf("cycle %d, z = %d, w = %d: halo bits %#b in a patch with ZeroHalo", p.Cycle, z, p.W, halo)
		}
		for point, word := range p.Words(z) {
			for ; word != 0; word &= word - 1 {
				c := cell{p.Cycle, p.W, z, point.Y, point.X + bits.TrailingZeros64(word)}
				if !k.pending.contains(c) {
					return fmt.Errorf("a tap received %+v, which is inactive, repeated or not requested", c)
				}
				k.pending.toggle(c)
			}
		}
	}
	return nil
}

// checkStoreUsage makes store fail unless its segments are requested in order, with at most bandsInFlight open.
func checkStoreUsage(store *testStore, bandsInFlight int) {
	var callCount atomic.Int32
	store.beforeSegment = func(_ context.Context, band int) error {
		expected := int(callCount.Add(1)) - 1
		openCount := store.OpenCount() + 1
		if band != expected || openCount > bandsInFlight {
			return fmt.Errorf("segment of band %d makes %d open, expected band %d and at most %d",
				band, openCount, expected, bandsInFlight)
		}
		return nil
	}
}

// checkSweep runs request with taps, and compares its cells, counts, records and progress with the reference.
func (r *referenceRun) checkSweep(t *testing.T, e engine.Engine, request engine.SweepRequest, taps ...engine.Tap) {
	t.Helper()
	if err := r.compareSweep(t.Context(), e, request, taps); err != nil {
		t.Fatalf("SweepStrip(%+v, %+v): %v", request.Spec, request.Limits, err)
	}
}

func (r *referenceRun) compareSweep(
	ctx context.Context, e engine.Engine, request engine.SweepRequest, taps []engine.Tap,
) error {
	spec := &request.Spec
	checkers := make([]tapChecker, len(taps))
	request.Start = r.start
	request.Taps = slices.Clone(taps)
	for i, tap := range taps {
		checkers[i].pending = newCellSet(spec.Domain)
		request.Taps[i].Receive = checkers[i].receivePatch
		for c := range r.selectCells(spec, tap) {
			checkers[i].pending.toggle(c)
		}
	}
	var counts []int64
	request.OnCount = func(cycle int, active int64) error {
		if expected := request.FirstCountedCycle + len(counts); cycle != expected {
			return fmt.Errorf("OnCount(cycle %d), expected cycle %d", cycle, expected)
		}
		counts = append(counts, active)
		return nil
	}
	var progressWords atomic.Int64
	request.OnProgress = func(words int64) { progressWords.Add(words) }
	for _, store := range listStores(&request) {
		checkStoreUsage(store, e.EstimateFootprint(*spec, request.Limits).BandsInFlight)
	}
	if err := e.SweepStrip(ctx, request); err != nil {
		return err
	}
	if err := checkStoresClosed(&request); err != nil {
		return err
	}
	for i, tap := range taps {
		for c := range r.selectCells(spec, tap) {
			if checkers[i].pending.contains(c) {
				return fmt.Errorf("the tap of cycles %d..%d and %+v did not receive %+v",
					tap.First, tap.Last, tap.Layers, c)
			}
		}
	}
	expectedCounts := make([]int64, spec.Domain.Cycles+1)
	for c := range r.selectCells(spec, r.allLayers()) {
		expectedCounts[c.cycle] += int64(spec.Domain.Symmetry.Multiplicity(c.z, c.w))
	}
	if expected := expectedCounts[request.FirstCountedCycle:]; !slices.Equal(counts, expected) {
		return fmt.Errorf("counts %v, expected %v", counts, expected)
	}
	expectedWords := int64(spec.TotalWords())
	if got := progressWords.Load(); got != expectedWords {
		return fmt.Errorf("progress of %d words, expected %d", got, expectedWords)
	}
	if request.Out == nil {
		return nil
	}
	request.Out.Store.(*testStore).beforeSegment = nil
	return r.checkBoundary(ctx, request.Out)
}

func checkStoresClosed(request *engine.SweepRequest) error {
	for _, store := range listStores(request) {
		if got := store.OpenCount(); got != 0 {
			return fmt.Errorf("%d segments are still open, expected 0", got)
		}
	}
	return nil
}
