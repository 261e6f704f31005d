package pattern

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"strings"
)

// A gridParser parses the formats with one character per cell: the puzzle's grid, whose
// active symbol is '#', and plaintext Life, whose active symbols are 'O', 'o' and '*'.
// The first active symbol determines the format.
type gridParser struct {
	cells            builder
	rowCount         int    // the number of rows up to the last non-blank one
	blankLineCount   int    // the number of blank lines since the last non-blank row
	indent           string // the leading whitespace of the first row
	activeSymbol     byte   // the most recent active symbol, or 0 before the first
	hasLayerHeader   bool   // the header "z=0" has been parsed
	inComment        bool   // the next fragment of a long line continues a comment
	plaintextOnlyErr *Error // the error for syntax valid only in plaintext; returned once activeSymbol is '#'
}

func (g *gridParser) parseLine(l *line) *Error {
	indent := l.indent()
	body := l.body()
	switch {
	case g.inComment || len(body) > 0 && g.isComment(body):
		g.inComment = l.continued
		if g.plaintextOnlyErr == nil || g.activeSymbol == '#' {
			const cause = "a '!' comment is valid in plaintext, but not in a '#' grid"
			g.plaintextOnlyErr = l.newColumnError(len(indent), cause)
		}
	case l.continued && len(body) <= MaxSide:
		return l.newLengthError()
	case len(body) == 0:
		// A blank line before the first row is a row only after a '!' comment, which implies plaintext.
		if g.rowCount > 0 || g.plaintextOnlyErr != nil {
			g.blankLineCount++
			if g.plaintextOnlyErr == nil {
				const cause = "a blank line inside a '#' grid; write an empty row as dots"
				g.plaintextOnlyErr = newLineError(l.number, cause)
			}
		}
		return nil // trailing blank lines are valid in both formats
	case canBeginHeader(body[0]) && classifyHeader(body) != noHeader:
		return g.parseHeader(l, body)
	default:
		if err := g.parseRow(l, indent, body); err != nil {
			return err
		}
	}
	if g.activeSymbol == '#' {
		return g.plaintextOnlyErr
	}
	return nil
}

func (g *gridParser) memoryBytes() int { return g.cells.memoryBytes() }

func (*gridParser) isComment(body []byte) bool { return body[0] == '!' }

func (g *gridParser) buildPattern(lastLineNumber int) (*Pattern, *Error) {
	if g.rowCount == 0 {
		return nil, newLineError(lastLineNumber, "the file has no rows of cells")
	}
	return g.cells.buildPattern(), nil
}

// A headerKind classifies the lines that the puzzle prints above a layer.
type headerKind int

const (
	noHeader         headerKind = iota
	cycleHeader                 // "Before any cycles:"
	startLayerHeader            // "z=0" or "z=0, w=0"
	otherLayerHeader            // any other line that begins with "z="
)

// canBeginHeader reports whether c is an ASCII letter other than an active
// symbol. It keeps classifyHeader, which allocates, from running on every row.
func canBeginHeader(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' && !isActiveSymbol(c) }

// classifyHeader ignores case and whitespace in body.
func classifyHeader(body []byte) headerKind {
	text := strings.ToLower(string(bytes.Join(bytes.Fields(body), nil)))
	switch {
	case text == "beforeanycycles:":
		return cycleHeader
	case text == "z=0" || text == "z=0,w=0":
		return startLayerHeader
	case strings.HasPrefix(text, "z="):
		return otherLayerHeader
	}
	return noHeader
}

func (g *gridParser) parseHeader(l *line, body []byte) *Error {
	kind := classifyHeader(body)
	if kind == otherLayerHeader || g.rowCount > 0 || g.hasLayerHeader {
		return newLineError(l.number, "%.40q begins another layer; expected the single layer z=0, w=0", body)
	}
	g.hasLayerHeader = kind == startLayerHeader
	return nil
}

func (g *gridParser) parseRow(l *line, indent, body []byte) *Error {
	y := g.rowCount + g.blankLineCount
	if y >= MaxSide {
		return newLineError(l.number, "%v", errTooTall)
	}
	for x := 0; x < min(len(body), MaxSide); x += 64 {
		cells, invalidIndex := g.packWord(body[x:min(x+64, len(body))])
		if invalidIndex >= 0 {
			return g.newSymbolError(l, len(indent)+x+invalidIndex)
		}
		g.cells.addWords(y, x/64, x/64+1, cells)
	}
	if len(body) > MaxSide {
		return newLineError(l.number, "%v", errTooWide)
	}
	if g.rowCount == 0 {
		g.indent = string(indent)
	} else if g.indent != string(indent) {
		const format = "the row is indented by %.40q; expected %.40q, as in the first row"
		return newLineError(l.number, format, indent, g.indent)
	}
	g.rowCount = y + 1
	g.blankLineCount = 0
	return nil
}

// packWord converts text, at most 64 characters, to one bit per cell.
// invalidIndex is the index of the first invalid character, or -1.
func (g *gridParser) packWord(text []byte) (cells uint64, invalidIndex int) {
	// The fast path handles eight characters per iteration. After XOR with '.', each
	// valid byte is 0 or symbolXorDot, and a multiplication gathers one bit of each byte.
	const lowBits = 0x0101010101010101
	const gatherMultiplier = 0x0102040810204080
	i := 0
	symbol := g.predictActiveSymbol()
	symbolXorDot := uint64(symbol ^ '.')
	shift := bits.TrailingZeros64(symbolXorDot)
	for ; i+8 <= len(text); i += 8 {
		group := binary.LittleEndian.Uint64(text[i:]) ^ '.'*lowBits
		active := group >> shift & lowBits
		if active*symbolXorDot != group {
			break
		}
		cells |= active * gatherMultiplier >> 56 << i
	}
	if cells != 0 {
		g.activeSymbol = symbol
	}
	for ; i < len(text); i++ {
		c := text[i]
		if c == '.' {
			continue
		}
		if !isActiveSymbol(c) || (c == '#') != (cmp.Or(g.activeSymbol, c) == '#') {
			return 0, i
		}
		g.activeSymbol = c
		cells |= 1 << i
	}
	return cells, -1
}

// predictActiveSymbol returns the most recent active symbol, or '#' before the
// first. A misprediction only makes packWord take its slow path.
func (g *gridParser) predictActiveSymbol() byte {
	if g.activeSymbol == 0 {
		return '#'
	}
	return g.activeSymbol
}

func isActiveSymbol(c byte) bool { return c == '#' || c == 'O' || c == 'o' || c == '*' }

// newSymbolError returns the error for the invalid character at l.text[index].
func (g *gridParser) newSymbolError(l *line, index int) *Error {
	if c := l.text[index]; isActiveSymbol(c) {
		return l.newColumnError(index, "%q and %q both mark active cells; expected only one of them", g.activeSymbol, c)
	}
	if isDblifeRow(l.body()) {
		return newDblifeError(l)
	}
	character := l.describeCharacter(index)
	return l.newColumnError(index, "unexpected %s; expected '.' or %q", character, g.predictActiveSymbol())
}
