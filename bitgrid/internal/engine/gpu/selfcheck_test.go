package gpu

import (
	"errors"
	"flag"
	"fmt"
	"hash/maphash"
	"image"
	"math/rand/v2"
	"strings"
	"testing"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
)

var runsMutations = flag.Bool("mutations", false,
	"break every path of the kernels in turn, which takes one compilation each")

// A mutation replaces text in the program for the given number of dimensions.
type mutation struct {
	name             string
	dims             int
	original, broken string
}

var wrongGate = mutation{"gate", 3, "uint v1 = gate_0xd4(c.ones,", "uint v1 = gate_0xe0(c.ones,"}

// invalidRecord makes the self-check write a boundary that its reader rejects.
var invalidRecord = mutation{"record", 3, "staging[word.offset] = cells;", "staging[word.offset] = ~cells;"}

var mutations = []mutation{
	{"interior input", 4, "return item->offsets[k + CENTER_SLAB];", "return item->offsets[CENTER_SLAB];"},
	{"interior count at z=0", 3, "if (interior && z == 0)", "if (false)"},
	{"symmetry plane z=0", 3, "z_distance = abs(z)", "z_distance = max(z, 0)"},
	{"symmetry plane w=0", 4, "w_distance = abs(item->w_begin + k)", "w_distance = max(item->w_begin + k, 0)"},
	{
		"diagonal input", 4,
		"get_layer_index(min(z_distance, w_distance), max(z_distance, w_distance))",
		"get_layer_index(z_distance, w_distance)",
	},
	{"diagonal count", 4, "(z == 0 || z == w) ? 4", "(z == 0) ? 4"},
	{"origin count", 3, "if (z == 0 && w == 0) return 1;", ""},
	{"odd chunk", 3, "z < item->z_end && (IS_3D", "z <= min(item->z_end, item->cycle) && (IS_3D"},
	{"previous column", 3, "max(column, 1u) - 1", "column"},
	{"first cells of a strip", 3, "column == 0 ? ~1u : ~0u", "~0u"},
	{"last cells of a strip", 3, "bit_count < 32 ? (1u << bit_count) - 1 : ~0u", "~0u"},
	{"row halo in", 3, "item->band_halo_out[offset] = halo_words[k];", ""},
	{"row halo out", 3, "item->row_halo[k][dz * HALO_ROWS] = join_word(word);", ""},
	{"own extent", 3, "max(own.all, left.right)", "left.right"},
	{"left extent", 3, "max(own.all, left.right)", "own.all"},
	{"upper extent", 3, "max(upper.bottom, min(", "max(0, min("},
	{"upper left extent", 3, "min(upper_left.bottom, upper_left.right)", "0"},
	{"stale extent", 3, "read_extent(extents, p.layout, p.stale_extents, tile, group, column).all", "0"},
	{
		"row halo extent", 3,
		"read_extent(previous_band_extents, p.layout, p.state.extents, tile, group, column).bottom", "0",
	},
	{
		"stale row halo extent", 3,
		"read_extent(previous_band_extents, p.layout, p.stale_extents, tile, group, column).bottom", "0",
	},
	{"previous tile's extent", 4, "int i = tile - 1;", "int i = tile;"},
	{"carry", 3, "atomic_add(counter + 1, 1u);", ";"},
	{"later launch", 3, "p.first_task + ", ""},
	{"later fill", 3, "buffer[p.offset + i]", "buffer[i]"},
	{"load", 3, "if (host_column + 1 < p.host_column_count)", "if (false)"},
	{"gather", 3, "(source.odd >> bit & 1) << 1", "0"},
	{"scatter", 3, "merged.odd |= pair >> 1;", ""},
	{"scatter to the row halo", 3, "if (is_halo_row(p.layout, p.state, word.row))", "if (false)"},
	{"scatter extent", 3, "if (nonzero_z_end > 0) expand_extent", "if (false) expand_extent"},
	{"pack", 3, "if (shift > 0) {", "if (false) {"},
}

func newMutatedEngine(t *testing.T, m mutation) *Engine {
	t.Helper()
	e, _ := newTestEngine(t)
	if count := strings.Count(e.source, m.original); count != 1 {
		t.Fatalf("the program contains %q %d times, expected once", m.original, count)
	}
	e.source = strings.Replace(e.source, m.original, m.broken, 1)
	return e
}

// requireMutations skips the test without -mutations, because compiling each mutated program takes seconds.
func requireMutations(t *testing.T) {
	if !*runsMutations {
		t.Skip("-mutations is not set")
	}
}

func TestSelfCheckDetectsMutations(t *testing.T) {
	requireMutations(t)
	for _, m := range append([]mutation{wrongGate, invalidRecord}, mutations...) {
		t.Run(m.name, func(t *testing.T) {
			e := newMutatedEngine(t, m)
			counts, err := sweepCounts(t.Context(), e, newRequest(fixture.NewExample(), m.dims, 6))
			expected := "the OpenCL driver " + e.device.DescribeDriver() + " computes wrong results"
			if message := fmt.Sprint(err); !strings.HasPrefix(message, expected) || counts != nil {
				t.Errorf("SweepStrip() = %v, %v, expected no counts and %q", counts, err, expected)
			} else if strings.Contains(message, "corrupt segment") {
				t.Errorf("SweepStrip() = %v, expected no mention of a segment", err)
			}
		})
	}
}

type testDevice struct{ engine *Engine }

func (d testDevice) Engine() engine.Engine { return d.engine }

func TestAuditDetectsWrongGateWithoutSelfCheck(t *testing.T) {
	requireMutations(t)
	e := newMutatedEngine(t, wrongGate)
	symmetry := geometry.Symmetry{Is3D: true}
	e.programs[symmetry] = fixture.Must(e.buildProgram(symmetry))
	audit := verify.Audit{
		Start:   fixture.ReadStart("soup8"),
		Cycles:  60,
		Seed:    1,
		Options: bitgrid.Options{Dims: 3, Device: testDevice{e}},
	}
	_, err := audit.Count(t.Context())
	if mismatch, found := errors.AsType[*verify.Mismatch](err); !found || mismatch.Kernel != "opencl" {
		t.Errorf("Audit.Count() = %v, expected a mismatch on kernel opencl", err)
	}
}

// The widths lie around the ends of device columns, and the heights around those of row groups and bands.
func TestCellsEqualThoseOfCPU(t *testing.T) {
	e, _ := newTestEngine(t)
	random := rand.New(rand.NewPCG(24, 25))
	seed := maphash.MakeSeed()
	for _, width := range []int{185, 186, 187, 188, 189, 190, 191, 192, 247, 248, 249, 250, 254} {
		height := []int{31, 32, 33, 39, 40, 41, 79, 80, 81}[random.IntN(9)]
		cells := fixture.GenerateSoup(random, width, height)
		symmetry := geometry.Symmetry{Is3D: width%3 == 0}
		transposed := random.IntN(2) == 0
		if transposed {
			cells = fixture.TransformCells(cells, func(p image.Point) image.Point { return image.Pt(p.Y, p.X) })
		}
		t.Run(fmt.Sprintf("%dx%d/3D=%v/transposed=%v", width, height, symmetry.Is3D, transposed), func(t *testing.T) {
			start := fixture.NewPattern(cells)
			domain := geometry.NewDomain(start.Bounds(), symmetry, 10+random.IntN(4))
			domain.SetTransposed(transposed)
			actual, err := summarizeRun(t.Context(), e.SweepStrip, start, domain, seed)
			if err == nil {
				expected := fixture.Must(summarizeRun(t.Context(), e.reference.SweepStrip, start, domain, seed))
				err = compareSummaries(actual, expected)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}
