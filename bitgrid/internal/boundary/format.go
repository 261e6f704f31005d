package boundary

import (
	"fmt"
	"iter"

	"conwaycubes/bitgrid/internal/bitops"
	"conwaycubes/bitgrid/internal/geometry"
)

// These constants and geometry.HaloWidth define the stored format.
// Changing one requires a new work directory version.
const (
	// CyclesPerRecord is the maximum number of cycles in a record. No record crosses a multiple of it.
	CyclesPerRecord = 8
	// RowAlignment is the multiple that a record's row count is rounded up to.
	RowAlignment = 8
	// MaxTileBricks is the number of layers along z that fit one word of a record.
	MaxTileBricks = 64 / geometry.HaloWidth
)

// Sizes are the band and tile sizes that determine how a boundary is divided
// into segments and records. All strips of a run use the same values.
type Sizes struct{ BandRows, TileBricks, TileSlabs int }

// IsValid reports whether a boundary can have sizes s.
func (s Sizes) IsValid() bool {
	const maxBandRows, maxTileSlabs = 1 << 21, 1 << 20
	return 0 < s.BandRows && s.BandRows <= maxBandRows && s.BandRows%RowAlignment == 0 &&
		2 <= s.TileBricks && s.TileBricks <= MaxTileBricks && 2 <= s.TileSlabs && s.TileSlabs <= maxTileSlabs
}

// A Format determines the records of the boundary to the left of Column.
type Format struct {
	Domain geometry.Domain
	Sizes  Sizes
	Column int
}

// A Record identifies the halo cells of Block in the cycles FirstCycle..LastCycle.
//
// Its words are in the order [cycle][w][row], over the block's tile at each cycle. A word holds
// geometry.HaloWidth bits for each layer of the tile along z: the first layer in the two most significant
// bits, and the cell with the higher skewed x in the higher bit. Unused bits are zero, and so is cycle 0.
type Record struct {
	Block                 geometry.Block
	FirstCycle, LastCycle int
}

// String returns the record's block and cycles, for error messages.
func (r Record) String() string {
	return fmt.Sprintf("record of block (%d, %d), cycles %d..%d",
		r.Block.IndexW, r.Block.IndexZ, r.FirstCycle, r.LastCycle)
}

// A recordKey is the stored form of a Record.
type recordKey struct{ IndexW, IndexZ, FirstCycle uint32 }

func (r Record) key() recordKey {
	return recordKey{uint32(r.Block.IndexW), uint32(r.Block.IndexZ), uint32(r.FirstCycle)}
}

// Tiling returns the tiling whose blocks the records follow.
func (f *Format) Tiling() geometry.Tiling {
	tiling := geometry.Tiling{Symmetry: f.Domain.Symmetry, TileBricks: f.Sizes.TileBricks, TileSlabs: f.Sizes.TileSlabs}
	if f.Domain.Symmetry.Is3D {
		tiling.TileSlabs = f.Domain.Cycles + 2
	}
	return tiling
}

// FirstCycle returns the first cycle that the segment of band has records for.
func (f *Format) FirstCycle(band int) int {
	return f.Domain.FindFirstCycleOfBand(f.Sizes.BandRows, band, f.Column)
}

// RowCount returns the number of words for each slab of a record of band at cycle t.
func (f *Format) RowCount(band, t int) int {
	return geometry.RoundUp(max(f.Domain.CountRowsInBand(f.Sizes.BandRows, band, t), 1), RowAlignment)
}

// FindRecord returns the record of block in the segment of band that lies
// between the same multiples of CyclesPerRecord as cycle t, and whether it exists.
func (f *Format) FindRecord(band int, block geometry.Block, t int) (Record, bool) {
	tiling := f.Tiling()
	aligned := t - t%CyclesPerRecord
	first, last := tiling.CycleRange(block)
	record := Record{
		Block:      block,
		FirstCycle: max(first, aligned, f.FirstCycle(band)),
		LastCycle:  min(last, aligned+CyclesPerRecord-1, f.Domain.Cycles),
	}
	return record, record.FirstCycle <= record.LastCycle
}

// Records yields the result of FindRecord for every block that has one.
func (f *Format) Records(band, t int) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		tiling := f.Tiling()
		aligned := t - t%CyclesPerRecord
		grid := tiling.Grid(aligned, min(aligned+CyclesPerRecord-1, f.Domain.Cycles))
		for i := range grid.Size() {
			if record, exists := f.FindRecord(band, grid.Block(i), t); exists && !yield(record) {
				return
			}
		}
	}
}

// WordCount returns the number of words in a record of band.
func (f *Format) WordCount(band int, record Record) (count int) {
	tiling := f.Tiling()
	for t := record.FirstCycle; t <= record.LastCycle; t++ {
		count += tiling.Tile(record.Block, t).SlabCount() * f.RowCount(band, t)
	}
	return count
}

// BandCount returns the number of segments.
func (f *Format) BandCount() int {
	return f.Domain.CountBands(f.Sizes.BandRows)
}

// countRecords returns the number of records in the segment of band.
func (f *Format) countRecords(band int) (count int) {
	tiling := f.Tiling()
	firstCycle := f.FirstCycle(band)
	grid := tiling.Grid(0, f.Domain.Cycles)
	for i := range grid.Size() {
		first, last := tiling.CycleRange(grid.Block(i))
		first, last = max(first, firstCycle), min(last, f.Domain.Cycles)
		if first <= last {
			count += last/CyclesPerRecord - first/CyclesPerRecord + 1
		}
	}
	return count
}

// maxRecordCount returns an upper bound on countRecords, in constant time.
func (f *Format) maxRecordCount() float64 {
	tiling := f.Tiling()
	grid := tiling.Grid(0, f.Domain.Cycles)
	tileCount := tiling.MaxTileCount(f.FirstCycle(0), f.Domain.Cycles)
	// The first and the last record of each block may have fewer cycles.
	return tileCount/CyclesPerRecord + 2*float64(grid.CountW)*float64(grid.CountZ)
}

// maxRecordWords returns an upper bound on WordCount.
func (f *Format) maxRecordWords() float64 {
	cycleCount := min(CyclesPerRecord, f.Domain.Cycles+1)
	slabCount := min(f.Sizes.TileSlabs, f.Domain.Symmetry.SlabCount(f.Domain.Cycles))
	return float64(cycleCount) * float64(slabCount) * float64(f.Sizes.BandRows)
}

// MaxSegmentBytes returns an upper bound on the size of a segment, compressed or not.
func (f *Format) MaxSegmentBytes() float64 {
	tiling := f.Tiling()
	wordCount := tiling.MaxPencilCount(f.FirstCycle(0), f.Domain.Cycles) * float64(f.Sizes.BandRows)
	return 8*wordCount + f.maxRecordCount()*(encodingBytes+entryBytes) + trailerBytes + checksumBytes
}

// hasRecord reports whether record is one of the records of band.
func (f *Format) hasRecord(band int, record Record) bool {
	found, exists := f.findKey(band, record.key())
	return exists && found == record
}

// findKey returns the record of band that has key, and whether it exists.
func (f *Format) findKey(band int, key recordKey) (Record, bool) {
	block := geometry.Block{IndexW: int(key.IndexW), IndexZ: int(key.IndexZ)}
	tiling := f.Tiling()
	grid := tiling.Grid(0, f.Domain.Cycles)
	if _, inGrid := grid.Index(block); !inGrid {
		return Record{}, false
	}
	record, exists := f.FindRecord(band, block, int(key.FirstCycle))
	return record, exists && record.key() == key
}

// checkUnusedBits returns an error if words, which are those of record, have a set
// bit in cycle 0, in a padding row, or for a layer that is not in the tile.
func (f *Format) checkUnusedBits(band int, record Record, words []uint64) error {
	tiling := f.Tiling()
	for t := record.FirstCycle; t <= record.LastCycle; t++ {
		tile := tiling.Tile(record.Block, t)
		rowCount := f.RowCount(band, t)
		usedRowCount := f.Domain.CountRowsInBand(f.Sizes.BandRows, band, t)
		if t == 0 {
			usedRowCount = 0
		}
		for w := tile.W0; w < int(tile.WEnd); w++ {
			layerCount := f.Domain.Symmetry.ClipZ(int(tile.ZEnd), w) - tile.Z0
			unusedMask := ^uint64(0) >> (geometry.HaloWidth * layerCount)
			unused := bitops.Or(words[:usedRowCount])&unusedMask | bitops.Or(words[usedRowCount:rowCount])
			if unused != 0 {
				return fmt.Errorf("bits %#016x are set outside the tile at cycle %d, w = %d", unused, t, w)
			}
			words = words[rowCount:]
		}
	}
	return nil
}
