package pattern

import (
	"bytes"
	"regexp"
	"sync"
)

// This file recognizes unsupported formats, so that the error names the format
// instead of its first unexpected character.

// checkMagicBytes returns an error if l, the first non-blank line, is the signature of an unsupported format.
func checkMagicBytes(l *line) *Error {
	switch body := l.body(); {
	case bytes.HasPrefix(body, []byte("[M2]")):
		return newUnsupportedError(l, "macrocell")
	case bytes.HasPrefix(body, []byte("#MCell")):
		return newUnsupportedError(l, "MCell")
	case bytes.HasPrefix(body, []byte("\x1f\x8b")):
		return newLineError(l.number, "the file is gzip data; decompress it, or give it a name that ends in .gz")
	case isDblifeCommand(body):
		return newDblifeError(l)
	}
	return nil
}

// David Bell's dblife format has no signature. It is plaintext with repeat
// counts, as in "2.3O", and with cursor commands, as in "2k2h@!".
var dblifeRowRegexp = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[.O*]*([1-9][0-9]*[.O*]+)+$`)
})

// isDblifeRow reports whether body is a dblife line that is invalid as plaintext.
func isDblifeRow(body []byte) bool { return isDblifeCommand(body) || dblifeRowRegexp().Match(body) }

func isDblifeCommand(body []byte) bool {
	moves, found := bytes.CutSuffix(body, []byte("@!"))
	return found && len(bytes.Trim(moves, "0123456789hjkl")) == 0
}

func newDblifeError(l *line) *Error { return newUnsupportedError(l, "dblife") }

func newUnsupportedError(l *line, formatName string) *Error {
	const format = "the %s format is not supported; open the file in Golly and save it as RLE"
	return newLineError(l.number, format, formatName)
}
