package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
)

// A countFormatter formats the results of count and series.
type countFormatter struct {
	dims                            int
	asJSON, isSeries, multipleFiles bool
	headerDone                      bool // the CSV header has been returned
}

// A countRecord is one line of count --json or series --json.
type countRecord struct {
	File   string      `json:"file"`
	Dims   int         `json:"dims"`
	Cycle  int         `json:"cycle"`
	Active json.Number `json:"active"`

	// ActiveText repeats Active in more than 4 dimensions, because many JSON parsers round numbers above 2⁵³.
	ActiveText string `json:"active_text,omitempty"`
}

// formatCount returns the output for active, the decimal count of path at cycle.
func (f *countFormatter) formatCount(path string, cycle int, active string) string {
	switch {
	case f.asJSON:
		record := countRecord{File: path, Dims: f.dims, Cycle: cycle, Active: json.Number(active)}
		if f.dims > 4 {
			record.ActiveText = active
		}
		return formatJSONLine(record)
	case f.isSeries:
		return f.formatCSVRow(path, cycle, active)
	case f.multipleFiles:
		return active + "\t" + pathfmt.Quote(path) + "\n"
	}
	return active + "\n"
}

// formatCSVRow prepends the header to the first row, so that a refused run prints nothing.
func (f *countFormatter) formatCSVRow(path string, cycle int, active string) string {
	header := "cycle,active\n"
	row := fmt.Sprintf("%d,%s\n", cycle, active)
	if f.multipleFiles {
		header = "file," + header
		row = formatCSVPath(path) + "," + row
	}
	if f.headerDone {
		return row
	}
	f.headerDone = true
	return header + row
}

// formatCSVPath returns path as a CSV field that a spreadsheet does not evaluate as a formula.
func formatCSVPath(path string) string {
	// A path that starts like a formula is relative, so the prefix "./" names the same file.
	if path != pattern.Stdin && strings.IndexAny(strings.TrimSpace(path), "=+-@") == 0 {
		path = "./" + path
	}
	field := pathfmt.Quote(path)
	if strings.ContainsAny(field, `",;`) {
		return `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
	}
	return field
}
