package workdir

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"conwaycubes/bitgrid/internal/boundary"
)

const (
	checkpointName = "cubes.checkpoint"
	lockName       = "cubes.lock"
	mismatchName   = "cubes.mismatch"

	tempCheckpointPrefix = checkpointName + ".new"
	segmentSuffix        = ".boundary"
	stateSuffix          = ".state"
)

// A WriterID identifies one call of [Dir.AcquireLock], by writerIDBytes random bytes in hexadecimal. It is part of the
// name of every file written under that lock, so no two invocations write to the same file. Version 1 has the empty ID.
type WriterID string

const writerIDBytes = 8

func (w WriterID) isValid() bool { return isHex(string(w), writerIDBytes) }

// nameSuffix returns the part of a file name that identifies w.
func (w WriterID) nameSuffix() string {
	if w == "" {
		return ""
	}
	return "-" + string(w)
}

// parseNameSuffix is the inverse of nameSuffix.
func parseNameSuffix(suffix string) (writer WriterID, ok bool) {
	digits, hasSeparator := strings.CutPrefix(suffix, "-")
	writer = WriterID(digits)
	return writer, suffix == "" || hasSeparator && writer.isValid()
}

func generateRandomHex(byteCount int) string {
	random := make([]byte, byteCount)
	rand.Read(random)
	return hex.EncodeToString(random)
}

func tempCheckpointName(writer WriterID) string { return tempCheckpointPrefix + writer.nameSuffix() }

// isTempCheckpointName reports whether name is the result of tempCheckpointName for any writer.
func isTempCheckpointName(name string) bool {
	suffix, hasPrefix := strings.CutPrefix(name, tempCheckpointPrefix)
	_, ok := parseNameSuffix(suffix)
	return hasPrefix && ok
}

// A boundaryID identifies the files of the boundary to the left of column, and the states of the columns before it.
type boundaryID struct {
	run    boundary.RunID
	writer WriterID
	column int
}

func (id boundaryID) segmentName(band int) string {
	return fmt.Sprintf("%s%05d-%06d%s%s",
		formatRunPrefix(id.run), id.column, band, id.writer.nameSuffix(), segmentSuffix)
}

func (id boundaryID) stateName(name string) string {
	return fmt.Sprintf("%s%05d%s-%s%s", formatRunPrefix(id.run), id.column, id.writer.nameSuffix(), name, stateSuffix)
}

// formatRunPrefix returns the beginning of the names of the segments and the states of run.
func formatRunPrefix(run boundary.RunID) string { return fmt.Sprintf("cubes-%x-", run[:4]) }

// isDataName reports whether name may be that of a segment or a state of any run.
func isDataName(name string) bool {
	hasSuffix := strings.HasSuffix(name, segmentSuffix) || strings.HasSuffix(name, stateSuffix)
	return strings.HasPrefix(name, "cubes-") && hasSuffix
}

// IsReservedName reports whether a work directory may create, read or delete a file of that name.
// It ignores case, as some file systems do.
func IsReservedName(name string) bool {
	name = strings.ToLower(name)
	isFixedName := name == checkpointName || name == lockName || name == mismatchName
	return isFixedName || isTempCheckpointName(name) || isDataName(name)
}

// isStale reports whether name is a segment or a state of the run of c that c does not refer to.
func (c *Checkpoint) isStale(name string) bool {
	committed := c.boundaryID()
	if id, isSegment := parseSegmentName(name, committed.run); isSegment {
		return id != committed || !c.HasBoundary()
	}
	if !strings.HasPrefix(name, formatRunPrefix(committed.run)) || !strings.HasSuffix(name, stateSuffix) {
		return false
	}
	return !slices.ContainsFunc(c.States, func(record StateRecord) bool {
		return name == committed.stateName(record.Name)
	})
}

// parseSegmentName returns the boundary that the file name belongs to. ok is false if it is not a segment of run.
func parseSegmentName(name string, run boundary.RunID) (id boundaryID, ok bool) {
	var runPrefix []byte
	var band int
	var rest string
	_, err := fmt.Sscanf(name, "cubes-%x-%d-%d%s", &runPrefix, &id.column, &band, &rest)
	id.run = run
	id.writer, ok = parseNameSuffix(strings.TrimSuffix(rest, segmentSuffix))
	return id, err == nil && ok && name == id.segmentName(band)
}
