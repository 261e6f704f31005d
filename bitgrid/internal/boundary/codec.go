package boundary

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/huff0"
)

// The first byte of an encoded record selects its encoding. A record of zeros has length 0.
//
// About one bit in 25 is set, so the gaps between set bits take a third of the
// bytes that the words do, and the Huffman coder has a third of the input.
const (
	encodingRaw         = 1 // little-endian words, without trailing zero words
	encodingGaps        = 2 // one byte for each set bit: the number of clear bits before it
	encodingHuffmanGaps = 3 // the number of gap bytes as a uint32, then one huff0 block of four streams

	encodingBytes = 1

	// gapEscape encodes 255 clear bits that are not followed by a set bit.
	gapEscape = 255
)

// A Codec is the scratch space for encoding and decoding records. It is not safe for concurrent use.
type Codec struct {
	record, gaps             []byte
	huffEncoder, huffDecoder huff0.Scratch
}

// CodecBytes returns an upper bound on the memory of a Codec for the records of f.
func (f *Format) CodecBytes() float64 { return 5*8*f.maxRecordWords() + 128<<10 }

// encode returns the encoded words, in at most encodingBytes + 8*len(words) bytes.
// The result is valid until c's next use.
func (c *Codec) encode(words []uint64, compress bool) []byte {
	for len(words) > 0 && words[len(words)-1] == 0 {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return nil
	}
	c.record = slices.Grow(c.record[:0], encodingBytes+8*len(words))
	if !compress || !c.encodeGaps(words, min(8*len(words), huff0.BlockSizeMax)) {
		record := append(c.record, encodingRaw)[:encodingBytes+8*len(words)]
		for i, word := range words {
			binary.LittleEndian.PutUint64(record[encodingBytes+8*i:], word)
		}
		return record
	}
	c.huffEncoder.Reuse = huff0.ReusePolicyNone
	// huff0 fails on input that is too short, has a single symbol, or is incompressible.
	compressed, _, err := huff0.Compress4X(c.gaps, &c.huffEncoder)
	if err == nil && 4+len(compressed) < len(c.gaps) {
		record := append(c.record, encodingHuffmanGaps)
		record = binary.LittleEndian.AppendUint32(record, uint32(len(c.gaps)))
		return append(record, compressed...)
	}
	record := append(c.record, encodingGaps)
	return append(record, c.gaps...)
}

// encodeGaps sets c.gaps to the gaps of words. It returns false if they exceed maxBytes.
func (c *Codec) encodeGaps(words []uint64, maxBytes int) bool {
	const maxBytesPerWord = 64 + 8 // including what appendWordGaps writes past its result
	gaps := slices.Grow(c.gaps[:0], maxBytes+maxBytesPerWord)[:maxBytes+maxBytesPerWord]
	gapCount := 0
	clearBits := 0 // the distance from the last set bit
	for _, word := range words {
		// Zero words are rare and consecutive, so both branches are predictable.
		clearBits += bits.TrailingZeros64(word)
		if clearBits >= gapEscape {
			gaps[gapCount] = gapEscape
			gapCount++
			clearBits -= gapEscape
		}
		if word != 0 {
			gaps[gapCount] = byte(clearBits)
			gapCount = appendWordGaps(gaps, gapCount+1, word)
			clearBits = bits.LeadingZeros64(word)
		}
		if gapCount > maxBytes {
			break
		}
	}
	c.gaps = gaps[:gapCount]
	return gapCount <= maxBytes
}

// appendWordGaps writes the gaps between the set bits of word to gaps[offset:], and returns their end offset.
// It writes seven per iteration, because a loop over single bits would mispredict its exit.
func appendWordGaps(gaps []byte, offset int, word uint64) (end int) {
	end = offset + bits.OnesCount64(word) - 1
	previous := bits.TrailingZeros64(word)
	nextGap := func() byte {
		word &= word - 1
		bitIndex := bits.TrailingZeros64(word)
		gap := bitIndex - previous - 1
		previous = bitIndex
		return byte(gap)
	}
	for {
		chunk := (*[7]byte)(gaps[offset:])
		chunk[0] = nextGap()
		chunk[1] = nextGap()
		chunk[2] = nextGap()
		chunk[3] = nextGap()
		chunk[4] = nextGap()
		chunk[5] = nextGap()
		chunk[6] = nextGap()
		offset += 7
		if offset >= end {
			return end
		}
	}
}

// decode sets words from record. It returns an error if record is malformed or has bits past the end of words.
func (c *Codec) decode(record []byte, words []uint64) error {
	clear(words)
	if len(record) == 0 {
		return nil
	}
	switch body := record[encodingBytes:]; record[0] {
	case encodingRaw:
		if len(body)%8 != 0 || len(body) > 8*len(words) {
			return fmt.Errorf("%d raw bytes, expected a multiple of 8 up to %d", len(body), 8*len(words))
		}
		for i := range words[:len(body)/8] {
			words[i] = binary.LittleEndian.Uint64(body[8*i:])
		}
		return nil
	case encodingGaps:
		return decodeGaps(body, words)
	case encodingHuffmanGaps:
		if err := c.decodeHuffman(body, 8*len(words)); err != nil {
			return err
		}
		return decodeGaps(c.gaps, words)
	}
	return fmt.Errorf("encoding %d, expected %d to %d", record[0], encodingRaw, encodingHuffmanGaps)
}

// decodeHuffman decompresses body into c.gaps, which may have at most maxBytes.
func (c *Codec) decodeHuffman(body []byte, maxBytes int) error {
	if len(body) < 4 {
		return fmt.Errorf("gap count of %d bytes, expected 4", len(body))
	}
	gapCount := binary.LittleEndian.Uint32(body)
	if uint64(gapCount) > uint64(maxBytes) {
		return fmt.Errorf("gap count %d, expected at most %d", gapCount, maxBytes)
	}
	table, streams, err := huff0.ReadTable(body[4:], &c.huffDecoder)
	if err != nil {
		return fmt.Errorf("invalid Huffman table: %w", err)
	}
	// The decoder takes the expected length from the capacity.
	c.gaps = slices.Grow(c.gaps[:0], int(gapCount))
	gaps, err := table.Decoder().Decompress4X(c.gaps[:0:gapCount], streams)
	if err != nil {
		return fmt.Errorf("invalid Huffman stream: %w", err)
	}
	c.gaps = append(c.gaps[:0], gaps...)
	if len(gaps) != int(gapCount) {
		return fmt.Errorf("%d decompressed gaps, expected %d", len(gaps), gapCount)
	}
	return nil
}

// decodeGaps sets the bits that gaps describe in words, which must be zero.
func decodeGaps(gaps []byte, words []uint64) error {
	bitIndex := ^uint(0) // the index of the last bit consumed
	wordIndex := uint(0) // the index of word in words
	var word uint64      // a copy of words[wordIndex], to avoid store forwarding
	for _, gap := range gaps {
		if gap == gapEscape {
			bitIndex += gapEscape
			continue
		}
		bitIndex += uint(gap) + 1
		index := bitIndex / 64
		if index != wordIndex {
			word = 0
		}
		wordIndex = index
		word |= 1 << (bitIndex % 64)
		if index >= uint(len(words)) {
			return fmt.Errorf("set bit in word %d, expected %d words", index, len(words))
		}
		words[index] = word
	}
	return nil
}
