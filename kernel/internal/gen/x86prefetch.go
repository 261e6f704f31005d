package main

import "strconv"

// A pencil is too short to train the hardware prefetcher, so each pencil prefetches the words of the next.

// prefetchNextPencil prefetches offset bytes after the current rows and brick, in the next pencil of slabCount slabs.
func (x x86) prefetchNextPencil(slabCount, offset int) {
	for slab := range slabCount {
		x.emitPrefetch(offset, x.pointerRegister(stream{fieldPrefetch, slab}), "AX")
	}
}

// prefetchGap prefetches the words just before a brick. If a vector is as long as a cache line,
// a whole cache line can lie between one brick's last prefetch and the next brick's first.
func (x x86) prefetchGap(slabCount int) {
	if x.vectorBytes() == cacheLineBytes {
		x.prefetchNextPencil(slabCount, -8*haloWidth)
	}
}

// prefetchFirstRowHalo prefetches the beginning of a tile column's row halo.
func (x x86) prefetchFirstRowHalo(r routine) {
	for offset := 0; r.beginsTileColumn() && offset < rowHaloPrefetchBytes; offset += cacheLineBytes {
		x.emitPrefetch(offset, x.pointerRegister(stream{fieldRowHalo, 0}), "")
	}
}

func (x x86) prefetchRowHalo(r routine) {
	if r.pass == pass3D {
		return // a 3D tile column has only one pencil
	}
	for slab := range r.slabCount() {
		x.emitPrefetch(rowHaloPrefetchBytes, x.pointerRegister(stream{fieldRowHalo, slab}), "CX")
	}
}

// emitPrefetch emits PREFETCHW offset(base)(index), which avoids a second coherence request if
// another core has the cache line. base is one of R8 to R15, and index is AX, CX or "".
// Go's assembler lacks the instruction, so it is encoded as bytes. Among processors with AVX2
// only Haswell lacks it, and executes it as a no-op.
func (x x86) emitPrefetch(offset int, base, index string) {
	baseNumber, _ := strconv.Atoi(base[1:])
	indexNumber := map[string]int{"AX": 0, "CX": 1, "": 4}[index]
	if index != "" {
		index = "(" + index + "*1)"
	}
	sibByte := indexNumber<<3 | baseNumber&7
	x.writeIndented("LONG $0x8c0d0f41; BYTE $%#02x; LONG $%d // PREFETCHW %[2]d(%s)%s", sibByte, offset, base, index)
}
