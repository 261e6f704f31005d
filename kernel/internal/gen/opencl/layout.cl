// A strip's cells along skewed x are numbered from 0, beginning with the HALO_CELLS cells of the boundary on its left.
// A column of the device is WORD_CELLS of them, and a word is one row of one column. It has the even
// cells in its low half and the odd cells in its high half, so that half of a cell's neighbors along x need no shift.
//
// A band buffer has the order [column][layer][row], with HALO_ROWS rows of the previous band before row 0.
// It is zero outside the light cone. A column has fewer than 2^32 words.
//
// A row halo has the last HALO_ROWS rows of a band at one cycle, in the same order. The work-items that
// compute those rows move the previous band's rows from it to the band buffer, and replace them with their own.
#define HALO_CELLS HALO_WIDTH
#define WORD_CELLS 64
#define HALO_ROWS HALO_WIDTH

// A Word is the two halves of a word. Memory is always accessed as ulong, so that a word takes one load or store.
typedef struct { uint even, odd; } Word;

INLINE Word split_word(ulong bits) {
	Word word = {(uint)bits, (uint)(bits >> 32)};
	OPAQUE("r", word.odd);
	return word;
}

INLINE ulong join_word(Word word) { return (ulong)word.odd << 32 | word.even; }

// The rows of a band form row groups of group_rows each. cell_end is the number of cells in a row, with the boundary's.
typedef struct { uint band_rows, group_rows, group_count, column_count, column_layers, cell_end; } BandLayout;

// An Extent has the end in z of the nonzero words of one tile along w, row group and column:
// of all of them, of those with a bit in the last two cells, and of those in the group's last two rows.
typedef struct { int all, right, bottom; } Extent;

// An ExtentTable locates the extents of one cycle, in the order [tile][row group][column].
// Tile i has the slabs with i*TILE_SLABS <= w+w_skew < (i+1)*TILE_SLABS.
typedef struct { uint offset; int first_tile, tile_count, w_skew; } ExtentTable;

// A CycleState locates the data of a band at one cycle.
typedef struct { ulong halo_offset; ExtentTable extents; uint has_halo, layer_count; int cycle, padding; } CycleState;

// get_layer_index returns the index of the canonical layer (z, w).
INLINE uint get_layer_index(int z, int w) { return IS_3D ? z : (uint)w * (w + 1) / 2 + z; }

// get_own_mask returns the bits of each half of a word of column that are the strip's own cells.
INLINE uint get_own_mask(BandLayout layout, uint column) {
	uint bit_count = (layout.cell_end - column * WORD_CELLS) / 2;
	return (bit_count < 32 ? (1u << bit_count) - 1 : ~0u) & (column == 0 ? ~1u : ~0u);
}

INLINE ulong get_band_offset(BandLayout layout, uint column, uint layer, int row) {
	return ((ulong)column * layout.column_layers + layer) * (layout.band_rows + HALO_ROWS) + (row + HALO_ROWS);
}

// is_halo_row reports whether the row halo of state has a copy of row.
INLINE bool is_halo_row(BandLayout layout, CycleState state, uint row) { return state.has_halo && row + HALO_ROWS >= layout.band_rows; }

// get_halo_offset requires that is_halo_row is true for row.
INLINE ulong get_halo_offset(BandLayout layout, CycleState state, uint column, uint layer, uint row) {
	return state.halo_offset + ((ulong)column * state.layer_count + layer) * HALO_ROWS + row % HALO_ROWS;
}

INLINE uint get_extent_index(BandLayout layout, ExtentTable table, int tile, uint group, uint column) {
	return table.offset + ((tile - table.first_tile) * layout.group_count + group) * layout.column_count + column;
}

// expand_extent records that row of column has a nonzero word at z_end-1.
// used_bits is the union of both halves of that row's words below z_end.
INLINE void expand_extent(global Extent *extents, BandLayout layout, ExtentTable table, int tile, uint column, uint row, int z_end, uint used_bits) {
	global Extent *extent = extents + get_extent_index(layout, table, tile, row / layout.group_rows, column);
	atomic_max(&extent->all, z_end);
	if (used_bits >> 31) atomic_max(&extent->right, z_end);
	if (row % layout.group_rows + HALO_ROWS >= layout.group_rows || row + HALO_ROWS >= layout.band_rows) atomic_max(&extent->bottom, z_end);
}

// add_count adds to the count of cycle. That is the sum of the increments of GROUP_SIZE counters, each a low and a high uint.
INLINE void add_count(global uint *counters, int cycle, uint count) {
	global uint *counter = counters + 2 * ((ulong)cycle * GROUP_SIZE + get_local_id(0));
	if (count > 0 && atomic_add(counter, count) > ~count) atomic_add(counter + 1, 1u);
}
