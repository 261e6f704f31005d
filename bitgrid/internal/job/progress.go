package job

import (
	"sync/atomic"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
)

// A progressTracker converts the words computed in the first strip of a round to the progress of the whole run.
type progressTracker struct {
	report                         func(fraction float64)
	initialFraction, finalFraction float64

	totalWords     float64
	wordsPerReport int64
	computedWords  atomic.Int64
}

// newProgressTracker returns a tracker of round that calls onProgress, which is a Callbacks.OnProgress.
func newProgressTracker(sweep *SweepInfo, round engine.Round, onProgress func(_, _, _ float64)) *progressTracker {
	const reportsPerRun = 4096
	work := costmodel.NewCumulativeWork(&sweep.Domain)
	columns := round.Columns()
	cellUpdates := sweep.Domain.CellUpdates()
	p := &progressTracker{
		report:          func(fraction float64) { onProgress(fraction, work[sweep.FirstColumn], cellUpdates) },
		initialFraction: work[columns.First],
		finalFraction:   work[columns.End],
		totalWords:      round[0].TotalWords(),
	}
	p.wordsPerReport = int64(min(p.totalWords, p.totalWords/work.Fraction(columns)/reportsPerRun)) + 1
	return p
}

// addWords is an engine.SweepRequest.OnProgress.
func (p *progressTracker) addWords(wordCount int64) {
	computed := p.computedWords.Add(wordCount)
	switch {
	case float64(computed) >= p.totalWords:
		p.report(p.finalFraction)
	case computed/p.wordsPerReport != (computed-wordCount)/p.wordsPerReport:
		p.report(p.initialFraction + (p.finalFraction-p.initialFraction)*float64(computed)/p.totalWords)
	}
}
