package pattern

import (
	"bytes"
	"cmp"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"conwaycubes/bitgrid/internal/memory"
)

// maxIgnoredLineCount limits the number of blank and comment lines, because an
// infinite stream of them would take seconds to reach MaxBytes.
const maxIgnoredLineCount = 1_000_000

// A formatParser converts the lines of one file format to a Pattern.
type formatParser interface {
	parseLine(*line) *Error
	isComment(body []byte) bool // body is not empty
	memoryBytes() int           // an upper bound on the memory for the cells parsed so far
	buildPattern(lastLineNumber int) (*Pattern, *Error)
}

// A parser detects the format of its input and passes each line to that format's parser.
//
// A line that starts with '#' is a row in a grid, but a comment or directive in the other formats.
// So every format parses the leading lines, and its first error is deferred until the format is known.
type parser struct {
	name             string
	lines            lineSplitter
	ignoredLineCount int
	hasText          bool         // a non-blank line has been parsed
	hasPositionLine  bool         // a leading line begins with "#P"
	format           formatParser // the parser of the detected format; nil until detection

	grid                     gridParser
	rle                      rleParser
	life                     lifeParser
	gridErr, rleErr, lifeErr *Error // the deferred error of each format

	reservation   memory.Reservation
	reservedBytes int
}

// parserPool contains zeroed parsers. A parser is larger than all other allocations for a small start together.
var parserPool = sync.Pool{New: func() any { return new(parser) }}

// newParser returns a parser that is valid until finishInput returns.
// If maxMemory is nonzero, it limits the memory budget.
func newParser(name string, maxMemory uint64) *parser {
	p := parserPool.Get().(*parser)
	p.name = name
	p.reservation.Limit = maxMemory
	p.reservation.OnHeap = true
	if hasExtension(name, ".rle") || isGzipName(name) && hasExtension(name[:len(name)-len(".gz")], ".rle") {
		p.format = &p.rle
	}
	return p
}

func hasExtension(name, extension string) bool {
	return strings.EqualFold(filepath.Ext(name), extension)
}

// Write parses the next chunk of UTF-8 text.
func (p *parser) Write(chunk []byte) (int, error) {
	if err := p.lines.splitChunk(chunk, p.handleLine); err != nil {
		return 0, err
	}
	return len(chunk), nil
}

func (p *parser) handleLine(l *line) *Error {
	if err := p.parseLine(l); err != nil {
		return err
	}
	return p.reserveMemory(l)
}

// reserveMemory reserves the memory for the cells parsed up to and including l.
// Reserving after the allocation is safe, because l has at most maxLineBytes.
func (p *parser) reserveMemory(l *line) *Error {
	const maxUntrackedBytes = 256 << 10
	requiredBytes := p.grid.memoryBytes()
	if p.format != nil {
		requiredBytes = p.format.memoryBytes()
	}
	if requiredBytes <= max(maxUntrackedBytes, p.reservedBytes) {
		return nil
	}
	p.reservedBytes = requiredBytes
	reserved, err := p.reservation.Reserve(uint64(requiredBytes))
	if err != nil {
		return newLineError(l.number, "%v", err)
	}
	if !reserved {
		budget, _ := p.reservation.Budget() // Reserve has just read the same limits without error
		const format = "the start is too large for the %s of memory that is available"
		return newLineError(l.number, format, humanize.IBytesN(budget, 3))
	}
	return nil
}

func (p *parser) parseLine(l *line) *Error {
	body := l.body()
	if !p.hasText && len(body) > 0 {
		p.hasText = true
		if err := checkMagicBytes(l); err != nil {
			return err
		}
		if body[0] == '!' {
			p.format = &p.grid // RLE cannot begin with its terminator, so this overrides the extension ".rle"
		}
	}
	if p.format == nil {
		var deferredErr *Error
		p.format, deferredErr = p.detectFormat(l)
		if deferredErr != nil {
			return deferredErr
		}
		if p.format == nil {
			p.parseLeadingLine(l)
			return nil
		}
	}
	if len(body) == 0 || p.format.isComment(body) {
		p.ignoredLineCount++
		if p.ignoredLineCount > maxIgnoredLineCount {
			return newLineError(l.number, "the file has more than %d blank or comment lines", maxIgnoredLineCount)
		}
	}
	return p.format.parseLine(l)
}

// detectFormat returns the format that l implies and that format's deferred
// error. It returns a nil format if l does not determine one.
func (p *parser) detectFormat(l *line) (formatParser, *Error) {
	body := l.body()
	if l.number > MaxSide {
		return &p.grid, p.gridErr
	}
	switch {
	case l.offset > 0:
		return nil, nil
	case l.continued && len(bytes.Trim(body, "#.")) == 0: // an overlong row is not a comment
		return &p.grid, p.gridErr
	case len(body) == 0:
		return nil, nil
	case isLifeHeader(body):
		return &p.life, p.lifeErr
	case isRLEHeader(body) || isHeaderlessRLE(body):
		return &p.rle, p.rleErr
	case body[0] != '#' && p.hasPositionLine:
		// Life 1.05 without a header. RLE may begin with "#P" too, so the rule in an "#r" line also applies.
		return &p.life, cmp.Or(p.lifeErr, p.rleErr)
	case body[0] != '#':
		return &p.grid, p.gridErr
	}
	return nil, nil
}

// parseLeadingLine passes l to each format that has no deferred error.
func (p *parser) parseLeadingLine(l *line) {
	p.hasPositionLine = p.hasPositionLine || l.offset == 0 && isPositionLine(l.body())
	if p.gridErr == nil {
		p.gridErr = p.grid.parseLine(l)
	}
	if p.rleErr == nil {
		p.rleErr = p.rle.parseLine(l)
	}
	if p.lifeErr == nil {
		p.lifeErr = p.life.parseLine(l)
	}
}

// finishInput returns the result and releases p. readErr, if non-nil, is the error that ended the input early.
func (p *parser) finishInput(readErr error) (*Pattern, error) {
	defer p.release()
	var pattern *Pattern
	parseErr, isParseErr := readErr.(*Error)
	switch {
	case readErr == nil:
		pattern, parseErr = p.buildPattern()
	case readErr == errTooLong:
		parseErr = newLineError(p.lines.lineCount+1, "%v", readErr)
	case !isParseErr:
		return nil, wrapIOError(p.name, readErr)
	}
	if parseErr != nil {
		parseErr.File = p.name
		return nil, parseErr
	}
	return pattern, nil
}

// release frees the reservation and returns p to parserPool.
func (p *parser) release() {
	p.reservation.Release()
	*p = parser{}
	parserPool.Put(p)
}

func (p *parser) buildPattern() (*Pattern, *Error) {
	if err := p.lines.flushLine(p.handleLine); err != nil {
		return nil, err
	}
	if p.lines.lineCount == 0 {
		return nil, newLineError(1, "the file is empty")
	}
	if p.format == nil { // every non-blank line begins with '#'
		if p.gridErr != nil {
			return nil, p.gridErr
		}
		p.format = &p.grid
	}
	return p.format.buildPattern(p.lines.lineCount)
}
