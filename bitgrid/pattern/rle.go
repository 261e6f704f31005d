package pattern

import (
	"bytes"
	"slices"
	"strings"
)

// An rleParser parses Life RLE, including the multi-state RLE of the rules LifeHistory and LifeSuper.
// Like Golly, it ignores the declared size, and allows whitespace between runs but not inside one.
type rleParser struct {
	cells        builder
	x, y         int
	count        int         // the value of the next run's digits that have been parsed
	previousByte byte        // the last byte parsed; 'p' to 'y' are active cells, and may prefix a two-letter state
	variant      ruleVariant // the rule in the header or in an "#r" line
	hasHeader    bool        // the "x =" line has been parsed
	hasRun       bool        // a run has been parsed
	terminated   bool        // the '!' has been parsed
	inComment    bool        // the next fragment of a long line continues a comment
}

func (r *rleParser) isComment(body []byte) bool { return r.terminated || body[0] == '#' }

func isRLEHeader(body []byte) bool {
	rest, found := bytes.CutPrefix(body, []byte("x"))
	return found && bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte("="))
}

// isHeaderlessRLE reports whether body, the first data line, has only characters
// of two-state RLE, and at least one that is invalid in a grid.
func isHeaderlessRLE(body []byte) bool {
	const rleOnlySymbols = "0123456789b$"
	runs, terminated := bytes.CutSuffix(body, []byte("!"))
	isInvalid := func(c byte) bool { return strings.IndexByte(".opqrstuvwxyA \t"+rleOnlySymbols, c) < 0 }
	if len(runs) == 0 || slices.ContainsFunc(runs, isInvalid) {
		return false
	}
	return terminated || bytes.ContainsAny(runs, rleOnlySymbols)
}

func (r *rleParser) memoryBytes() int { return r.cells.memoryBytes() }

func (r *rleParser) parseLine(l *line) (err *Error) {
	body := l.body()
	switch {
	case r.terminated:
		return nil
	case l.offset > 0 && !r.inComment:
		return r.parseRuns(l)
	case r.inComment || bytes.HasPrefix(body, []byte("#")):
		r.inComment = l.continued
		if text, found := bytes.CutPrefix(body, []byte("#r")); found && l.offset == 0 {
			r.variant, err = parseRuleLine(l, string(text))
		}
		return err
	case isRLEHeader(body) && !r.hasRun && !l.continued:
		return r.parseHeader(l, string(body))
	}
	return r.parseRuns(l)
}

func (r *rleParser) buildPattern(lastLineNumber int) (*Pattern, *Error) {
	if !r.terminated {
		return nil, newLineError(lastLineNumber, "the RLE ends before its terminating '!'")
	}
	return r.cells.buildPattern(), nil
}

// parseHeader accepts "x = W, y = H" with an optional ", rule = R".
func (r *rleParser) parseHeader(l *line, header string) (err *Error) {
	r.hasHeader = true
	size, _, hasRule := strings.Cut(strings.ToLower(header), "rule")
	if strings.Trim(size, "xy=, \t-0123456789") != "" {
		const format = `invalid RLE header %.60q; expected the form "x = 3, y = 3, rule = B3/S23"`
		return newLineError(l.number, format, header)
	}
	if hasRule {
		// size is ASCII, so the rule has the same offset in header as in its lowercase copy.
		rule := header[len(size)+len("rule"):]
		r.variant, err = parseRule(l, strings.Trim(rule, "=, \t"))
	}
	return err
}

func (r *rleParser) parseRuns(l *line) *Error {
	for i, c := range l.text {
		switch {
		case c == '0' && r.count == 0:
			return l.newColumnError(i, "a run count begins with 0; expected 1 to 9")
		case '0' <= c && c <= '9':
			r.count = r.count*10 + int(c-'0')
			if r.count > MaxSide {
				return l.newColumnError(i, "a run count exceeds the limit of %d cells a side", MaxSide)
			}
		case isSpace(c):
			if r.count > 0 {
				return l.newColumnError(i, "whitespace after the run count %d; expected its symbol", r.count)
			}
		case c == '!' && !r.hasRun && !r.hasHeader:
			return l.newColumnError(i, "unexpected '!'; expected an RLE header or a run before it")
		case c == '!':
			r.terminated = true
			return nil
		default:
			if err := r.parseSymbol(l, i); err != nil {
				return err
			}
		}
		r.previousByte = c
	}
	if l.continued {
		return nil
	}
	r.previousByte = '\n'
	if r.count > 0 {
		return newLineError(l.number, "the line ends after the run count %d; expected its symbol", r.count)
	}
	return nil
}

// parseSymbol adds the run that consists of the pending count and the symbol at l.text[index].
func (r *rleParser) parseSymbol(l *line, index int) *Error {
	length := max(r.count, 1)
	active := false
	r.count = 0
	r.hasRun = true
	switch c := l.text[index]; {
	case c == '$':
		r.x = 0
		r.y += length
		length = 0
	case c == 'b' || c == '.':
	case 'o' <= c && c <= 'y':
		active = true
	case 'A' <= c && c <= 'X':
		state := decodeState(r.previousByte, c)
		if state > 1 {
			if err := r.checkState(l, index, state); err != nil {
				return err
			}
		}
		if state > stateLetterCount {
			// The only valid two-letter state is "pA", which is active. Its prefix has already added the run.
			return nil
		}
		active = state%2 == 1 // the even states only annotate inactive cells
	default:
		return l.newColumnError(index, "unexpected %s in RLE", l.describeCharacter(index))
	}
	r.x += length
	switch {
	case r.x > MaxSide:
		return l.newColumnError(index, "%v", errTooWide)
	case r.y > MaxSide || r.y == MaxSide && r.x > 0: // a '$' may terminate the last row
		return l.newColumnError(index, "%v", errTooTall)
	case active:
		r.cells.addRange(r.y, r.x-length, r.x)
	}
	return nil
}

// stateLetterCount is the number of states that multi-state RLE writes as a single letter, from 'A' to 'X'.
const stateLetterCount = 'X' - 'A' + 1

// decodeState returns the state of multi-state RLE that letter, from 'A' to 'X',
// denotes after previousByte: "A" is 1, "X" is 24, "pA" is 25 and "qA" is 49.
func decodeState(previousByte, letter byte) int {
	state := int(letter-'A') + 1
	if 'p' <= previousByte && previousByte <= 'y' {
		state += stateLetterCount * (int(previousByte-'p') + 1)
	}
	return state
}

// checkState returns an error at l.text[index] unless r.variant has state, which is
// greater than 1, and cells in that state follow the rule of Life.
func (r *rleParser) checkState(l *line, index, state int) *Error {
	variant := &ruleVariants[r.variant]
	switch {
	case r.variant == twoStateLife:
		const format = "state %d in a two-state pattern; expected %s, or the rule LifeHistory or LifeSuper"
		return l.newColumnError(index, format, state, variant.validStates)
	case state == boundaryState:
		const format = "state %d of %s changes the rule by killing its neighbors; expected %s"
		return l.newColumnError(index, format, state, variant.name, variant.validStates)
	case state > variant.maxState:
		return l.newColumnError(index, "%s has no state %d; expected %s", variant.name, state, variant.validStates)
	}
	return nil
}
