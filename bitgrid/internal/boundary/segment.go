package boundary

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"
)

// A segment is its encoded records, an indexEntry for each, a trailer, and a checksum of
// the entries and the trailer. The records are contiguous, in the order of their entries.
type (
	indexEntry struct {
		Key              recordKey
		Length, Checksum uint32
	}
	trailer struct {
		Run                      RunID
		Column, Band, EntryCount uint32
	}
)

// The stored sizes of an indexEntry, a trailer and a checksum.
const (
	entryBytes    = 20
	trailerBytes  = 28
	checksumBytes = 4
)

// IndexBytes returns an upper bound on the memory of a Reader or a Writer of f.
func (f *Format) IndexBytes() float64 {
	const bytesPerRecord = 128
	return bytesPerRecord * f.maxRecordCount()
}

// Checksum returns the CRC-32C of data.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// checkArguments returns an error unless record exists in band and has wordCount words.
func (f *Format) checkArguments(band int, record Record, wordCount int) error {
	if !f.hasRecord(band, record) {
		return fmt.Errorf("boundary: band %d has no %v", band, record)
	}
	if expected := f.WordCount(band, record); wordCount != expected {
		return fmt.Errorf("boundary: %d words for the %v, expected %d", wordCount, record, expected)
	}
	return nil
}

// A Writer writes one segment. Write may be called concurrently.
type Writer struct {
	boundary *Boundary
	band     int
	segment  SegmentWriter

	mutex   sync.Mutex
	entries []indexEntry
	size    int64
}

// Create begins the segment of band. Exactly one of Commit and Abort must be called on the result.
func (b *Boundary) Create(ctx context.Context, band int) (*Writer, error) {
	segment, err := b.Store.Create(ctx, band)
	if err != nil {
		return nil, err
	}
	return &Writer{boundary: b, band: band, segment: segment}, nil
}

// Write adds record, with Format.WordCount words. Every record must be written once,
// even if all its words are zero, so that a lost record cannot be mistaken for an empty one.
func (w *Writer) Write(record Record, words []uint64, codec *Codec) error {
	if err := w.boundary.Format.checkArguments(w.band, record, len(words)); err != nil {
		return err
	}
	return w.writeEncoded(record.key(), codec.encode(words, w.boundary.Compressed))
}

func (w *Writer) writeEncoded(key recordKey, encoded []byte) error {
	entry := indexEntry{Key: key, Length: uint32(len(encoded)), Checksum: Checksum(encoded)}
	w.mutex.Lock()
	offset := w.size
	w.entries = append(w.entries, entry)
	w.size = offset + int64(len(encoded))
	w.mutex.Unlock()
	_, err := w.segment.WriteAt(encoded, offset)
	return err
}

// Commit writes the index and publishes the segment. If it fails, the segment is aborted.
func (w *Writer) Commit() error {
	if expected := w.boundary.Format.countRecords(w.band); len(w.entries) != expected {
		w.Abort()
		return fmt.Errorf("boundary: %d records written for band %d, expected %d", len(w.entries), w.band, expected)
	}
	return w.writeIndex()
}

func (w *Writer) writeIndex() error {
	// Append fails only for types without a fixed size.
	index, _ := binary.Append(nil, binary.LittleEndian, w.entries)
	index, _ = binary.Append(index, binary.LittleEndian, trailer{
		Run:        w.boundary.Run,
		Column:     uint32(w.boundary.Format.Column),
		Band:       uint32(w.band),
		EntryCount: uint32(len(w.entries)),
	})
	index = binary.LittleEndian.AppendUint32(index, Checksum(index))
	if _, err := w.segment.WriteAt(index, w.size); err != nil {
		w.Abort()
		return err
	}
	return w.segment.Commit(w.size + int64(len(index)))
}

// Abort discards a segment that has not been committed.
func (w *Writer) Abort() { w.segment.Abort() }

// A Reader reads the records of one segment. Read may be called concurrently.
type Reader struct {
	boundary *Boundary
	band     int
	segment  SegmentReader
	records  map[recordKey]recordLocation
}

type recordLocation struct {
	offset           int64
	length, checksum uint32
}

func corruptf(format string, args ...any) error {
	return fmt.Errorf("corrupt segment: "+format, args...)
}

// Open reads the index of the segment of band, and checks that it lists exactly the records of b.Format.
func (b *Boundary) Open(ctx context.Context, band int) (*Reader, error) {
	segment, err := b.Store.Open(ctx, band)
	if err != nil {
		return nil, err
	}
	r := &Reader{boundary: b, band: band, segment: segment}
	if err := r.readIndex(); err != nil {
		segment.Close()
		return nil, segment.WrapError(err)
	}
	return r, nil
}

func (r *Reader) readIndex() error {
	format := &r.boundary.Format
	size := r.segment.Size()
	trailerOffset := size - trailerBytes - checksumBytes
	if trailerOffset < 0 {
		return corruptf("size %d bytes, expected at least %d", size, trailerBytes+checksumBytes)
	}
	var stored trailer
	trailerReader := io.NewSectionReader(r.segment, trailerOffset, trailerBytes)
	if err := binary.Read(trailerReader, binary.LittleEndian, &stored); err != nil {
		return err
	}
	// The checksum is verified before the exact count, which differs in a valid segment of another band.
	maxCount := min(trailerOffset/entryBytes, int64(format.maxRecordCount()))
	if int64(stored.EntryCount) > maxCount {
		return corruptf("%d index entries, expected at most %d", stored.EntryCount, maxCount)
	}
	indexOffset := trailerOffset - int64(stored.EntryCount)*entryBytes
	index := make([]byte, size-indexOffset)
	entries := make([]indexEntry, stored.EntryCount)
	if _, err := r.segment.ReadAt(index, indexOffset); err != nil {
		return err
	}
	checksumOffset := len(index) - checksumBytes
	expected := binary.LittleEndian.Uint32(index[checksumOffset:])
	if got := Checksum(index[:checksumOffset]); got != expected {
		return corruptf("index checksum %08x, expected %08x", got, expected)
	}
	if err := r.checkTrailer(stored); err != nil {
		return err
	}
	if _, err := binary.Decode(index, binary.LittleEndian, entries); err != nil {
		return err
	}
	return r.locateRecords(entries, indexOffset)
}

func (r *Reader) checkTrailer(stored trailer) error {
	format := &r.boundary.Format
	if stored.Run != r.boundary.Run {
		return fmt.Errorf("segment of run %x, expected run %x", stored.Run, r.boundary.Run)
	}
	if stored.Column != uint32(format.Column) || stored.Band != uint32(r.band) {
		return fmt.Errorf("segment of column %d and band %d, expected column %d and band %d",
			stored.Column, stored.Band, format.Column, r.band)
	}
	if expected := format.countRecords(r.band); int(stored.EntryCount) != expected {
		return corruptf("%d records, expected %d", stored.EntryCount, expected)
	}
	return nil
}

// locateRecords fills r.records from entries, whose lengths must add up to recordBytes.
func (r *Reader) locateRecords(entries []indexEntry, recordBytes int64) error {
	r.records = make(map[recordKey]recordLocation, len(entries))
	var offset int64
	for _, entry := range entries {
		record, exists := r.boundary.Format.findKey(r.band, entry.Key)
		if !exists {
			return corruptf("index entry for block (%d, %d) at cycle %d, where no record begins",
				entry.Key.IndexW, entry.Key.IndexZ, entry.Key.FirstCycle)
		}
		if _, duplicate := r.records[entry.Key]; duplicate {
			return corruptf("duplicate index entry for the %v", record)
		}
		r.records[entry.Key] = recordLocation{offset: offset, length: entry.Length, checksum: entry.Checksum}
		offset += int64(entry.Length)
	}
	if offset != recordBytes {
		return corruptf("record lengths add up to %d bytes, expected %d", offset, recordBytes)
	}
	return nil
}

// Read sets words, of length Format.WordCount, to the contents of record.
func (r *Reader) Read(record Record, words []uint64, codec *Codec) error {
	if err := r.boundary.Format.checkArguments(r.band, record, len(words)); err != nil {
		return err
	}
	if err := r.readRecord(record, words, codec); err != nil {
		return r.segment.WrapError(err)
	}
	return nil
}

func (r *Reader) readRecord(record Record, words []uint64, codec *Codec) error {
	location := r.records[record.key()]
	if maxLength := encodingBytes + 8*int64(len(words)); int64(location.length) > maxLength {
		return corruptf("%v: length %d bytes, expected at most %d", record, location.length, maxLength)
	}
	codec.record = slices.Grow(codec.record[:0], int(location.length))[:location.length]
	if _, err := r.segment.ReadAt(codec.record, location.offset); err != nil {
		return err
	}
	if got := Checksum(codec.record); got != location.checksum {
		return corruptf("%v: checksum %08x, expected %08x", record, got, location.checksum)
	}
	err := codec.decode(codec.record, words)
	if err == nil && location.length > 0 {
		err = r.boundary.Format.checkUnusedBits(r.band, record, words)
	}
	if err != nil {
		return corruptf("%v: %w", record, err)
	}
	return nil
}

// Close releases the segment.
func (r *Reader) Close() error { return r.segment.Close() }
