package main

import (
	"bufio"
	"io"
	"sync"
	"time"
)

const (
	// flushDelay is the maximum time that a result stays buffered. Results printed within it share one write.
	flushDelay        = 20 * time.Millisecond
	resultBufferBytes = 32 << 10
)

// A resultWriter buffers a command's results, reports the input files that
// fail, and keeps both from mixing with the progress bar.
type resultWriter struct {
	bar       *progressBar
	hasFailed bool // reportFailure has been called

	mutex      sync.Mutex // guards buffer and flushTimer against the timer's goroutine
	buffer     *bufio.Writer
	flushTimer *time.Timer // nil if no flush is scheduled
}

func newResultWriter(out io.Writer, bar *progressBar) *resultWriter {
	return &resultWriter{bar: bar, buffer: bufio.NewWriterSize(barClearingWriter{out, bar}, resultBufferBytes)}
}

// printLines buffers lines, which must end with a newline, and schedules a flush.
// After a write has failed, every call returns that write's error.
func (w *resultWriter) printLines(lines string) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.flushTimer == nil {
		w.flushTimer = time.AfterFunc(flushDelay, func() { _ = w.flush() }) // w.buffer retains the error
	}
	// Flushing before the buffer fills keeps the bar from being drawn in the middle of a line.
	if _, err := w.buffer.WriteString(lines); err != nil || w.buffer.Buffered() <= resultBufferBytes/2 {
		return err
	}
	return w.buffer.Flush()
}

// reportFailure flushes the results and prints cause, the error of one input file.
// It returns the error of the flush.
func (w *resultWriter) reportFailure(cause error) error {
	err := w.flush()
	w.bar.clear()
	printError(cause)
	w.hasFailed = true
	return err
}

func (w *resultWriter) flush() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.flushTimer != nil {
		w.flushTimer.Stop()
	}
	w.flushTimer = nil
	return w.buffer.Flush()
}

// close flushes the results and clears the bar. It returns the error of the
// flush, or else errReported if an input file has failed.
func (w *resultWriter) close() error {
	defer w.bar.clear()
	if err := w.flush(); err != nil || !w.hasFailed {
		return err
	}
	return errReported
}
