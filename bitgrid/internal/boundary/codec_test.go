package boundary

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// randomWords returns runs of zero words, and of words whose bits are set with probability 2^-sparsity.
func randomWords(random *rand.Rand, wordCount, sparsity int) []uint64 {
	words := make([]uint64, wordCount)
	inZeroRun := false
	for i := range words {
		inZeroRun = inZeroRun != (random.IntN(200) == 0)
		if !inZeroRun {
			words[i] = ^uint64(0)
			for range sparsity {
				words[i] &= random.Uint64()
			}
		}
	}
	return words
}

func TestCodecRoundTripInEveryEncoding(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	encodings := map[byte]bool{}
	var encoder, decoder Codec
	for i := range 400 {
		words := randomWords(random, random.IntN(1<<random.IntN(18)), random.IntN(14))
		record := encoder.encode(words, i%8 != 0)
		got := slices.Repeat([]uint64{7}, len(words))
		if limit := 1 + 8*len(words); len(record) > limit {
			t.Fatalf("case %d: encode(%d words) has %d bytes, expected at most %d", i, len(words), len(record), limit)
		}
		err := decoder.decode(record, got)
		isEqual := slices.Equal(got, words)
		if err != nil || !isEqual {
			t.Fatalf("case %d: decode(encode(%d words)) = %v with equal words = %v, expected nil and true",
				i, len(words), err, isEqual)
		}
		if len(record) > 0 {
			encodings[record[0]] = true
		}
	}
	if len(encodings) != 3 {
		t.Errorf("encode used the encodings %v, expected all 3", encodings)
	}
}

// BenchmarkCodec uses a record of typical size and density.
func BenchmarkCodec(b *testing.B) {
	words := randomWords(rand.New(rand.NewPCG(3, 3)), 12_000, 4)
	var codec Codec
	record := slices.Clone(codec.encode(words, true))
	for name, operation := range map[string]func(){
		"encode": func() { codec.encode(words, true) },
		"decode": func() { _ = codec.decode(record, words) },
	} {
		b.Run("direction="+name, func(b *testing.B) {
			b.SetBytes(int64(8 * len(words)))
			for b.Loop() {
				operation()
			}
		})
	}
}
