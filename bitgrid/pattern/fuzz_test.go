package pattern

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// checkInvariants checks that p's Cells, Bounds, Population, Word and Words are consistent.
func checkInvariants(t *testing.T, p *Pattern) {
	t.Helper()
	if p.Population() > 1<<14 {
		return
	}
	var bounds image.Rectangle
	active := map[image.Point]bool{}
	for c := range p.Cells() {
		bounds = bounds.Union(image.Rect(c.X, c.Y, c.X+1, c.Y+1))
		active[c] = true
	}
	isWithinLimits := bounds.In(image.Rect(0, 0, MaxSide, MaxSide))
	if bounds != p.Bounds() || int64(len(active)) != p.Population() || !isWithinLimits {
		t.Fatalf("Population() = %d and Bounds() = %v, expected %d and %v as in Cells(), within MaxSide",
			p.Population(), p.Bounds(), len(active), bounds)
	}
	for origin, cells := range p.Words() {
		if expected := p.Word(origin.X, origin.Y); cells == 0 || origin.X%64 != 0 || cells != expected {
			t.Fatalf("Words() yielded %#x at %v, expected the nonzero, aligned word %#x", cells, origin, expected)
		}
	}
	for c := range active {
		startX := c.X - (c.X*7+c.Y)%100
		for bit := range 64 {
			if got := p.Word(startX, c.Y)>>bit&1 != 0; got != active[image.Pt(startX+bit, c.Y)] {
				t.Fatalf("bit %d of Word(%d, %d) is %t, expected %t", bit, startX, c.Y, got, !got)
			}
		}
	}
}

// parseAndCheck parses text, and checks that the result is a consistent pattern
// or a printable *Error. It returns nil for an error.
func parseAndCheck(t *testing.T, name, text string) *Pattern {
	t.Helper()
	p, err := parseWholeAndStreamed(t, name, text)
	if err == nil {
		checkInvariants(t, p)
		return p
	}
	parseErr, ok := errors.AsType[*Error](err)
	isPrintable := !strings.ContainsFunc(err.Error(), func(r rune) bool { return !strconv.IsGraphic(r) })
	if !ok || parseErr.Line < 1 || !isPrintable {
		t.Fatalf("Parse(%.60q) returned %q, expected a printable *Error with a line number", text, err)
	}
	return nil
}

// FuzzGrid covers the puzzle's grid, plaintext and format detection.
func FuzzGrid(f *testing.F) {
	for _, seed := range []string{
		"z=0\n .#.\r\n ..#\r ###",
		"!c\n.O\n\n*.*........OO......",
		"\xff\xfe#\x00\n\x00",
		"#C\nx=1\no!",
		"#.##..#.#.###...#.\n#",
		"#P 1 1\n.*",
		"!c\n2k@!\n2.O",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p := parseAndCheck(t, "f", text)
		if p == nil || strings.Trim(text, ".#O*\n") != "" {
			return
		}
		var expected []image.Point
		for y, row := range strings.Split(strings.TrimLeft(text, "\n"), "\n") {
			for x, c := range row {
				if c != '.' {
					expected = append(expected, image.Pt(x, y))
				}
			}
		}
		if got := slices.Collect(p.Cells()); !slices.Equal(got, expected) {
			t.Fatalf("Parse(%q) returned the cells %v, expected %v", text, got, expected)
		}
	})
}

// FuzzRLE parses the text alone and after a LifeHistory and a LifeSuper header.
// It compares a text of plain runs with an independent expansion of those runs.
func FuzzRLE(f *testing.F) {
	const symbols = "bo$.ABCDE"
	for _, seed := range []string{
		"#r 23/3\nx = 3, y = 3, rule = B3/S23\nbo$2bo$3o!",
		"63b130o2$64o64bo!",
		"65536o65535$o!",
		"x=1,Rule=İ",
		"2AB70C$.D3E!",
		"#r LifeHistory\npAF!",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		twoState := parseAndCheck(t, "f.rle", text)
		history := parseAndCheck(t, "f", "x=0,y=0,rule=LifeHistory\n"+text)
		super := parseAndCheck(t, "f", superHeader+text)
		runs, _, _ := strings.Cut(text, "!")
		hasOnlyPlainRuns := runs != "" && strings.Trim(runs, symbols+"0123456789") == ""
		if history == nil || !hasOnlyPlainRuns || history.Population() > 1<<14 {
			return
		}
		var expected []image.Point
		var cursor image.Point
		for strings.ContainsAny(runs, symbols) {
			symbolIndex := strings.IndexAny(runs, symbols)
			count, _ := strconv.Atoi(runs[:symbolIndex])
			for range max(count, 1) {
				if strings.IndexByte("oACE", runs[symbolIndex]) >= 0 {
					expected = append(expected, cursor)
				}
				cursor.X++
				if runs[symbolIndex] == '$' {
					cursor = image.Pt(0, cursor.Y+1)
				}
			}
			runs = runs[symbolIndex+1:]
		}
		for _, p := range []*Pattern{history, super, cmp.Or(twoState, history)} {
			if got := slices.Collect(p.Cells()); !slices.Equal(got, expected) {
				t.Fatalf("Parse(%q) returned the cells %v, expected %v", text, got, expected)
			}
		}
	})
}

func TestAllFormatsAgreeOnRandomPatterns(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		var grid, rle, history strings.Builder
		var expected []image.Point
		for y := range 1 + random.IntN(5) {
			x := 0
			maxLength := 1 << random.IntN(9)
			for range 1 + random.IntN(12) {
				length := 1 + random.IntN(maxLength)
				activeBit := random.IntN(2)
				grid.WriteString(strings.Repeat(".#"[activeBit:activeBit+1], length))
				fmt.Fprintf(&rle, "%d%c", length, "bo"[activeBit])
				fmt.Fprintf(&history, "%d%c", length, ".ABCDE"[2*random.IntN(3)+activeBit])
				for i := range length * activeBit {
					expected = append(expected, image.Pt(x+i, y))
				}
				x += length
			}
			grid.WriteString("\n")
			rle.WriteString("$\n")
			history.WriteString("$\n")
		}
		stars := strings.ReplaceAll(grid.String(), "#", "*")
		for _, text := range []string{
			grid.String(),
			strings.ReplaceAll(grid.String(), "#", "O"),
			stars,
			"#P 0 0\n" + stars,
			"x=0\n" + rle.String() + "!",
			"x=0,rule=LifeHistory\n" + history.String() + "!",
		} {
			if p := parseAndCheck(t, "f", text); p == nil || !hasCells(p, expected) {
				t.Fatalf("Parse(%q) = %v, expected the cells %v", text, p, expected)
			}
		}
	}
}
