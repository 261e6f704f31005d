package pattern

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func gliderCells() []image.Point { return []image.Point{{1, 0}, {2, 1}, {0, 2}, {1, 2}, {2, 2}} }

// hasCells reports whether the active cells of p, in row-major order, are expected.
func hasCells(p *Pattern, expected []image.Point) bool {
	return slices.Equal(slices.Collect(p.Cells()), expected)
}

// parseWholeAndStreamed passes text to Parse and, one byte at a time, to Read. It fails the test if the results differ.
func parseWholeAndStreamed(t *testing.T, name, text string) (*Pattern, error) {
	t.Helper()
	whole, wholeErr := Parse(name, []byte(text))
	streamed, streamedErr := Read(name, iotest.OneByteReader(strings.NewReader(text)))
	if fmt.Sprint(wholeErr) != fmt.Sprint(streamedErr) {
		t.Fatalf("Read(%.60q) returned the error %v, expected %v as from Parse", text, streamedErr, wholeErr)
	}
	if wholeErr == nil && !slices.EqualFunc(whole.rows, streamed.rows, slices.Equal) {
		t.Fatalf("Read(%.60q) returned the rows %v, expected %v as from Parse", text, streamed.rows, whole.rows)
	}
	return whole, wholeErr
}

func TestParseGliderInEveryFormat(t *testing.T) {
	longComment := strings.Repeat("x = 1 # ", maxLineBytes/3)
	for name, text := range map[string]string{
		"mixed line ends":          ".#.\r\n..#\r###\n",
		"UTF-16 big-endian":        "\xfe\xff\x00.\x00#\x00\n\x00.\x00.\x00#\x00\n\x00#\x00#\x00#",
		"tab indent":               "\t.#.\n\t..#\n\t###",
		"spaced headers":           "  Before  any cycles: \n\n\n z = 0 ,w = 0\n\n.#.\n..#\n###\n",
		"both plaintext symbols":   ".O\n..*\n!between\nO*O\n\n!after\n",
		"long comment":             "!" + longComment + "\n.O\n..O\nOOO",
		"bare RLE comments":        "#\n####\n\n#C x = 1\nx=0,y=0\nbo$2bo$3o!",
		"long RLE comment":         "#C " + longComment + "\nx = 3, y = 3\nbo$2bo$3o!",
		"long RLE line":            "x = 3, y = 3\nbo$" + strings.Repeat(" ", maxLineBytes-4) + "2bo$3o!" + longComment,
		"free spacing":             "  x = 1 , y = 99 , Rule = LIFE ,\n b o $\n\n#C note\n 2b o$ 3o \n!",
		"rule line":                "#r b3/S23\nx = 3, y = 3\n.A$2.A$3A!",
		"pasted":                   "#C note\nbo$2bo$\n3o!",
		"Golly's letters":          "x=0\nbx$2by$p q\nA!",
		"small o":                  ".o\n..o\noOo",
		"Life 1.05":                "#Life 1.05\n#D " + longComment + "\n#R 32/3\n#P -1 0\n..*\n***\n\n#P 0 -1\n*",
		"Life 1.06":                "#Life 1.06\n-7 1\n-9 1\n-8 -1\n-8\t1\n -7 0\n-7 0",
		"plaintext.rle":            "\n!Name: glider\n.O\n..O\nOOO",
		"LifeHistory":              "x = 9, y = 4, rule = LifeHistory\nBA70B$2DC.$oEA3D$9B!",
		"History suffix":           "x = 3, y = 3, rule = b3/s23history\n.C$2BE$3A!",
		"History rule line":        "#r LifeHistory marked\nx = 3, y = 3\n.C$2BE$3A!",
		"LifeSuper":                superHeader + "XpA70B$2NW.$oGpA3H$9V!",
		"Super suffix":             "x = 3, y = 3, rule = b3/s23super\n.I$2JK$3pA!",
		"Super rule line":          "#r LifeSuper marked\nx = 3, y = 3\n.M$2PO$3Q!",
		"RLE with #P and #R":       "#P -1 -1\n#R -1 -1\nx = 3, y = 3\nbo$2bo$3o!",
		"headerless RLE with #P":   "#P -1 -1\nbo$2bo$3o!",
		"#P keeps the position":    "#Life 1.05\n#P\n#P -9 4\n.*\n#P\n..*\n#P \n***",
		"Life 1.05 without header": "\n#P -1 -1\n.*\n#P 1 0\n*\n#P -1 1\n***",
		"comments before #P":       "#D note\n#R 23/3\n#P\n.*\n..*\n***",
		"name after the rule":      "#Life 1.05\n#R 23/3 Conway's Life: standard\n.*\n..*\n***",
		"spaces in the rule":       "#Life 1.05\n#R B3 / S23\n.*\n..*\n***",
		"maximum coordinates":      "#Life 1.05\n#P 9223372036854775805 9223372036854775805\n.*...\n..*\n***\n.",
		"headerless.rle":           "#N glider\nbo$2bo$3o$!",

		"minimum coordinates": "#Life 1.06\n-9223372036854775807 -9223372036854775808\n" +
			"#P -9223372036854775808 -9223372036854775807\n..*\n***",
	} {
		t.Run(name, func(t *testing.T) {
			p, err := parseWholeAndStreamed(t, name, text)
			if err != nil {
				t.Fatal(err)
			}
			if got := slices.Collect(p.Cells()); !slices.Equal(got, gliderCells()) {
				t.Errorf("Parse returned the cells %v, expected %v", got, gliderCells())
			}
		})
	}
}

func TestErrorPositionAndCause(t *testing.T) {
	const header = "x = 3, y = 3\n"
	const historyHeader = "x = 3, y = 3, rule = LifeHistory\n"
	for text, expected := range map[string]string{
		"":                            "f:1: the file is empty",
		"\n  \n":                      "f:2: the file has no rows",
		"#.#.#.#.#.#x":                "f:1:12: unexpected character 'x'",
		"#x#\n###\n":                  "f:1:2: unexpected character 'x'",
		" .#\n .\u00a0#":              `f:2:3: unexpected character '\u00a0'`,
		".\x00#\x00":                  "f:1:2: unexpected NUL byte",
		".\xff":                       "f:1:2: unexpected byte 0xff",
		". #":                         "f:1:2: unexpected character ' '",
		"After 1 cycle:\n#":           "f:1:1: unexpected character 'A'",
		"...\n\n...\n.#.":             "f:2: a blank line inside",
		".#.\n!.#\n###":               "f:2:1: a '!' comment is valid in plaintext",
		"!title\n\n.#.":               "f:1:1: a '!' comment is valid in plaintext",
		".#.\n\n!end":                 "f:3:1: a '!' comment is valid in plaintext",
		"O.\n.#":                      "f:2:2: 'O' and '#' both mark",
		" .#\n\t.#":                   "f:2: the row is indented by \"\\t\"; expected \" \"",
		"z=0, w=1\n#":                 `f:1: "z=0, w=1" begins another layer`,
		"z=0\n#\n\nz=0\n#":            "f:4:",
		header + "o 2 o!":             "f:2:4: whitespace after the run count 2",
		header + "2\no!":              "f:2: the line ends after the run count 2",
		header + "0o!":                "f:2:1: a run count begins with 0",
		header + "oB!":                "f:2:2: state 2 in a two-state pattern",
		header + "pA!":                "f:2:2: state 25 in a two-state pattern",
		"3o$\n":                       "f:1: the RLE ends before",
		"[M2] (golly 4.2)\n":          "f:1: the macrocell format is not supported",
		"#Life 1.06\n0 0 0":           `f:2: "0 0 0" is not a pair`,
		"#Life 1.06\n-1 0\n65535 0":   "f:3: the start is wider",
		"#Life 1.05\n.*o":             "f:2:3: unexpected character 'o'",
		header + "o?!":                "f:2:2: unexpected character '?'",
		header + "o$\n":               "f:2: the RLE ends before",
		header + "65536bo!":           "f:2:7: the start is wider",
		header + "65536$o!":           "f:2:7: the start is taller",
		header + "o\n" + header + "!": "f:3:3: unexpected character '='",
		"x = 3, y = 3 3o!":            "f:1: invalid RLE header",
		"x=1,y=1,rule=B3/S2\x1b\no!":  `f:1: the rule "B3/S2\x1b" is not supported`,
		"x=1,y=1,rule=Life:P9,9\no!":  `f:1: the rule "Life:P9,9" specifies a bounded grid`,

		historyHeader + "A2F!":          "f:2:3: state 6 of LifeHistory changes the rule",
		historyHeader + "G!":            "f:2:1: LifeHistory has no state 7",
		historyHeader + "qC!":           "f:2:2: LifeHistory has no state 51",
		"x=1,y=1,rule=LifeHistory:T9,9": `f:1: the rule "LifeHistory:T9,9" specifies a bounded grid`,
		"x=1,y=1,rule=B3/S23 3o$\no!":   `f:1: the rule "B3/S23 3o$" is not supported`,

		superHeader + "A2F!":          "f:2:3: state 6 of LifeSuper changes the rule",
		superHeader + "2pB!":          "f:2:3: LifeSuper has no state 26",
		historyHeader + "pA!":         "f:2:2: LifeHistory has no state 25",
		"x=1,y=1,rule=LifeSuper:T9,9": `f:1: the rule "LifeSuper:T9,9" specifies a bounded grid`,

		"#P 5\n*":                   `f:1: "5" is not a pair`,
		"#P 0 0\n.O":                "f:2:2: unexpected character 'O'; expected '.' or '*'",
		"#R 23/36 HighLife\n#P\n*":  `f:1: the rule "23/36 HighLife" is not supported`,
		"#r 23/36\n#P 0 0\n*":       `f:1: the rule "23/36" is not supported`,
		"#Life 1.05\n#R 23/3 6":     `f:2: the rule "23/3 6" is not supported`,
		"#Life 1.05\n#R 23/3 :T9,9": `f:2: the rule "23/3 :T9,9" specifies a bounded grid`,

		"#Life 1.06\n9223372036854775808 0": `f:2: the coordinate "9223372036854775808" is not a signed 64-bit integer`,

		"#Life 1.06\n0 9223372036854775807\n0 -9223372036854775808": "f:3: the start is taller",

		"#P 9223372036854775807 0\n**":   "f:2:2: a coordinate of this cell exceeds the maximum",
		"#P 0 9223372036854775807\n*\n*": "f:3:1: a coordinate of this cell exceeds the maximum",

		"! title\n2k2h@!\n.O":  "f:2: the dblife format is not supported",
		"! title\n.O\n2.O\n3O": "f:3: the dblife format is not supported",
		"k@!\n.O":              "f:1: the dblife format is not supported",
		"! title\nO0O":         "f:2:2: unexpected character '0'",
		"\n#MCell 4.20\n#L A":  "f:2: the MCell format is not supported",

		strings.Repeat(".", MaxSide+1):   "f:1: the start is wider",
		strings.Repeat("#\n", MaxSide+1): "f:65537: the start is taller",
	} {
		_, err := parseWholeAndStreamed(t, "f", text)
		if parseErr, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(parseErr.Error(), expected) {
			t.Errorf("Parse(%.60q) returned %v, expected an *Error that begins with %s", text, err, expected)
		}
	}
}

func TestPlaintextBlankLineIsEmptyRow(t *testing.T) {
	const text = "!Name: dot\n\n.O\n"
	if p, err := Parse("f.cells", []byte(text)); err != nil || p.Bounds() != image.Rect(1, 1, 2, 2) {
		t.Errorf("Parse(%q) = %v, %v, expected one cell at (1,1)", text, p, err)
	}
}

// A repeatingReader is an infinite stream of copies of its text.
type repeatingReader string

func (r repeatingReader) Read(buffer []byte) (int, error) {
	return copy(buffer, bytes.Repeat([]byte(r), max(1, len(buffer)/len(r)))), nil
}

func TestReadRejectsInfiniteInput(t *testing.T) {
	for prefix, repeatedTexts := range map[string][]string{
		"":        {"#", "#\n", "#C\n", "\x00", " ", "\n", "!\n"},
		"x=1\n":   {"o", "9", "$", "#\n"},
		"x=1\no!": {"o\n"},
	} {
		for _, repeated := range repeatedTexts {
			infinite := io.MultiReader(strings.NewReader(prefix), repeatingReader(repeated))
			stream := &io.LimitedReader{R: infinite, N: 4 << 20}
			_, err := Read("f", stream)
			if err == nil || stream.N == 0 {
				const format = "Read(%q, then %q repeated) returned %v with %d bytes unread, expected an earlier error"
				t.Errorf(format, prefix, repeated, err, stream.N)
			}
		}
	}
	_, err := Read("f", repeatingReader("!"))
	if err == nil || !strings.Contains(err.Error(), "f:1: the text is longer than 256 MiB") {
		t.Errorf("Read of an infinite comment returned %v, expected the error for MaxBytes", err)
	}
}

func TestSparseRLEMemoryUse(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p, err := Parse("f.rle", []byte("65536o65535$65535bo$!"))
	runtime.ReadMemStats(&after)
	if err != nil {
		t.Fatal(err)
	}
	if bounds := image.Rect(0, 0, MaxSide, MaxSide); p.Bounds() != bounds || p.Population() != MaxSide+1 {
		t.Fatalf("Parse returned %d cells in %v, expected %d in %v", p.Population(), p.Bounds(), MaxSide+1, bounds)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 || p.Bytes() > 2<<20 {
		t.Errorf("Parse allocated %d bytes and retains %d, expected at most 4 MiB and 2 MiB", allocated, p.Bytes())
	}
}

func TestErrorsQuoteFileName(t *testing.T) {
	_, parseErr := Parse("a\nb", nil)
	_, readErr := ReadFile("a\nb")
	for _, err := range []error{parseErr, readErr} {
		if !strings.HasPrefix(err.Error(), `"a\nb":`) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got the error %q, expected one line that begins with the quoted name", err)
		}
	}
}

func TestTurnReversesBothAxes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{1, 63, 64, 65, 200} {
		// The full row is stored as a run of equal words.
		text := "\n.\n" + strings.Repeat(".", width/2) + strings.Repeat("#", 4*width) + "\n"
		for range 3 * width {
			text += []string{"#", ".", ".", "#\n"}[random.IntN(4)]
		}
		start, err := Parse("start", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		turned := start.Turn()
		corner := turned.Bounds().Min.Add(start.Bounds().Max).Sub(image.Pt(1, 1))
		var expected []image.Point
		for cell := range start.Cells() {
			expected = append(expected, corner.Sub(cell))
		}
		slices.Reverse(expected)
		if !hasCells(turned, expected) || turned.Population() != start.Population() {
			t.Errorf("Turn of %q has the cells %v, expected %v", text, slices.Collect(turned.Cells()), expected)
		}
	}
}
