package boundary

import (
	"encoding/binary"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"conwaycubes/bitgrid/internal/geometry"
)

const testBand = 1

// newTestBoundary returns an empty boundary whose testBand has padding rows in its first cycles.
func newTestBoundary() *Boundary {
	domain := geometry.NewDomain(image.Rect(0, 0, 70, 60), geometry.Symmetry{}, 9)
	return &Boundary{
		Store:      new(MemoryStore),
		Run:        RunID{1},
		Format:     Format{Domain: domain, Sizes: Sizes{BandRows: 56, TileBricks: 12, TileSlabs: 10}, Column: 1},
		Compressed: true,
	}
}

// newTestRecords returns valid words for each record of testBand, at several densities.
func newTestRecords(f *Format) (contents [][]uint64) {
	random := rand.New(rand.NewPCG(2, 2))
	for i, record := range listRecords(f, testBand) {
		words := make([]uint64, f.WordCount(testBand, record))
		for j, word := range randomWords(random, len(words), []int{3, 64, 1, 8}[i%4]) {
			for ; word != 0; word &= word - 1 {
				words[j] ^= word & -word
				if f.checkUnusedBits(testBand, record, words) != nil {
					words[j] ^= word & -word
				}
			}
		}
		contents = append(contents, words)
	}
	return contents
}

// writeSegment stores the records in reverse order, and calls modify, if non-nil, before it writes the index.
func writeSegment(t testing.TB, b *Boundary, contents [][]uint64, modify func(*Writer)) {
	t.Helper()
	w, _ := b.Create(t.Context(), testBand)
	for i, record := range slices.Backward(listRecords(&b.Format, testBand)) {
		if err := w.Write(record, contents[i], new(Codec)); err != nil {
			t.Fatalf("Write(%v) = %v, expected nil", record, err)
		}
	}
	if modify != nil {
		modify(w)
	}
	if err := w.writeIndex(); err != nil {
		t.Fatalf("writeIndex() = %v, expected nil", err)
	}
}

func readSegment(t testing.TB, b *Boundary) (contents [][]uint64, err error) {
	r, err := b.Open(t.Context(), testBand)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var codec Codec
	for _, record := range listRecords(&b.Format, testBand) {
		words := make([]uint64, b.Format.WordCount(testBand, record))
		if err := r.Read(record, words, &codec); err != nil {
			return nil, err
		}
		contents = append(contents, words)
	}
	return contents, nil
}

func storedSegments(b *Boundary) map[int][]byte { return b.Store.(*MemoryStore).segments }

func TestSegmentRoundTrip(t *testing.T) {
	for _, compressed := range []bool{false, true} {
		b := newTestBoundary()
		b.Compressed = compressed
		expected := newTestRecords(&b.Format)
		writeSegment(t, b, expected, nil)
		if got, err := readSegment(t, b); err != nil || !slices.EqualFunc(got, expected, slices.Equal) {
			t.Errorf("Compressed = %v: readSegment() = %x, %v, expected %x", compressed, got, err, expected)
		}
	}
}

func TestReaderDetectsEveryBitFlip(t *testing.T) {
	b := newTestBoundary()
	writeSegment(t, b, newTestRecords(&b.Format), nil)
	data := storedSegments(b)[testBand]
	for i := range data {
		data[i] ^= 1 << (i % 8)
		if _, err := readSegment(t, b); !strings.Contains(fmt.Sprint(err), "corrupt segment") {
			t.Errorf("bit flipped in byte %d of %d: readSegment() = %v, expected a corrupt segment", i, len(data), err)
		}
		data[i] ^= 1 << (i % 8)
	}
}

// Every segment here has valid checksums.
func TestReaderRejectsSegmentOfAnotherShape(t *testing.T) {
	format := newTestBoundary().Format
	contents := newTestRecords(&format)
	firstRecord := listRecords(&format, testBand)[0]
	wordCount := len(contents[0])
	// replaceRecord overwrites firstRecord, which writeSegment stores last.
	replaceRecord := func(encoded ...byte) func(*Writer) {
		return func(w *Writer) {
			last := len(w.entries) - 1
			w.size -= int64(w.entries[last].Length)
			w.entries = w.entries[:last]
			_ = w.writeEncoded(firstRecord.key(), encoded)
		}
	}
	setWord := func(index int, word uint64) func(*Writer) {
		words := append(make([]uint64, index), word)
		return replaceRecord(new(Codec).encode(words, false)...)
	}
	overlongGaps := slices.Concat([]byte{encodingGaps}, slices.Repeat([]byte{gapEscape}, wordCount/3), []byte{0})
	cycle1 := format.RowCount(testBand, 0) // the index of the first word of cycle 1, which has 6 rows
	for _, c := range []struct {
		expected       string
		modifySegment  func(*Writer)
		modifyBoundary func(*Boundary)
	}{
		{"expected run 02", nil, func(b *Boundary) { b.Run[0]++ }},
		{"column 1 and band 1, expected column 0", nil, func(b *Boundary) { b.Format.Column-- }},
		{"records, expected", nil, func(b *Boundary) { b.Format.Sizes.TileSlabs = 4 }},
		{"size 3 bytes", nil, func(b *Boundary) { storedSegments(b)[testBand] = make([]byte, 3) }},
		{"records, expected", func(w *Writer) { w.entries = w.entries[1:] }, nil},
		{"index entries, expected at most", func(w *Writer) { w.entries = slices.Repeat(w.entries, 50) }, nil},
		{"duplicate index entry", func(w *Writer) { w.entries[0].Key = w.entries[1].Key }, nil},
		{"no record begins", func(w *Writer) { w.entries[0].Key.FirstCycle++ }, nil},
		{"no record begins", func(w *Writer) { w.entries[0].Key.IndexZ = 1 << 31 }, nil},
		{"record lengths add up", func(w *Writer) { w.entries[0].Length++ }, nil},
		{"bytes, expected at most", setWord(wordCount, 1), nil},
		{"outside the tile at cycle 0", setWord(0, 1<<63), nil},
		{"outside the tile at cycle 1, w = 0", setWord(cycle1, 1<<61), nil},
		{"outside the tile at cycle 1, w = 0", setWord(cycle1+6, 1<<63), nil},
		{"encoding 4", replaceRecord(4), nil},
		{"3 raw bytes", replaceRecord(encodingRaw, 1, 2, 3), nil},
		{"set bit in word", replaceRecord(overlongGaps...), nil},
		{"gap count of 1 bytes", replaceRecord(encodingHuffmanGaps, 1), nil},
		{"gap count 16777216", replaceRecord(encodingHuffmanGaps, 0, 0, 0, 1), nil},
		{"invalid Huffman table", replaceRecord(encodingHuffmanGaps, 1, 0, 0, 0), nil},
	} {
		b := newTestBoundary()
		writeSegment(t, b, contents, c.modifySegment)
		if c.modifyBoundary != nil {
			c.modifyBoundary(b)
		}
		if _, err := readSegment(t, b); !strings.Contains(fmt.Sprint(err), c.expected) {
			t.Errorf("readSegment() = %v, expected an error with %q", err, c.expected)
		}
		if got := b.Store.(*MemoryStore).OpenCount(); got != 0 {
			t.Errorf("after %q: OpenCount() = %d, expected 0", c.expected, got)
		}
	}
}

func TestWriterRejectsRecordsOfAnotherShape(t *testing.T) {
	b := newTestBoundary()
	record := listRecords(&b.Format, testBand)[0]
	words := make([]uint64, b.Format.WordCount(testBand, record))
	longer := record
	longer.LastCycle++
	w, _ := b.Create(t.Context(), testBand)
	for expected, err := range map[string]error{
		"band 1 has no record":         w.Write(longer, words, new(Codec)),
		"words for the record":         w.Write(record, words[1:], new(Codec)),
		"0 records written for band 1": w.Commit(),
	} {
		if !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("Writer returned %v, expected an error with %q", err, expected)
		}
	}
}

// FuzzSegment reads data as a record and as a segment. The index checksum would
// reject nearly every input, so it also reads data with that checksum corrected.
func FuzzSegment(f *testing.F) {
	b := newTestBoundary()
	contents := newTestRecords(&b.Format)
	writeSegment(f, b, contents, nil)
	f.Add(storedSegments(b)[testBand])
	for _, words := range contents {
		f.Add(slices.Clone(new(Codec).encode(words, true)))
	}
	var decoder, encoder Codec
	f.Fuzz(func(t *testing.T, data []byte) {
		words := make([]uint64, 1000)
		if err := decoder.decode(data, words); err == nil {
			got := make([]uint64, len(words))
			if err := decoder.decode(encoder.encode(words, true), got); err != nil || !slices.Equal(got, words) {
				t.Fatalf("decode(encode(%x)) = %x, %v, expected the same words", words, got, err)
			}
		}
		storedSegments(b)[testBand] = data
		if got, err := readSegment(t, b); err == nil && !slices.EqualFunc(got, contents, slices.Equal) {
			t.Fatalf("readSegment() = %x, expected an error or %x", got, contents)
		}
		if end := len(data) - checksumBytes; end >= trailerBytes {
			entryCount := uint64(binary.LittleEndian.Uint32(data[end-4:]))
			indexOffset := uint64(end) - min(uint64(end), trailerBytes+entryCount*entryBytes)
			checksum := Checksum(data[indexOffset:end])
			storedSegments(b)[testBand] = binary.LittleEndian.AppendUint32(slices.Clone(data[:end]), checksum)
			_, _ = readSegment(t, b) // must not panic
		}
	})
}
