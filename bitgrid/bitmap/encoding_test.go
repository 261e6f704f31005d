package bitmap

import (
	"bytes"
	"image"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMergeAddsEncodedCellsAtAnotherOrigin(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, wordCount := range []int{0, 1, 200} {
		source, sourceCells := generateBitmap(random, wordCount)
		target, expected := generateBitmap(random, 20)
		sourceOrigin := generatePoint(random)
		targetOrigin := generatePoint(random)
		for cell := range sourceCells {
			expected[cell.Sub(sourceOrigin).Add(targetOrigin)] = true
		}
		var stream bytes.Buffer
		if err := source.Encode(&stream, sourceOrigin); err != nil {
			t.Fatal(err)
		}
		stream.WriteString("next")
		if err := target.Merge(&stream, targetOrigin); err != nil || stream.String() != "next" {
			t.Fatalf("Merge = %v and left %d bytes, expected nil and the 4 after the bitmap", err, stream.Len())
		}
		cells := slices.SortedFunc(target.Cells(), compareRowMajor)
		if !slices.Equal(cells, slices.SortedFunc(maps.Keys(expected), compareRowMajor)) {
			t.Errorf("%d words: the %d merged cells differ from the %d expected", wordCount, len(cells), len(expected))
		}
	}
}

func TestMergeRejectsTruncatedInput(t *testing.T) {
	source, _ := generateBitmap(rand.New(rand.NewPCG(5, 6)), 3)
	var stream bytes.Buffer
	if err := source.Encode(&stream, image.Point{}); err != nil {
		t.Fatal(err)
	}
	for length := range stream.Len() {
		if new(Sparse).Merge(bytes.NewReader(stream.Bytes()[:length]), image.Point{}) == nil {
			t.Fatalf("Merge of %d of %d bytes = nil, expected an error", length, stream.Len())
		}
	}
}
