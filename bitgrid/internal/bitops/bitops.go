// Package bitops has reductions over slices of words.
package bitops

// Or returns the bitwise OR of words.
func Or(words []uint64) (result uint64) {
	for ; len(words) >= 8; words = words[8:] {
		result |= words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] | words[7]
	}
	for _, word := range words {
		result |= word
	}
	return result
}

// AnyNonzero reports whether Or(words) != 0. It returns early if so.
func AnyNonzero(words []uint64) bool {
	const chunkWords = 16 // the number of words that one branch tests
	i := 0
	for ; i+chunkWords <= len(words); i += chunkWords {
		w := (*[chunkWords]uint64)(words[i : i+chunkWords])
		if w[0]|w[1]|w[2]|w[3]|w[4]|w[5]|w[6]|w[7]|w[8]|w[9]|w[10]|w[11]|w[12]|w[13]|w[14]|w[15] != 0 {
			return true
		}
	}
	return Or(words[i:]) != 0
}
