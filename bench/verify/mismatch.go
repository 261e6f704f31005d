package verify

import (
	"fmt"

	"conwaycubes/bitgrid"
)

// A Mismatch is the first difference found between the engine and the reference.
type Mismatch struct {
	Cycle  int
	Kernel string
	Detail string // the cell's coordinates, or the two counts
}

func (m *Mismatch) Error() string {
	return fmt.Sprintf("mismatch at cycle %d on kernel %s: %s", m.Cycle, m.Kernel, m.Detail)
}

func formatCell(c bitgrid.Cell) string {
	return fmt.Sprintf("x=%d, y=%d, z=%d, w=%d", c.X, c.Y, c.Z, c.W)
}

func newCellMismatch(cycle int, kernelName, cellText string, isActiveInEngine bool) *Mismatch {
	if isActiveInEngine {
		return &Mismatch{cycle, kernelName, cellText + " is active in the engine but not in the reference"}
	}
	return &Mismatch{cycle, kernelName, cellText + " is active in the reference but not in the engine"}
}

func newCountMismatch(cycle int, kernelName string, got, expected any) *Mismatch {
	return &Mismatch{cycle, kernelName, fmt.Sprintf("the engine counts %v and the reference %v", got, expected)}
}
