package pattern

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"image"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func compress(text io.Reader) string {
	var out strings.Builder
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	io.Copy(w, text)
	w.Close()
	return out.String()
}

func TestRuleSpellings(t *testing.T) {
	for expected, rules := range map[bool]string{
		true: `B3/S23 b3s32 S32B3 S23/B3 32/3 B3/23 3/S23 23/B3 s23/3 B33/S223 Life
			LifeHistory B3/S23History LifeSuper lifesuper B3/S23Super b3s23SUPER 23/3Super`,
		// Golly reads 23b3 as B23/S, and 3S23 as B/S23.
		false: `3/23 B23/S3 S3/B23 B3 233 B3/S2 B3/S3 B3/S234 B3/S23H B3_S23 B3//S23 b323 s233 23b3 3S23
			History B36/S23History Super B36/S23Super LifeHSuper B3/S23VSuper LifeHistorySuper LifeInvestigator`,
	} {
		for rule := range strings.FieldsSeq(rules) {
			_, err := Parse("f", []byte("x=1,y=1,rule="+rule+"\no!"))
			if (err == nil) != expected {
				t.Errorf("Parse with the rule %s returned %v, expected success = %t", rule, err, expected)
			}
		}
	}
}

const superHeader = "x = 3, y = 3, rule = LifeSuper\n"

// encodeState returns the symbol of state in multi-state RLE.
func encodeState(state int) string {
	if state == 0 {
		return "."
	}
	letter := string(rune('A' + (state-1)%24))
	if state <= 24 {
		return letter
	}
	return string(rune('p'+(state-25)/24)) + letter
}

// The last cell of the text shows whether the runs before it have the right length.
func TestLifeSuperStates(t *testing.T) {
	for state := range 256 {
		symbol := encodeState(state)
		text := superHeader + symbol + ".2" + symbol + ".A!"
		expectedCause := ""
		expectedCells := []image.Point{{5, 0}}
		switch {
		case state == 6:
			expectedCause = "state 6 of LifeSuper changes the rule by killing its neighbors"
		case state > 25:
			expectedCause = fmt.Sprintf("LifeSuper has no state %d;", state)
		case state%2 == 1:
			expectedCells = []image.Point{{0, 0}, {2, 0}, {3, 0}, {5, 0}}
		}
		p, err := parseWholeAndStreamed(t, "f", text)
		if expectedCause != "" {
			if err == nil || !strings.Contains(err.Error(), expectedCause) {
				t.Errorf("Parse(%q) returned %v, expected an error that contains %q", text, err, expectedCause)
			}
		} else if err != nil || !hasCells(p, expectedCells) {
			t.Errorf("Parse(%q) = %v, %v, expected the cells %v", text, p, err, expectedCells)
		}
	}
}

func TestLifeSuperStatePrefix(t *testing.T) {
	for name, c := range map[string]struct {
		runs          string
		expectedCount int64
	}{
		"consecutive two-letter states": {"pApAA!", 3},
		"prefix without a letter":       {"2ppA!", 3},
		"space after the prefix":        {"p A!", 2},
		"line end after the prefix":     {"p\nA!", 2},
		"count after the prefix":        {"p2A!", 3},
		"state split between fragments": {strings.Repeat(" ", maxLineBytes-2) + "3pA!", 3},
		"run of the maximum length":     {"65536pA!", MaxSide},
	} {
		p, err := parseWholeAndStreamed(t, "f", superHeader+c.runs)
		if err != nil || p.Population() != c.expectedCount || p.Bounds() != image.Rect(0, 0, int(c.expectedCount), 1) {
			t.Errorf("%s: Parse = %v, %v, expected a row of %d cells", name, p, err, c.expectedCount)
		}
	}
}

func TestParseGzip(t *testing.T) {
	compressed := compress(strings.NewReader("#C\nbo$2bo$3o!"))
	p, err := parseWholeAndStreamed(t, "f.RLE.gz", compressed)
	if err != nil || !hasCells(p, gliderCells()) {
		t.Errorf("Parse of a compressed glider = %v, %v, expected the cells %v", p, err, gliderCells())
	}
	corrupt := []byte(compressed)
	corrupt[len(corrupt)-6] ^= 1
	for _, c := range []struct{ name, data, expected string }{
		{"f.rle", compressed, "f.rle:1: the file is gzip data"},
		{"f.gz", "#", "cannot be decompressed"},
		{"f.gz", compressed[:len(compressed)-3], "truncated"},
		{"f.gz", string(corrupt), "checksum"},
		{"f.mc.gz", compress(strings.NewReader("[M2] (golly 4.2)\n")), "macrocell"},
	} {
		_, err := parseWholeAndStreamed(t, c.name, c.data)
		if err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("Parse(%q) returned %v, expected an error that contains %q", c.name, err, c.expected)
		}
	}
	if testing.Short() {
		return
	}
	oversized := strings.Repeat(compress(io.LimitReader(repeatingReader("!"), 1<<20)), MaxBytes>>20+1)
	_, err = Parse("f.gz", []byte(oversized))
	if err == nil || !strings.Contains(err.Error(), "longer than 256 MiB") {
		t.Errorf("Parse of more than MaxBytes of decompressed text returned %v, expected the error for MaxBytes", err)
	}
}

func TestReadEnforcesMemoryBudget(t *testing.T) {
	var pairs strings.Builder
	for i := range 60_000 {
		fmt.Fprintln(&pairs, i%1000*64, i/1000)
	}
	for name, text := range map[string]io.Reader{
		"RLE":       io.MultiReader(strings.NewReader("x=0\n"), repeatingReader(strings.Repeat("191ob", 341)+"$")),
		"grid":      repeatingReader("." + strings.Repeat("#.", 1000) + "\n"),
		"# first":   repeatingReader(strings.Repeat("#.", 1000) + "\n"),
		"Life 1.06": strings.NewReader("#Life 1.06\n" + pairs.String()),
	} {
		_, err := OpenWithin(Stdin, text, 26<<20)
		parseErr, ok := errors.AsType[*Error](err)
		if !ok || !strings.Contains(parseErr.Cause, "too large for the 26.0 MiB") {
			t.Errorf("OpenWithin(%s, 26 MiB) returned %v, expected the error for the memory budget", name, err)
		}
	}
}

func TestFromPointsAndWriteRLERoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 3))
	for range 50 {
		points := []image.Point{{0, 0}}
		for range random.IntN(300) {
			points = append(points, image.Pt(random.IntN(1<<random.IntN(9)), random.IntN(9)))
		}
		p, err := FromPoints(slices.Values(points))
		if err != nil {
			t.Fatal(err)
		}
		checkInvariants(t, p)
		expected := slices.Collect(p.Cells())
		for i, point := range points {
			if p.Word(point.X, point.Y)&1 == 0 || len(expected) > len(points) {
				t.Fatalf("FromPoints of %d points returned %v, expected no more cells and one at %v",
					len(points), expected, point)
			}
			points[i] = point.Sub(image.Pt(1000, 77))
		}
		translated, _ := FromPoints(slices.Values(points))
		var text bytes.Buffer
		WriteRLE(&text, translated.Bounds().Max, translated.Cells())
		reparsed, err := Read("f", &text)
		if err != nil || !hasCells(reparsed, expected) {
			t.Fatalf("Read of the output of WriteRLE = %v, %v, expected the cells %v", reparsed, err, expected)
		}
	}
	for _, distantPoint := range []image.Point{{MaxSide - 1, 0}, {0, -MaxSide}, {math.MaxInt, 0}, {math.MinInt, 0}} {
		if _, err := FromPoints(slices.Values([]image.Point{{-1, 0}, distantPoint})); err == nil {
			t.Errorf("FromPoints((-1,0), %v) returned no error, expected one for MaxSide", distantPoint)
		}
	}
}

// FuzzLife covers Life 1.05 and 1.06, with and without a header. It compares
// a text of coordinate pairs with an independent parse of that text.
func FuzzLife(f *testing.F) {
	for _, seed := range []string{
		"-1 -3\n0 -3\n64 1\n0 -3",
		"#R 23/3 Conway\n#P -2 -3\n.**\n#P\n*..*\n#P 70 1\n**",
		"9223372036854775807 -9223372036854775808\n9223372036854775700 -9223372036854775801",
		"#P 9223372036854775805 0\n*.*",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parseAndCheck(t, "f", "#P 0 0\n"+text)
		p := parseAndCheck(t, "f", "#Life 1.06\n"+text)
		if p == nil || strings.Trim(text, "-0123456789 \n") != "" {
			return
		}
		expected := map[point64]bool{}
		origin := point64{math.MaxInt64, math.MaxInt64}
		for line := range strings.Lines(text) {
			var c point64
			fieldCount, _ := fmt.Sscanf(strings.TrimSpace(line), "%d %d", &c.x, &c.y)
			if fieldCount == 2 {
				expected[c] = true
				origin = point64{min(origin.x, c.x), min(origin.y, c.y)}
			}
		}
		got := map[point64]bool{}
		for c := range p.Cells() {
			offset := c.Sub(p.Bounds().Min)
			got[point64{origin.x + int64(offset.X), origin.y + int64(offset.Y)}] = true
		}
		if !maps.Equal(got, expected) {
			t.Fatalf("Parse(%q) returned the cells %v, expected %v", text, got, expected)
		}
	})
}

// FuzzGzip parses arbitrary bytes as gzip data, and checks that compressing text does not change the result.
func FuzzGzip(f *testing.F) {
	f.Add("bo$2bo$3o!")
	f.Add(compress(strings.NewReader(".o.\n..o\nooo")))
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Parse("f.gz", []byte(text)); err == nil {
			checkInvariants(t, p)
		}
		expected := parseAndCheck(t, "f", text)
		got, _ := Parse("f.gz", []byte(compress(strings.NewReader(text))))
		if (got == nil) != (expected == nil) || got != nil && !slices.EqualFunc(got.rows, expected.rows, slices.Equal) {
			t.Fatalf("Parse of the compressed text = %v, expected %v as for the uncompressed text", got, expected)
		}
	})
}
