package pattern

import "bytes"

// maxLineBytes is the maximum length of a buffered line; longer lines are split
// into fragments. It fits the widest row and its indent, so only comments and
// RLE data can be longer in valid input.
const maxLineBytes = 2 * MaxSide

// A line is one line of input without its terminator, or one fragment of a line longer than maxLineBytes.
type line struct {
	text      []byte
	number    int  // the 1-based line number
	offset    int  // the total length of the line's earlier fragments
	continued bool // another fragment follows

	bodyStart, bodyEnd int // the range of text without leading and trailing spaces and tabs
}

func (l *line) indent() []byte { return l.text[:l.bodyStart] }
func (l *line) body() []byte   { return l.text[l.bodyStart:l.bodyEnd] }

// A lineSplitter splits a byte stream into lines at LF, CRLF or CR.
type lineSplitter struct {
	lineCount int    // the number of complete lines
	offset    int    // the number of bytes of the current line already emitted as fragments
	pending   []byte // the unterminated end of the previous chunk
	afterCR   bool   // the last byte was CR, so a following LF is skipped
	current   line   // the result of emitLine, reused for every line
}

// splitChunk calls handleLine for each line or fragment that chunk completes, and stops at its first error.
func (s *lineSplitter) splitChunk(chunk []byte, handleLine func(*line) *Error) *Error {
	// Search results are cached, so a terminator that chunk lacks is not searched for once per line.
	// The search for CR ends lookaheadBytes after the line, so that the text is still in the CPU cache
	// when it is parsed.
	const lookaheadBytes = 4096
	nextLF := -1
	noCRUntil := 0
	for start := 0; start < len(chunk); {
		if s.afterCR {
			s.afterCR = false
			if chunk[start] == '\n' {
				start++
				continue
			}
		}
		if nextLF < start {
			nextLF = start + indexOrLen(chunk[start:], '\n')
		}
		limit := min(nextLF, start+maxLineBytes-len(s.pending))
		if noCRUntil < limit {
			noCRUntil = start + indexOrLen(chunk[start:min(limit+lookaheadBytes, len(chunk))], '\r')
		}
		end := min(limit, noCRUntil)
		text := chunk[start:end]
		if end == len(chunk) || len(s.pending) > 0 {
			s.pending = append(s.pending, text...)
			text = s.pending
		}
		if end == len(chunk) {
			break
		}
		s.afterCR = chunk[end] == '\r'
		continued := !s.afterCR && chunk[end] != '\n'
		if err := handleLine(s.emitLine(text, continued)); err != nil {
			return err
		}
		start = end
		if !continued {
			start++
		}
	}
	return nil
}

// flushLine calls handleLine for the last line if it has no terminator.
func (s *lineSplitter) flushLine(handleLine func(*line) *Error) *Error {
	if len(s.pending) == 0 {
		return nil
	}
	return handleLine(s.emitLine(s.pending, false))
}

// emitLine returns text as the next line, which is valid until the next call.
func (s *lineSplitter) emitLine(text []byte, continued bool) *line {
	l := &s.current
	l.text = text
	l.number = s.lineCount + 1
	l.offset = s.offset
	l.continued = continued
	l.bodyStart, l.bodyEnd = trimSpaceBounds(text)
	s.pending = s.pending[:0]
	if continued {
		s.offset += len(text)
	} else {
		s.lineCount++
		s.offset = 0
	}
	return l
}

// indexOrLen returns the index of the first c in text, or len(text) if there is none.
func indexOrLen(text []byte, c byte) int {
	if i := bytes.IndexByte(text, c); i >= 0 {
		return i
	}
	return len(text)
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

// trimSpaceBounds returns the range of text that excludes leading and trailing spaces and tabs.
func trimSpaceBounds(text []byte) (start, end int) {
	end = len(text)
	for start < end && isSpace(text[start]) {
		start++
	}
	for end > start && isSpace(text[end-1]) {
		end--
	}
	return start, end
}
