package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"conwaycubes/bitgrid"
)

const (
	barDelay    = time.Second // shorter commands show no bar
	barInterval = 100 * time.Millisecond
	barWidth    = 20
	logInterval = time.Minute
)

// A progressBar shows a command's progress on standard error. On a terminal it redraws
// one line every barInterval. Otherwise it logs a line every logInterval, or is disabled.
type progressBar struct {
	out        io.Writer // nil if the bar is disabled
	isTerminal bool
	fileCount  int

	mutex                    sync.Mutex
	startTime, fileStartTime time.Time
	nextDrawTime             time.Time
	doneFileCount            int
	drawnWidth               int // the length of the line on the terminal
}

// startProgressBar returns a bar for fileCount files, and sets f.options.Progress to update it.
// If standard error is not a terminal, the bar is enabled only if logWithoutTerminal is true.
func (f *runFlags) startProgressBar(fileCount int, logWithoutTerminal bool) *progressBar {
	p := newProgressBar(term.IsTerminal(int(os.Stderr.Fd())), fileCount, time.Now())
	if !f.quiet && (p.isTerminal || logWithoutTerminal) {
		p.out, f.options.Progress = os.Stderr, p.showProgress
	}
	return p
}

func newProgressBar(isTerminal bool, fileCount int, startTime time.Time) *progressBar {
	p := &progressBar{
		isTerminal:    isTerminal,
		fileCount:     fileCount,
		startTime:     startTime,
		fileStartTime: startTime,
		nextDrawTime:  startTime.Add(logInterval),
	}
	if isTerminal {
		p.nextDrawTime = startTime.Add(barDelay)
	}
	return p
}

// showProgress shows the progress of the current file's run.
func (p *progressBar) showProgress(progress bitgrid.Progress) {
	p.showIfDue(func() string {
		elapsed := time.Since(p.fileStartTime)
		doneFraction := progress.Fraction - progress.Resumed
		rate := humanize.SIWithDigits(doneFraction*progress.CellUpdates/elapsed.Seconds(), 1, "")
		remainingTime := estimateRemainingTime(elapsed, doneFraction, 1-progress.Fraction)
		return fmt.Sprintf("%s %s cell updates/s, %v left%s",
			p.formatBar(progress.Fraction), rate, remainingTime, p.formatFileIndex())
	})
}

// showCycle shows the current cycle and memory of a run whose total work is unknown.
func (p *progressBar) showCycle(cycle, cycleCount int, memoryBytes uint64) {
	p.showIfDue(func() string {
		return fmt.Sprintf("cycle %d of %d, %s of memory%s",
			min(cycle, cycleCount), cycleCount, bitgrid.FormatBytes(memoryBytes), p.formatFileIndex())
	})
}

// advanceFile counts the current file as done and shows the file count, since small runs report no progress.
func (p *progressBar) advanceFile() {
	p.mutex.Lock()
	p.doneFileCount++
	p.fileStartTime = time.Now()
	hasMoreFiles := p.doneFileCount < p.fileCount
	p.mutex.Unlock()
	if hasMoreFiles {
		p.showIfDue(func() string {
			fraction := float64(p.doneFileCount) / float64(p.fileCount)
			remainingTime := estimateRemainingTime(time.Since(p.startTime), fraction, 1-fraction)
			return fmt.Sprintf("%s %d of %d files, %v left",
				p.formatBar(fraction), p.doneFileCount, p.fileCount, remainingTime)
		})
	}
}

func estimateRemainingTime(elapsed time.Duration, doneFraction, remainingFraction float64) time.Duration {
	const maxDuration = 1 << 62
	return time.Duration(min(float64(elapsed)*remainingFraction/doneFraction, maxDuration)).Round(time.Second)
}

func (p *progressBar) formatBar(fraction float64) string {
	if !p.isTerminal {
		return fmt.Sprintf("%.1f%% done,", 100*fraction)
	}
	return fmt.Sprintf("%3d%% [%-*s]", int(100*fraction), barWidth, strings.Repeat("=", int(barWidth*fraction)))
}

func (p *progressBar) formatFileIndex() string {
	if p.fileCount == 1 {
		return ""
	}
	return fmt.Sprintf(", file %d of %d", p.doneFileCount+1, p.fileCount)
}

// showIfDue draws or logs the result of formatLine, unless it is before p.nextDrawTime. It ignores write errors.
func (p *progressBar) showIfDue(formatLine func() string) {
	if p.out == nil {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch now := time.Now(); {
	case now.Before(p.nextDrawTime):
	case p.isTerminal:
		p.drawLine(formatLine())
		p.nextDrawTime = now.Add(barInterval)
	default:
		fmt.Fprintln(p.out, "cubes:", formatLine())
		p.nextDrawTime = now.Add(logInterval)
	}
}

// drawLine overwrites the previous line with line, padded with spaces, because not every console supports escape codes.
func (p *progressBar) drawLine(line string) {
	if p.drawnWidth > 0 || line != "" {
		fmt.Fprintf(p.out, "%-*s\r", p.drawnWidth, line)
	}
	p.drawnWidth = len(line)
}

// clear erases the bar before other output. The next update redraws it.
func (p *progressBar) clear() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.drawLine("")
}

// A barClearingWriter erases bar before each write to out, which may be the same terminal.
type barClearingWriter struct {
	out io.Writer
	bar *progressBar
}

func (w barClearingWriter) Write(text []byte) (int, error) {
	w.bar.mutex.Lock()
	defer w.bar.mutex.Unlock()
	w.bar.drawLine("")
	return w.out.Write(text)
}
