package workdir

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"conwaycubes/bitgrid/internal/boundary"
)

// formatVersion is the version that this package writes. It reads all earlier ones. Any
// change to the checkpoint's fields, the file names or package boundary's format increments it.
const formatVersion = 3

const headerPrefix = "conwaycubes work directory, version "

// maxCheckpointBytes limits the size of a checkpoint that is read. It exceeds that of the longest possible run.
const maxCheckpointBytes = 32 << 20

// A Checkpoint is the committed state of a run.
type Checkpoint struct {
	Identity
	Run string `json:"run"` // a boundary.RunID in hexadecimal

	// The columns before NextColumn are complete, and Counts[t] is their number of active cells at cycle t.
	NextColumn int     `json:"next_column"`
	Finished   bool    `json:"finished"`
	Counts     []int64 `json:"counts"`

	// The format of the boundary to the left of NextColumn.
	Transposed bool `json:"transposed"`
	BandRows   int  `json:"band_rows"`
	TileBricks int  `json:"tile_bricks"`
	TileSlabs  int  `json:"tile_slabs"`

	// These fields are zero in version 1. Writer is part of the names of that boundary's files.
	Writer WriterID    `json:"writer"`
	Audit  AuditRecord `json:"audit"`

	// States is empty before version 3. The names of its files also have Writer and NextColumn.
	States []StateRecord `json:"states,omitzero"`
}

// An AuditRecord is the result of the audits of all committed rounds.
type AuditRecord struct {
	// Columns has the audited columns as half-open ranges, which are sorted and not adjacent.
	Columns [][2]int `json:"columns,omitzero"`
	CheckTotals
}

// CheckTotals is the number of layers and cells that an audit has compared.
type CheckTotals struct {
	LayerCount      int   `json:"layers"`
	CellCount       int64 `json:"cells"`
	ActiveCellCount int64 `json:"active_cells"`
}

// AddColumns appends the range first ≤ column < end, which must follow all earlier ranges.
// It does not modify copies of a.
func (a *AuditRecord) AddColumns(first, end int) {
	ranges := a.Columns
	if last := len(ranges) - 1; last >= 0 && ranges[last][1] == first {
		first = ranges[last][0]
		ranges = ranges[:last]
	}
	a.Columns = append(slices.Clip(ranges), [2]int{first, end})
}

// HasBoundary reports whether the next strip has an input boundary.
func (c *Checkpoint) HasBoundary() bool { return c.NextColumn > 0 && !c.Finished }

// Sizes returns the sizes of the boundary to the left of NextColumn.
func (c *Checkpoint) Sizes() boundary.Sizes {
	return boundary.Sizes{BandRows: c.BandRows, TileBricks: c.TileBricks, TileSlabs: c.TileSlabs}
}

// RunID returns the ID in the trailers of the run's segments.
func (c *Checkpoint) RunID() (id boundary.RunID) {
	decoded, _ := hex.DecodeString(c.Run) // validate has checked the syntax
	copy(id[:], decoded)
	return id
}

// boundaryID returns the ID in the names of the files that c refers to.
func (c *Checkpoint) boundaryID() boundaryID { return boundaryID{c.RunID(), c.Writer, c.NextColumn} }

// isHex reports whether text is the hexadecimal encoding of byteCount bytes.
func isHex(text string, byteCount int) bool {
	decoded, err := hex.DecodeString(text)
	return err == nil && len(decoded) == byteCount
}

// validate checks the fields of a checkpoint that was read with the given format version.
func (c *Checkpoint) validate(version int) error {
	switch audit := &c.Audit; {
	case !isHex(c.Run, len(boundary.RunID{})):
		return fmt.Errorf("run is %.40q, expected %d bytes in hexadecimal", c.Run, len(boundary.RunID{}))
	case c.Writer != "" && !c.Writer.isValid():
		return fmt.Errorf("writer is %.40q, expected %d bytes in hexadecimal", c.Writer, writerIDBytes)
	case c.Cycles < 0 || len(c.Counts)-1 != c.Cycles:
		return fmt.Errorf("counts has %d elements, expected one more than cycles = %d", len(c.Counts), c.Cycles)
	case slices.Min(c.Counts) < 0:
		return fmt.Errorf("counts contains %d, expected at least 0", slices.Min(c.Counts))
	case c.NextColumn < 0:
		return fmt.Errorf("next_column is %d, expected at least 0", c.NextColumn)
	case audit.LayerCount < 0 || audit.CellCount < 0 || audit.ActiveCellCount < 0:
		return fmt.Errorf("audit has the totals %d, %d and %d, expected at least 0",
			audit.LayerCount, audit.CellCount, audit.ActiveCellCount)
	case version == 1 && (c.Writer != "" || audit.Columns != nil):
		return errors.New("writer or audit is set, expected neither in version 1")
	case version < 3 && c.States != nil:
		return fmt.Errorf("states is set, expected none in version %d", version)
	}
	for _, record := range c.States {
		if err := CheckStateName(record.Name); err != nil {
			return err
		}
	}
	previousEnd := -1
	for _, columns := range c.Audit.Columns {
		first, end := columns[0], columns[1]
		if first <= previousEnd || end <= first || end > c.NextColumn {
			return fmt.Errorf("audit has the columns %v, expected a nonempty range within [%d %d]",
				columns, previousEnd+1, c.NextColumn)
		}
		previousEnd = columns[1]
	}
	if c.HasBoundary() && !c.Sizes().IsValid() {
		return fmt.Errorf("band_rows is %d, tile_bricks is %d and tile_slabs is %d, expected the sizes of a boundary",
			c.BandRows, c.TileBricks, c.TileSlabs)
	}
	return nil
}

// marshal returns three lines: the header with the version, c as JSON, and the checksum of those two.
func (c *Checkpoint) marshal() []byte {
	body, _ := json.Marshal(c) // no field has a type that can fail
	text := fmt.Appendf(nil, "%s%d\n%s\n", headerPrefix, formatVersion, body)
	return append(text, formatChecksumLine(text)...)
}

func formatChecksumLine(text []byte) string {
	return fmt.Sprintf("crc32c %08x\n", boundary.Checksum(text))
}

// recoveryHint ends the message of every error about a corrupt or missing file.
const recoveryHint = "restore it from a copy, or start again in an empty directory"

func newCorruptionError(cause error) error {
	return fmt.Errorf("corrupt checkpoint: %w; %s", cause, recoveryHint)
}

// unmarshalCheckpoint parses and validates a checkpoint of any version up to formatVersion.
func unmarshalCheckpoint(text []byte) (*Checkpoint, error) {
	header, rest, _ := bytes.Cut(text, []byte("\n"))
	body, checksumLine, _ := bytes.Cut(rest, []byte("\n"))
	digits, hasPrefix := bytes.CutPrefix(header, []byte(headerPrefix))
	version, err := strconv.Atoi(string(digits))
	if !hasPrefix || err != nil || version < 1 {
		return nil, newCorruptionError(fmt.Errorf("line 1 is %.60q, expected %q and a number", header, headerPrefix))
	}
	if version > formatVersion {
		return nil, fmt.Errorf("the checkpoint has format version %d, and this program reads up to version %d; "+
			"use a newer cubes", version, formatVersion)
	}
	if expected := formatChecksumLine(text[:len(text)-len(checksumLine)]); string(checksumLine) != expected {
		return nil, newCorruptionError(fmt.Errorf("line 3 is %.20q, expected %q", checksumLine, expected))
	}
	var checkpoint Checkpoint
	if err := json.Unmarshal(body, &checkpoint); err != nil {
		return nil, newCorruptionError(err)
	}
	if err := checkpoint.validate(version); err != nil {
		return nil, newCorruptionError(err)
	}
	return &checkpoint, nil
}
