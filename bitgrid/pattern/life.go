package pattern

import (
	"bytes"
	"math"
	"strconv"
)

// A lifeParser parses Life 1.05, which has blocks of '.' and '*' positioned by
// "#P x y" lines, and Life 1.06, which has one line "x y" per cell. Like Golly,
// it accepts both kinds of line under either header.
type lifeParser struct {
	cells       pointSet
	blockOrigin point64 // the position in the last "#P x y" line
	rowIndex    int64   // the y of the next row, relative to blockOrigin
	inComment   bool    // the next fragment of a long line continues a comment
}

const positionPrefix = "#P"

func isLifeHeader(body []byte) bool {
	const header = "#life 1.0"
	return len(body) > len(header) && bytes.EqualFold(body[:len(header)], []byte(header))
}

func isPositionLine(body []byte) bool { return bytes.HasPrefix(body, []byte(positionPrefix)) }

func (*lifeParser) isComment(body []byte) bool { return body[0] == '#' && !isPositionLine(body) }

func (p *lifeParser) memoryBytes() int { return p.cells.memoryBytes() }

func (p *lifeParser) buildPattern(int) (*Pattern, *Error) { return p.cells.buildPattern(), nil }

func (p *lifeParser) parseLine(l *line) (err *Error) {
	indent := l.indent()
	body := l.body()
	switch {
	case p.inComment || len(body) > 0 && p.isComment(body):
		if text, found := bytes.CutPrefix(body, []byte("#R")); found && !p.inComment {
			_, err = parseRuleLine(l, string(text))
		}
		p.inComment = l.continued
	case l.continued:
		err = l.newLengthError()
	case len(body) == 0, string(body) == positionPrefix:
		// As in Golly, "#P" without coordinates keeps the current position.
	case body[0] == '#':
		p.rowIndex = 0
		p.blockOrigin, err = parseCoordinates(l, body[len(positionPrefix):])
	case body[0] == '.' || body[0] == '*':
		err = p.parseRow(l, len(indent), body)
	default:
		var cell point64
		cell, err = parseCoordinates(l, body)
		if err == nil {
			err = p.addCell(l, cell)
		}
	}
	return err
}

// parseRow parses the next row of the current block. row begins at l.text[rowOffset].
func (p *lifeParser) parseRow(l *line, rowOffset int, row []byte) *Error {
	for i, c := range row {
		switch {
		case c == '.':
		case c != '*':
			return l.newColumnError(rowOffset+i, "unexpected %s; expected '.' or '*'", l.describeCharacter(rowOffset+i))
		case p.blockOrigin.x > math.MaxInt64-int64(i) || p.blockOrigin.y > math.MaxInt64-p.rowIndex:
			const format = "a coordinate of this cell exceeds the maximum, %d"
			return l.newColumnError(rowOffset+i, format, int64(math.MaxInt64))
		default:
			cell := point64{p.blockOrigin.x + int64(i), p.blockOrigin.y + p.rowIndex}
			if err := p.addCell(l, cell); err != nil {
				return err
			}
		}
	}
	p.rowIndex++
	return nil
}

func (p *lifeParser) addCell(l *line, cell point64) *Error {
	if err := p.cells.addPoint(cell); err != nil {
		return newLineError(l.number, "%v", err)
	}
	return nil
}

// parseCoordinates parses text, a part of l, as "x y".
func parseCoordinates(l *line, text []byte) (point64, *Error) {
	fields := bytes.Fields(text)
	if len(fields) != 2 {
		const format = `%.60q is not a pair of coordinates, such as "-1 2"`
		return point64{}, newLineError(l.number, format, bytes.TrimSpace(text))
	}
	var values [2]int64
	for i, field := range fields {
		var err error
		values[i], err = strconv.ParseInt(string(field), 10, 64)
		if err != nil {
			return point64{}, newLineError(l.number, "the coordinate %.40q is not a signed 64-bit integer", field)
		}
	}
	return point64{values[0], values[1]}, nil
}
