package boundary

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"conwaycubes/bitgrid/internal/geometry"
)

func listRecords(f *Format, band int) (records []Record) {
	for t := 0; t <= f.Domain.Cycles; t += CyclesPerRecord {
		records = slices.AppendSeq(records, f.Records(band, t))
	}
	return records
}

func TestRecordsCoverEveryLayerOnceWithinBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		symmetry := geometry.Symmetry{Is3D: random.IntN(2) == 0}
		f := &Format{
			Domain: geometry.NewDomain(image.Rect(0, 0, 63+random.IntN(60), 100), symmetry, random.IntN(70)),
			Sizes: Sizes{
				BandRows:   RowAlignment * (1 + random.IntN(8)),
				TileBricks: 2 + random.IntN(MaxTileBricks-1),
				TileSlabs:  2 + random.IntN(150),
			},
		}
		f.Column = 1 + random.IntN(f.Domain.FullStrip().End-1)
		band := random.IntN(f.BandCount())
		tiling := f.Tiling()
		records := listRecords(f, band)
		layerCounts := make([]int64, f.Domain.Cycles+1)
		if got := f.countRecords(band); got != len(records) || float64(got) > f.maxRecordCount() {
			t.Fatalf("%+v: countRecords(%d) = %d, expected %d and at most %v",
				f, band, got, len(records), f.maxRecordCount())
		}
		segmentBytes := trailerBytes + checksumBytes
		for _, record := range records {
			wordCount := f.WordCount(band, record)
			segmentBytes += entryBytes + encodingBytes + 8*wordCount
			if float64(wordCount) > f.maxRecordWords() {
				t.Fatalf("%+v: WordCount(%d, %v) = %d, expected at most %v",
					f, band, record, wordCount, f.maxRecordWords())
			}
			for cycle := record.FirstCycle; cycle <= record.LastCycle; cycle++ {
				tile := tiling.Tile(record.Block, cycle)
				for w := tile.W0; w < int(tile.WEnd); w++ {
					layerCounts[cycle] += int64(symmetry.ClipZ(int(tile.ZEnd), w) - tile.Z0)
				}
			}
		}
		if float64(segmentBytes) > f.MaxSegmentBytes() {
			t.Fatalf("%+v: MaxSegmentBytes() = %v, expected at least %d", f, f.MaxSegmentBytes(), segmentBytes)
		}
		for cycle := f.FirstCycle(band); cycle <= f.Domain.Cycles; cycle++ {
			if expected := symmetry.LayerCount(cycle); layerCounts[cycle] != expected {
				t.Fatalf("%+v: Records(%d, %d) has %d layers, expected %d",
					f, band, cycle, layerCounts[cycle], expected)
			}
		}
	}
}
