// Package pathfmt formats file paths for safe display in a terminal.
package pathfmt

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Quote returns name unchanged if it is valid UTF-8 and has only graphic characters.
// Otherwise, as for a tab, newline or escape code, it returns a Go string literal.
// It also quotes a name that begins with a double quote, so the result is unambiguous.
func Quote(name string) string {
	isNonGraphic := func(r rune) bool { return !strconv.IsGraphic(r) }
	if !utf8.ValidString(name) || strings.ContainsFunc(name, isNonGraphic) || strings.HasPrefix(name, `"`) {
		return strconv.QuoteToGraphic(name)
	}
	return name
}

// WrapError returns err prefixed with Quote(name), or nil if err is nil.
func WrapError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", Quote(name), err)
}
