package bitops

import "testing"

func TestReductionsIncludeEveryWord(t *testing.T) {
	for length := range 50 {
		words := make([]uint64, length)
		if Or(words) != 0 || AnyNonzero(words) {
			t.Errorf("%d zero words: Or = %#x, AnyNonzero = %v, expected 0 and false",
				length, Or(words), AnyNonzero(words))
		}
		for i := range words {
			words[i] = 1 << i
			if Or(words) != words[i] || !AnyNonzero(words) {
				t.Errorf("word %d of %d set: Or = %#x, AnyNonzero = %v, expected %#x and true",
					i, length, Or(words), AnyNonzero(words), words[i])
			}
			words[i] = 0
		}
	}
}
