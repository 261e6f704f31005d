// These kernels initialize buffers, and convert between a band buffer and the staging buffers that the host reads and writes.

typedef struct { ulong offset, word_count, value; } FillParameters;

// fill_words sets word_count words from offset on to value. It replaces
// clEnqueueFillBuffer, which some drivers execute wrongly, above all from 2 GiB on.
KERNEL fill_words(global ulong *buffer, FillParameters p) {
	for (ulong i = get_global_id(0); i < p.word_count; i += get_global_size(0)) buffer[p.offset + i] = p.value;
}

// A host word has HOST_CELLS consecutive cells above the HALO_CELLS cells that precede them, as in the CPU engine.
// Bit 0 of host column i is therefore cell i*HOST_CELLS of the strip.
#define HOST_CELLS (64 - HALO_CELLS)

// gather_even_bits moves bit 2i of bits to bit i.
INLINE uint gather_even_bits(ulong bits) {
	bits &= 0x5555555555555555UL;
	bits = (bits | bits >> 1) & 0x3333333333333333UL;
	bits = (bits | bits >> 2) & 0x0F0F0F0F0F0F0F0FUL;
	bits = (bits | bits >> 4) & 0x00FF00FF00FF00FFUL;
	bits = (bits | bits >> 8) & 0x0000FFFF0000FFFFUL;
	return (uint)(bits | bits >> 16);
}

// scatter_even_bits is the inverse of gather_even_bits.
INLINE ulong scatter_even_bits(uint half_word) {
	ulong bits = half_word;
	bits = (bits | bits << 16) & 0x0000FFFF0000FFFFUL;
	bits = (bits | bits << 8) & 0x00FF00FF00FF00FFUL;
	bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0FUL;
	bits = (bits | bits << 2) & 0x3333333333333333UL;
	return (bits | bits << 1) & 0x5555555555555555UL;
}

typedef struct { BandLayout layout; CycleState state; uint column_count, host_column_count; } LoadParameters;

// load_start writes cycle 0 from the host words in staging, which has the order [host column][row] and includes the previous band's rows.
KERNEL load_start(global const ulong *staging, global ulong *band, global Extent *extents, global uint *counters, LoadParameters p) {
	uint brick_words = p.layout.band_rows + HALO_ROWS, column = get_global_id(0) / brick_words, index = get_global_id(0) % brick_words;
	if (column >= p.column_count) return;
	uint host_column = column > 0 ? (column * WORD_CELLS - HALO_CELLS) / HOST_CELLS : 0, shift = column * WORD_CELLS - host_column * HOST_CELLS;
	ulong cells = 0;
	if (host_column < p.host_column_count) cells = staging[host_column * brick_words + index] >> shift;
	if (host_column + 1 < p.host_column_count) cells |= staging[(host_column + 1) * brick_words + index] << (HOST_CELLS - shift);
	Word word;
	word.even = gather_even_bits(cells);
	word.odd = gather_even_bits(cells >> 1);
	int row = (int)index - HALO_ROWS;
	band[get_band_offset(p.layout, column, 0, row)] = join_word(word);
	if (row < 0 || cells == 0) return;
	expand_extent(extents, p.layout, p.state.extents, 0, column, row, 1, word.even | word.odd);
	uint own_mask = get_own_mask(p.layout, column);
	add_count(counters, 0, popcount(word.even & own_mask) + popcount(word.odd & own_mask));
}

// A RecordTile is the part of a boundary record at one cycle. Its words begin at offset in the staging buffer.
typedef struct { int z_begin, z_end, w_begin, w_end; ulong offset; } RecordTile;

// The staging buffer has tile_count RecordTile values from table_offset on. Each tile has items_per_tile work-items.
typedef struct { BandLayout layout; CycleState state; ulong table_offset; uint tile_count, items_per_tile, row_count, padding; } BoundaryParameters;

// A RecordWord is the word at offset in the staging buffer, which has the layers z_begin..z_end-1 of slab w in one row.
typedef struct { ulong offset; int z_begin, z_end, w, row; } RecordWord;

// find_record_word sets word to the one that the calling work-item converts, and reports whether there is one.
INLINE bool find_record_word(global const ulong *staging, BoundaryParameters p, RecordWord *word) {
	uint tile_index = get_global_id(0) / p.items_per_tile, index = get_global_id(0) % p.items_per_tile;
	if (tile_index >= p.tile_count) return false;
	RecordTile tile = ((global const RecordTile *)(staging + p.table_offset))[tile_index];
	word->offset = tile.offset + index;
	word->w = tile.w_begin + index / p.row_count;
	word->row = index % p.row_count;
	word->z_begin = tile.z_begin;
	word->z_end = IS_3D ? tile.z_end : min(tile.z_end, word->w + 1);
	return word->w < tile.w_end;
}

INLINE int get_record_shift(RecordWord word, int z) { return 64 - HALO_CELLS * (z - word.z_begin + 1); }

// gather_boundary writes the strip's last two cells to staging, in the format of boundary records.
KERNEL gather_boundary(global ulong *staging, global const ulong *band, BoundaryParameters p) {
	RecordWord word;
	if (!find_record_word(staging, p, &word)) return;
	uint first_cell = p.layout.cell_end - HALO_CELLS, bit = first_cell % WORD_CELLS / 2;
	ulong cells = 0;
	for (int z = word.z_begin; z < word.z_end && p.state.cycle > 0; z++) {
		Word source = split_word(band[get_band_offset(p.layout, first_cell / WORD_CELLS, get_layer_index(z, word.w), word.row)]);
		cells |= (ulong)((source.even >> bit & 1) | (source.odd >> bit & 1) << 1) << get_record_shift(word, z);
	}
	staging[word.offset] = cells;
}

// scatter_boundary is the inverse of gather_boundary, for the strip's first two cells.
KERNEL scatter_boundary(global const ulong *staging, global ulong *band, global ulong *row_halo, global Extent *extents, BoundaryParameters p) {
	RecordWord word;
	if (!find_record_word(staging, p, &word)) return;
	ulong cells = staging[word.offset];
	int nonzero_z_end = 0;
	for (int z = word.z_begin; z < word.z_end && cells != 0; z++) {
		uint pair = (uint)(cells >> get_record_shift(word, z)) & 3, layer = get_layer_index(z, word.w);
		if (pair == 0) continue;
		global ulong *destination = band + get_band_offset(p.layout, 0, layer, word.row);
		Word merged = split_word(*destination);
		merged.even |= pair & 1;
		merged.odd |= pair >> 1;
		*destination = join_word(merged);
		if (is_halo_row(p.layout, p.state, word.row)) row_halo[get_halo_offset(p.layout, p.state, 0, layer, word.row)] = join_word(merged);
		nonzero_z_end = z + 1;
	}
	if (nonzero_z_end > 0) expand_extent(extents, p.layout, p.state.extents, (word.w + p.state.extents.w_skew) / TILE_SLABS, 0, word.row, nonzero_z_end, 0);
}

// A Pencil is layer_count consecutive layers of one host column, and their offset in the staging buffer.
typedef struct { uint host_column, first_layer, layer_count, staging_offset; } Pencil;

// The staging buffer has one Pencil for each work-group from table_offset on.
typedef struct { BandLayout layout; ulong table_offset; uint row_count, padding; } PackParameters;

// pack_pencils writes the first row_count rows of each pencil to staging as host words, in the order [layer][row]. Their low bits are zero.
KERNEL pack_pencils(global ulong *staging, global const ulong *band, PackParameters p) {
	Pencil pencil = ((global const Pencil *)(staging + p.table_offset))[get_group_id(0)];
	uint first_cell = pencil.host_column * HOST_CELLS, column = first_cell / WORD_CELLS, shift = first_cell % WORD_CELLS / 2;
	for (uint i = get_local_id(0); i < pencil.layer_count * p.row_count; i += GROUP_SIZE) {
		uint layer = pencil.first_layer + i / p.row_count, row = i % p.row_count;
		Word word = split_word(band[get_band_offset(p.layout, column, layer, row)]);
		if (shift > 0) {
			Word next = split_word(band[get_band_offset(p.layout, column + 1, layer, row)]);
			word.even = word.even >> shift | next.even << (32 - shift);
			word.odd = word.odd >> shift | next.odd << (32 - shift);
		}
		staging[pencil.staging_offset + i] = scatter_even_bits(word.even & ~1u) | scatter_even_bits(word.odd & ~1u) << 1;
	}
}
