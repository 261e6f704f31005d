package kernel

// A pencilIterator visits the pencils of a tile column from the last slab to the first.
// In that order, no pencil is longer than those whose partial sums it reads.
type pencilIterator struct {
	args         pencilArgs // arguments of the current pencil
	column       *TileColumn
	fusesSlabs   bool
	countFlag    passKind // flagCount or 0
	unprimedFlag passKind // flagUnprimed or 0; always 0 after the first pencil

	slab       int // index of the next old slab to read
	offset     int // offset of the next old slab
	pitch      int // distance from the next old slab back to the preceding one
	rowHaloEnd int // end offset of the row halo of slab 0
}

func (it *pencilIterator) seekSlab(slab int) {
	c := it.column
	it.slab = slab
	it.offset = c.First + int(c.slabOffset(slab))
	it.pitch = c.Pitch + (slab-1)*c.Stride
}

// nextPencil sets it.args to the next pencil and returns its pass, or passDone after the last.
func (it *pencilIterator) nextPencil() passKind {
	c := it.column
	args := &it.args
	slab := it.slab
	if slab < 0 {
		return passDone
	}
	args.BrickCount = c.slabBricks(min(slab, c.SlabCount-1))
	args.ColumnHalo = c.ColumnHalo + slab*c.RowCount
	it.nextSlab(&args.slabOffsets)
	flags := it.countFlag | it.unprimedFlag
	it.unprimedFlag = 0
	args.Prefetch = it.offset
	switch {
	case slab == c.SlabCount+1:
		return passPrimeFirst
	case slab == c.SlabCount:
		return passPrimeSecond
	case c.Is3D:
		args.Prefetch = c.First
		return pass3D | flags
	case it.fusesSlabs && slab > 0:
		it.nextSlab(&args.SecondSlab)
		args.Prefetch = it.offset
		args.SecondSlab.Prefetch = it.offset - it.pitch
		args.SecondIsShorter = c.slabBricks(slab-1) < args.BrickCount
		args.RepeatCount = 0
		if canRepeatPairs && slab < c.NonemptySlabs && flags&flagUnprimed == 0 {
			it.batchSlabPairs()
		}
		return passFused | flags
	case (c.SlabCount-slab)&1 == 0:
		return passOdd | flags
	}
	return passEven | flags
}

// batchSlabPairs extends the current passFused over all remaining pairs of slabs of the same length.
func (it *pencilIterator) batchSlabPairs() {
	c := it.column
	args := &it.args
	shorterSlabCount := max(0, max(c.BrickCount, c.RowHaloBricks)-c.FirstSlabBricks)
	if pairCount := (it.slab + 1 - shorterSlabCount) / 2; pairCount > 0 {
		args.RepeatCount = pairCount
		args.Pitch = it.pitch - c.Stride
		args.RowHaloPitch = 2 * c.RowHaloBricks * Margin
		it.seekSlab(it.slab - 2*pairCount)
	}
}

// nextSlab stores the offsets of slab it.slab in offsets, and decrements it.slab.
func (it *pencilIterator) nextSlab(offsets *slabOffsets) {
	c := it.column
	offsets.Src = it.offset
	offsets.Dst = it.offset
	if it.slab >= c.NonemptySlabs {
		offsets.Src = c.ZeroSlab
	}
	offsets.Center = offsets.Src + c.Stride
	if it.slab < c.SlabCount && c.RowHaloBricks > 0 {
		offsets.RowHalo = it.rowHaloEnd - c.rowHaloWords(it.slab+1)
	}
	it.slab--
	it.offset -= it.pitch
	it.pitch -= c.Stride
}
