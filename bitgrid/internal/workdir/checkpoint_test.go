package workdir

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bitgrid/internal/fixture"
)

func TestIdentityDependsOnlyOnActiveCells(t *testing.T) {
	expected := NewIdentity(fixture.NewExample(), 4, 6)
	if got := NewIdentity(fixture.Parse("x=0\n9$71bo$72bo$70b3o!"), 4, 6); got != expected {
		t.Errorf("NewIdentity(translated start) = %v, expected %v", got, expected)
	}
	if expected.CheckEqual(NewIdentity(fixture.Parse(".#.\n#..\n###"), 4, 6)) == nil {
		t.Error("CheckEqual(reflected start) = nil, expected an error")
	}
}

func TestAddColumnsMergesAdjacentRanges(t *testing.T) {
	var record AuditRecord
	record.AddColumns(0, 2)
	earlier := record
	record.AddColumns(2, 3)
	record.AddColumns(5, 6)
	if expected := [][2]int{{0, 3}, {5, 6}}; !slices.Equal(record.Columns, expected) {
		t.Errorf("Columns = %v, expected %v", record.Columns, expected)
	}
	if expected := [][2]int{{0, 2}}; !slices.Equal(earlier.Columns, expected) {
		t.Errorf("Columns of an earlier copy = %v, expected %v", earlier.Columns, expected)
	}
}

// newCheckpointText returns a valid checkpoint without its checksum line.
func newCheckpointText() string {
	checkpoint := Checkpoint{
		Identity:   NewIdentity(fixture.NewExample(), 4, 2),
		Run:        strings.Repeat("ab", 16),
		NextColumn: 3,
		Counts:     []int64{5, 29, 60},
		BandRows:   16,
		TileBricks: 25,
		TileSlabs:  96,
		Writer:     "0123456789abcdef",
		Audit:      AuditRecord{[][2]int{{0, 1}, {2, 3}}, CheckTotals{9, 100, 10}},
		States:     []StateRecord{{Name: "audit", Request: "samples", Bytes: 8}},
	}
	text := checkpoint.marshal()
	return string(text[:len(text)-len(formatChecksumLine(nil))])
}

func appendChecksumLine(text string) []byte { return []byte(text + formatChecksumLine([]byte(text))) }

func TestUnmarshalCheckpointNamesTheInvalidField(t *testing.T) {
	if _, err := unmarshalCheckpoint(appendChecksumLine(newCheckpointText())); err != nil {
		t.Fatalf("unmarshalCheckpoint(valid text): %v", err)
	}
	for _, c := range []struct{ old, new, expected string }{
		{"conwaycubes", "other", "line 1 is"},
		{"version 3", "version 0", "line 1 is"},
		{"version 3", "version 4", "format version 4"},
		{"version 3", "version 2", "expected none in version 2"},
		{`"name":"audit"`, `"name":"../audit"`, "the state name is"},
		{"version 3", "version 1", "expected neither in version 1"},
		{"}\n", "}\n\n", "line 3 is"},
		{`"dims":4`, `"dims":"4"`, "dims"},
		{`"run":"ab`, `"run":"`, "run is"},
		{`"writer":"012`, `"writer":"../`, "writer is"},
		{"[5,29,60]", "[5,29]", "counts has 2 elements"},
		{"[5,29,60]", "[5,-29,60]", "counts contains -29"},
		{`"next_column":3`, `"next_column":-1`, "next_column is -1"},
		{`"band_rows":16`, `"band_rows":12`, "band_rows is 12"},
		{`"tile_bricks":25`, `"tile_bricks":33`, "tile_bricks is 33"},
		{`"tile_slabs":96`, `"tile_slabs":1`, "tile_slabs is 1"},
		{`"cells":100`, `"cells":-100`, "audit has the totals"},
		{"[2,3]", "[2,4]", "audit has the columns [2 4]"},
		{"[2,3]", "[0,3]", "audit has the columns [0 3]"},
		{"[0,1]", "[-1,1]", "audit has the columns [-1 1]"},
	} {
		_, err := unmarshalCheckpoint(appendChecksumLine(strings.Replace(newCheckpointText(), c.old, c.new, 1)))
		if !strings.Contains(fmt.Sprint(err), c.expected) {
			t.Errorf("unmarshalCheckpoint with %q for %q: error %v, expected %q", c.new, c.old, err, c.expected)
		}
	}
}

// FuzzCheckpoint parses each input twice: unchanged, and with a correct checksum line appended.
func FuzzCheckpoint(f *testing.F) {
	f.Add(newCheckpointText())
	f.Add(string(appendChecksumLine(newCheckpointText())))
	version1, _, _ := strings.Cut(strings.Replace(newCheckpointText(), "version 3", "version 1", 1), `,"writer"`)
	f.Add(version1 + "}\n")
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range [][]byte{[]byte(input), appendChecksumLine(input)} {
			parsed, err := unmarshalCheckpoint(text)
			if err != nil {
				continue
			}
			reparsed, err := unmarshalCheckpoint(parsed.marshal())
			if err != nil || !reflect.DeepEqual(reparsed, parsed) {
				t.Fatalf("unmarshalCheckpoint(marshal()) = %+v, %v, expected %+v", reparsed, err, parsed)
			}
		}
	})
}
