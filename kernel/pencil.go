package kernel

// pencilArgs is the argument of a generated routine, which computes one pencil: consecutive
// bricks along z at one w. Offsets and sizes are in words. See [TileColumn] for the layout.
type pencilArgs struct {
	BrickCount       int // number of bricks to write, at least 1
	Stride, RowCount int
	OnSymmetryPlane  bool

	PartialSums      int // offset of the sums of the old slabs w+1 and w
	PartialSumStride int // capacity of PartialSums in bricks, the same for every slab

	ColumnHalo   int  // offset of RowCount words; those of SecondSlab directly precede them
	SwapsRowHalo bool // each new brick swaps its row halo with its slab's RowHalo

	slabOffsets
	SecondSlab      slabOffsets // slab w-1, for passFused
	SecondIsShorter bool        // SecondSlab has one brick fewer to write

	// Without flagUnprimed, passFused continues with RepeatCount more pairs of slabs of the same
	// length, starting at Prefetch. Returning between pairs would drain the processor's pipeline.
	RepeatCount  int
	Pitch        int // distance from SecondSlab.Prefetch back to the preceding slab
	RowHaloPitch int // distance from the RowHalo of slab w to that of slab w-2
}

// slabOffsets locates the operands of one slab's pencil.
type slabOffsets struct {
	Src    int // BrickCount+2 old bricks of slab w-1, starting at z-1
	Center int // Src plus one brick
	Dst    int // the new bricks of slab w; equal to Src, unless Src is the zero slab

	RowHalo int // Margin words for each new brick; the words after them are prefetched

	// Prefetch is the Src of the next pencil. It is only a hint, and may be out of bounds.
	Prefetch int
}

// precedingBrickOffset returns the offset from Src of the old brick before the
// first. On the symmetry plane, that brick equals the third.
func (a *pencilArgs) precedingBrickOffset() int {
	if a.OnSymmetryPlane {
		return 2 * a.Stride
	}
	return 0
}

// A passKind selects the routine that processes a source slab. In 4D, consecutive
// slabs use passPrimeFirst, passPrimeSecond, and then passEven and passOdd alternately.
type passKind uint8

const (
	passEven        passKind = iota // sum a pair of slabs, and overwrite the source slab with the new one
	passOdd                         // the same, but reuse the pair that passEven summed
	passFused                       // passEven then passOdd, with the pair's sum in registers
	pass3D                          // compute the new slab from the source slab alone, without partial sums
	passPrimeFirst                  // only store the slab's partial sums, as the older of the two
	passPrimeSecond                 // the same, as the newer of the two
	passDone                        // no slab remains

	// flagCount makes a pass that writes cells also count the active ones.
	flagCount passKind = 8
	// flagUnprimed makes passEven or passFused assume zero partial sums,
	// which replaces priming with two empty slabs.
	flagUnprimed passKind = 16
)

// swapRowHalo, for the portable kernel, moves each new brick's row halo in from
// args.RowHalo, and stores the brick's last Margin rows there.
func swapRowHalo(words []uint64, args *pencilArgs) {
	if !args.SwapsRowHalo {
		return
	}
	for i := range args.BrickCount {
		halo := (*[Margin]uint64)(words[args.RowHalo+i*Margin:])
		brick := words[args.Dst+i*args.Stride:][:args.Stride]
		lastRows := [Margin]uint64(brick[args.Stride-Margin:])
		*(*[Margin]uint64)(brick) = *halo
		*halo = lastRows
	}
}
