package workdir

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"

	"conwaycubes/bitgrid/internal/boundary"
)

const (
	checkpointName = "cubes.checkpoint"
	lockName       = "cubes.lock"

	tempCheckpointPrefix = checkpointName + ".new"
	segmentSuffix        = ".boundary"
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

// A boundaryID identifies the files of the boundary to the left of column.
type boundaryID struct {
	run    boundary.RunID
	writer WriterID
	column int
}

func (id boundaryID) segmentName(band int) string {
	return fmt.Sprintf("cubes-%x-%05d-%06d%s%s", id.run[:4], id.column, band, id.writer.nameSuffix(), segmentSuffix)
}

// isSegmentName reports whether name may be that of a segment of any run.
func isSegmentName(name string) bool {
	return strings.HasPrefix(name, "cubes-") && strings.HasSuffix(name, segmentSuffix)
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
