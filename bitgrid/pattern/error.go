package pattern

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"conwaycubes/bitgrid/pathfmt"
)

// An Error is a syntax error or an exceeded limit, with its position in the input.
type Error struct {
	File   string
	Line   int // the 1-based line number
	Column int // the 1-based column number, or 0 if the error applies to the whole line
	Cause  string
}

// Error returns "file:line:column: cause", or "file:line: cause" if Column is 0.
func (e *Error) Error() string {
	if e.Column == 0 {
		return fmt.Sprintf("%s:%d: %s", pathfmt.Quote(e.File), e.Line, e.Cause)
	}
	return fmt.Sprintf("%s:%d:%d: %s", pathfmt.Quote(e.File), e.Line, e.Column, e.Cause)
}

// newColumnError returns an error located at l.text[index]. The bytes before an
// error are always ASCII, so the byte offset equals the column offset.
func (l *line) newColumnError(index int, format string, args ...any) *Error {
	return &Error{Line: l.number, Column: l.offset + index + 1, Cause: fmt.Sprintf(format, args...)}
}

func newLineError(lineNumber int, format string, args ...any) *Error {
	return &Error{Line: lineNumber, Cause: fmt.Sprintf(format, args...)}
}

func (l *line) newLengthError() *Error {
	return newLineError(l.number, "the line is longer than %d characters", maxLineBytes)
}

// describeCharacter returns a printable description of the character that starts at l.text[index].
func (l *line) describeCharacter(index int) string {
	r, size := utf8.DecodeRune(l.text[index:])
	switch {
	case r == 0:
		return "NUL byte (UTF-16 needs a byte-order mark)"
	case r == utf8.RuneError && size == 1:
		return fmt.Sprintf("byte %#02x", l.text[index])
	}
	return "character " + strconv.QuoteRune(r)
}

// Errors for a start that exceeds MaxSide.
var (
	errTooWide = fmt.Errorf("the start is wider than the limit of %d cells", MaxSide)
	errTooTall = fmt.Errorf("the start is taller than the limit of %d cells", MaxSide)
)
