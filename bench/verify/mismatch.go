package verify

import (
	"fmt"

	"conwaycubes/bitgrid"
)

// A Mismatch is the first difference that a check has found. It wraps [bitgrid.ErrMismatch].
type Mismatch struct {
	Cycle  int
	Kernel string
	Detail string // the cell's coordinates, or the two counts
	Check  string // a description such as "the double check", or "" for [Run]
}

func (m *Mismatch) Error() string {
	text := fmt.Sprintf("mismatch at cycle %d on kernel %s: %s", m.Cycle, m.Kernel, m.Detail)
	if m.Check == "" {
		return text
	}
	return m.Check + " found a " + text
}

// Unwrap returns [bitgrid.ErrMismatch].
func (m *Mismatch) Unwrap() error { return bitgrid.ErrMismatch }

func newMismatch(cycle int, format string, args ...any) *Mismatch {
	return &Mismatch{Cycle: cycle, Detail: fmt.Sprintf(format, args...)}
}

func formatCell(c bitgrid.Cell) string {
	return fmt.Sprintf("x=%d, y=%d, z=%d, w=%d", c.X, c.Y, c.Z, c.W)
}

func newCellMismatch(cycle int, kernelName, cellText string, isActiveInEngine bool) *Mismatch {
	detail := cellText + " is active in the reference but not in the engine"
	if isActiveInEngine {
		detail = cellText + " is active in the engine but not in the reference"
	}
	return &Mismatch{Cycle: cycle, Kernel: kernelName, Detail: detail}
}

func newCountMismatch(cycle int, kernelName string, got, expected any) *Mismatch {
	detail := fmt.Sprintf("the engine counts %v and the reference %v", got, expected)
	return &Mismatch{Cycle: cycle, Kernel: kernelName, Detail: detail}
}
