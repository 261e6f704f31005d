package bitmap

import (
	"encoding/binary"
	"image"
	"io"
)

// The encoding of a bitmap is its number of pages as a uint64, and then for each page its minimum
// x and y as int32, and its rows as uint64. All are little-endian. Work directories store it.
const encodedPageBytes = 8 + 8*pageRows

// Encode writes the cells of s relative to origin, in a form that [Sparse.Merge] reads.
func (s *Sparse) Encode(w io.Writer, origin image.Point) error {
	order := binary.LittleEndian
	record := order.AppendUint64(make([]byte, 0, encodedPageBytes), uint64(len(s.pages)))
	if _, err := w.Write(record); err != nil {
		return err
	}
	for key, p := range s.pages {
		offset := key.origin().Sub(origin)
		record = order.AppendUint32(record[:0], uint32(offset.X))
		record = order.AppendUint32(record, uint32(offset.Y))
		for _, word := range p {
			record = order.AppendUint64(record, word)
		}
		if _, err := w.Write(record); err != nil {
			return err
		}
	}
	return nil
}

// Merge reads exactly one result of [Sparse.Encode], and adds its cells, relative to origin, to s.
func (s *Sparse) Merge(r io.Reader, origin image.Point) error {
	order := binary.LittleEndian
	var pageCount uint64
	if err := binary.Read(r, order, &pageCount); err != nil {
		return err
	}
	record := make([]byte, encodedPageBytes)
	for range pageCount {
		if _, err := io.ReadFull(r, record); err != nil {
			return err
		}
		offset := image.Pt(int(int32(order.Uint32(record))), int(int32(order.Uint32(record[4:]))))
		for row := range pageRows {
			s.Add(origin.Add(offset).Add(image.Pt(0, row)), order.Uint64(record[8+8*row:]))
		}
	}
	return nil
}
