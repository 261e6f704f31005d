package pathfmt

import (
	"errors"
	"io/fs"
	"testing"
)

func TestQuote(t *testing.T) {
	for name, expected := range map[string]string{
		`dir\größe 1.txt`: `dir\größe 1.txt`,
		"a\tb\n":          `"a\tb\n"`,
		"\x1b[2J":         `"\x1b[2J"`,
		"\xff":            `"\xff"`,
		"\u202etxt.exe":   `"\u202etxt.exe"`,
		`"a\tb"`:          `"\"a\\tb\""`,
	} {
		if got := Quote(name); got != expected {
			t.Errorf("Quote(%q) = %s, expected %s", name, got, expected)
		}
	}
}

func TestWrapError(t *testing.T) {
	if err := WrapError("a", nil); err != nil {
		t.Errorf(`WrapError("a", nil) = %v, expected nil`, err)
	}
	const expected = `"a\n": file does not exist`
	if err := WrapError("a\n", fs.ErrNotExist); !errors.Is(err, fs.ErrNotExist) || err.Error() != expected {
		t.Errorf(`WrapError("a\n", fs.ErrNotExist) = %v, expected %s wrapping fs.ErrNotExist`, err, expected)
	}
}
