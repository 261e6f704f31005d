package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"conwaycubes/bitgrid"
)

// newTestBar returns a bar that started elapsed ago, and the buffer that it writes to.
func newTestBar(elapsed time.Duration, isTerminal bool, fileCount int) (*progressBar, *strings.Builder) {
	bar := newProgressBar(isTerminal, fileCount, time.Now().Add(-elapsed))
	out := new(strings.Builder)
	bar.out = out
	return bar, out
}

func TestProgressRateExcludesResumedWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bar, out := newTestBar(time.Hour, false, 1)
		for range 2 { // the second call is within logInterval of the first
			bar.showProgress(bitgrid.Progress{Fraction: 0.75, Resumed: 0.5, CellUpdates: 4 * 3600 * 2.55e9})
		}
		if expected := "cubes: 75.0% done, 2.5 G cell updates/s, 1h0m0s left\n"; out.String() != expected {
			t.Errorf("showProgress logged %q, expected %q", out, expected)
		}
	})
}

func TestBarIsClearedWithSpaces(t *testing.T) {
	bar, out := newTestBar(time.Minute, true, 4)
	bar.advanceFile()
	barClearingWriter{out, bar}.Write([]byte("848\n"))
	line, rest, _ := strings.Cut(out.String(), "\r")
	if !strings.Contains(line, "1 of 4 files") {
		t.Errorf("advanceFile drew %q, expected it to contain %q", line, "1 of 4 files")
	}
	if expected := strings.Repeat(" ", len(line)) + "\r848\n"; rest != expected {
		t.Errorf("barClearingWriter wrote %q, expected %q", rest, expected)
	}
}
