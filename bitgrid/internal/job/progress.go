package job

import (
	"sync/atomic"

	"conwaycubes/bitgrid/internal/engine"
)

// A progressTracker converts the words computed in one strip to the progress of the whole run.
type progressTracker struct {
	onProgress    func(Progress)
	initial       Progress
	finalFraction float64

	totalWords     float64
	wordsPerReport int64
	computedWords  atomic.Int64
}

// newProgressTracker returns a tracker that goes from initial to finalFraction while spec is swept.
func newProgressTracker(spec *engine.StripSpec, onProgress func(Progress), initial Progress, finalFraction float64) *progressTracker {
	const reportsPerRun = 4096
	p := &progressTracker{onProgress: onProgress, initial: initial, finalFraction: finalFraction, totalWords: spec.TotalWords()}
	p.wordsPerReport = int64(min(p.totalWords, p.totalWords/(finalFraction-initial.Fraction)/reportsPerRun)) + 1
	return p
}

// addWords is an engine.SweepRequest.OnProgress.
func (p *progressTracker) addWords(wordCount int64) {
	computed := p.computedWords.Add(wordCount)
	progress := p.initial
	switch {
	case float64(computed) >= p.totalWords:
		progress.Fraction = p.finalFraction
	case computed/p.wordsPerReport != (computed-wordCount)/p.wordsPerReport:
		progress.Fraction += (p.finalFraction - progress.Fraction) * float64(computed) / p.totalWords
	default:
		return
	}
	p.onProgress(progress)
}
