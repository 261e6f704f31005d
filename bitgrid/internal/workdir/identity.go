package workdir

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"conwaycubes/bitgrid/pattern"
)

// An Identity is the inputs that determine a run's counts.
type Identity struct {
	Start  string `json:"start"` // the size, population and SHA-256 of the active cells
	Dims   int    `json:"dims"`
	Cycles int    `json:"cycles"`
}

// NewIdentity returns the identity of a run. It does not depend on
// the file format of start, or on the offset of its active cells.
func NewIdentity(start *pattern.Pattern, dims, cycles int) Identity {
	bounds := start.Bounds()
	hash := sha256.New()
	var row []byte
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		row = row[:0]
		for x := bounds.Min.X; x < bounds.Max.X; x += 64 {
			row = binary.LittleEndian.AppendUint64(row, start.Word(x, y))
		}
		hash.Write(row)
	}
	description := fmt.Sprintf("%dx%d, %d active, sha256 %x",
		bounds.Dx(), bounds.Dy(), start.Population(), hash.Sum(nil))
	return Identity{Start: description, Dims: dims, Cycles: cycles}
}

// CheckEqual returns nil if other equals id, and otherwise an error that describes the first field that differs.
func (id Identity) CheckEqual(other Identity) error {
	const prefixLength = 48 // includes enough digits of the hash to distinguish two starts
	switch {
	case other.Start != id.Start:
		return fmt.Errorf("another start (%.*q, not %.*q)", prefixLength, other.Start, prefixLength, id.Start)
	case other.Dims != id.Dims:
		return fmt.Errorf("%d dimensions, not %d", other.Dims, id.Dims)
	case other.Cycles != id.Cycles:
		return fmt.Errorf("n=%d, not n=%d", other.Cycles, id.Cycles)
	}
	return nil
}
