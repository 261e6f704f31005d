package verify

import (
	"context"
	"fmt"
	"slices"

	"conwaycubes/bitgrid"
)

// extinctionSampleCount is the maximum number of additional samples in the cycle at which all cells die.
const extinctionSampleCount = 64

// checkExtinction checks the cycle at which all cells die, if round has completed it. The samples
// of all later cycles are empty, and agree with the rule even if a fault has killed the cells.
//
// That cycle is unknown when the samples are selected, so a second run up to it is audited,
// with additional samples in its last cycle. Its counts must equal those of the first run.
func (o *auditObserver) checkExtinction(ctx context.Context, round bitgrid.Round) error {
	extinctionCycle := slices.Index(round.Counts, 0)
	if extinctionCycle < 0 || o.isExtinctionCheck {
		return nil
	}
	for cycle := extinctionCycle + 1; cycle < len(round.Counts); cycle++ {
		if active := round.Counts[cycle]; active != 0 {
			return o.newMismatch(cycle, "the engine counts %d, but 0 in the previous cycle", active)
		}
	}
	if extinctionCycle < round.EarlierCycleCount || extinctionCycle == 0 {
		return nil // an earlier round has checked it, or the start is empty
	}
	audit := o.audit
	audit.Cycles, audit.Options = extinctionCycle, selectEngineOptions(audit.Options)
	observer := newAuditObserver(audit)
	observer.isExtinctionCheck = true
	report, err := observer.runSeries(ctx, func(cycle int, active int64) error {
		if active != round.Counts[cycle] {
			return o.newMismatch(cycle, "the engine counts %d, but %d in a run of %d cycles", round.Counts[cycle], active, extinctionCycle)
		}
		return nil
	})
	if _, isMemoryError := err.(*bitgrid.MemoryError); isMemoryError {
		return fmt.Errorf("cannot audit cycle %d, at which all cells died: %w", extinctionCycle, err)
	}
	o.totals.LayerCount = max(o.totals.LayerCount, report.Layers)
	o.totals.CellCount += report.Cells
	o.totals.ActiveCellCount += report.ActiveCells
	return err
}
