// step_band takes one band through one cycle. A work-item owns one word in each of TILE_SLABS
// consecutive slabs, and iterates over a chunk of z with the partial sums in registers.

#define INPUT_SLABS (IS_3D ? 1 : TILE_SLABS + 2)
#define CENTER_SLAB (IS_3D ? 0 : 1)
#define INPUT_ROWS (HALO_ROWS + 1)

// FOR_EACH_HALF iterates over the slabs k of a tile, and the two parts of the word in each.
#define FOR_EACH_HALF(k, part) UNROLL for (int k = 0; k < TILE_SLABS; k++) UNROLL for (int part = 0; part < 2; part++)

// A WorkItem is the inputs, the outputs and the accumulators of one work-item.
typedef struct {
	// These point into layer 0. own and left, which is in the previous column, point to the first input row.
	global const ulong *own, *left;
	global ulong *band_out, *band_halo_out;
	global ulong *row_halo[TILE_SLABS]; // for each slab, the word of the current step's first layer
	uint offsets[INPUT_SLABS];          // for each slab, the offset of the layer read last, if that is canonical
	uint brick_words;
	uint zero_layer;                // the index of the first layer outside the old light cone
	uint own_mask;
	bool swaps_halo;
	int cycle, w_begin, z_end;

	uint count, used_bits;
	int nonzero_z_end;
} WorkItem;

// A Slice has, for one z and each slab of a tile, the sums over x, y and w, and the cells
// at their centers. The last index is the half of the word.
typedef struct { Sum sums[TILE_SLABS][2]; uint cells[TILE_SLABS][2]; } Slice;

// shift_in returns half of a word shifted towards higher x, filled from the same half of the previous column's word.
INLINE uint shift_in(uint own, uint left) { return own << 1 | left >> 31; }

// sum_layer sets sums to the sums over x and y in the old layer at offset, and cells to the cells at their centers.
INLINE void sum_layer(const WorkItem *item, uint offset, Sum *sums, uint *cells) {
	Word own[INPUT_ROWS], left[INPUT_ROWS];
	UNROLL for (int row = 0; row < INPUT_ROWS; row++) {
		own[row] = split_word((item->own + offset)[row]);
		left[row] = split_word((item->left + offset)[row]);
	}
	SmallSum even = add_cells(own[0].even, own[1].even, own[2].even), left_even = add_cells(left[0].even, left[1].even, left[2].even);
	SmallSum odd = add_cells(own[0].odd, own[1].odd, own[2].odd), left_odd = add_cells(left[0].odd, left[1].odd, left[2].odd);
	SmallSum previous_even = {shift_in(even.ones, left_even.ones), shift_in(even.twos, left_even.twos)};
	SmallSum previous_odd = {shift_in(odd.ones, left_odd.ones), shift_in(odd.twos, left_odd.twos)};
	sums[0] = add_small_sums(previous_even, previous_odd, even);
	sums[1] = add_small_sums(previous_odd, even, odd);
	cells[0] = shift_in(own[1].odd, left[1].odd);
	cells[1] = own[1].even;
}

// get_input_offset returns the offset of an old layer that equals (z, w_begin+k).
INLINE uint get_input_offset(const WorkItem *item, int z, int k, bool interior) {
	if (interior) return item->offsets[k + CENTER_SLAB];
	int z_distance = abs(z), w_distance = abs(item->w_begin + k);
	uint layer = IS_3D ? z_distance : get_layer_index(min(z_distance, w_distance), max(z_distance, w_distance));
	return min(layer, item->zero_layer) * item->brick_words;
}

// load_slice reads the old layers at z, which must follow those of the previous call.
INLINE void load_slice(WorkItem *item, int z, bool interior, Slice *slice) {
	Sum sums[INPUT_SLABS][2];
	uint cells[INPUT_SLABS][2];
	UNROLL for (int k = 0; k < INPUT_SLABS; k++) {
		item->offsets[k] += item->brick_words;
		sum_layer(item, get_input_offset(item, z, k - CENTER_SLAB, interior), sums[k], cells[k]);
	}
	FOR_EACH_HALF(k, part) {
		slice->cells[k][part] = cells[k + CENTER_SLAB][part];
#if IS_3D
		slice->sums[k][part] = sums[k][part];
#else
		if (k % 2 != 0) continue;
		TwoSums both = add_overlapping_triples(sums[k][part], sums[k + 1][part], sums[k + 2][part], sums[k + 3][part]);
		slice->sums[k][part] = both.first;
		slice->sums[k + 1][part] = both.second;
#endif
	}
}

#define INTERIOR_MULTIPLICITY (IS_3D ? 2 : 8)

// get_multiplicity returns the number of layers that the canonical layer (z, w) represents.
INLINE uint get_multiplicity(int z, int w) {
	if (z == 0 && w == 0) return 1;
	return !IS_3D && (z == 0 || z == w) ? 4 : INTERIOR_MULTIPLICITY;
}

// is_output reports whether the work-item writes layer (z, w_begin+k).
INLINE bool is_output(const WorkItem *item, int z, int k, bool interior) {
	int w = item->w_begin + k;
	return interior || (z < item->z_end && (IS_3D || (z <= w && w <= item->cycle)));
}

// load_row_halo sets halo_words to the previous band's word in each output layer at z+dz.
INLINE void load_row_halo(const WorkItem *item, int z, int dz, bool interior, ulong *halo_words) {
	UNROLL for (int k = 0; k < TILE_SLABS; k++) {
		if (item->swaps_halo && is_output(item, z + dz, k, interior)) halo_words[k] = item->row_halo[k][dz * HALO_ROWS];
	}
}

// store_slice writes the new words of each output layer at z+dz, and returns the number of their active cells.
// If interior is false, each cell is weighted by its multiplicity.
INLINE uint store_slice(WorkItem *item, int z, int dz, bool interior, uint cells[TILE_SLABS][2], const ulong *halo_words) {
	uint count = 0;
	UNROLL for (int k = 0; k < TILE_SLABS; k++) {
		if (!is_output(item, z + dz, k, interior)) continue;
		Word word;
		word.even = interior ? cells[k][0] : cells[k][0] & item->own_mask;
		word.odd = interior ? cells[k][1] : cells[k][1] & item->own_mask;
		uint offset = item->offsets[k + CENTER_SLAB] - item->brick_words; // the outputs lag the inputs by one layer
		item->band_out[offset] = join_word(word);
		if (item->swaps_halo) {
			item->band_halo_out[offset] = halo_words[k];
			item->row_halo[k][dz * HALO_ROWS] = join_word(word);
		}
		item->used_bits |= word.even | word.odd;
		count += (popcount(word.even) + popcount(word.odd)) * (interior ? 1 : get_multiplicity(z + dz, item->w_begin + k));
	}
	return count;
}

// step_two_layers computes z and z+1. On entry a and b are the slices at z-1 and z, and on return those at z+1 and z+2.
// If interior is true, every layer that it reads or writes must be canonical and inside the light cone,
// no output may be on the diagonal, and all cells of the word must be the strip's own.
INLINE void step_two_layers(WorkItem *item, int z, bool interior, Slice *a, Slice *b) {
	Slice c, d;
	RulePair pairs[TILE_SLABS][2];
	ulong halo_words[TILE_SLABS];
	uint cells[TILE_SLABS][2];
	load_row_halo(item, z, 0, interior, halo_words);
	load_slice(item, z + 1, interior, &c);
	FOR_EACH_HALF(k, part) {
		pairs[k][part] = add_rule_pair(b->sums[k][part], c.sums[k][part]);
		cells[k][part] = apply_rule(pairs[k][part], a->sums[k][part], b->cells[k][part]);
	}
	uint count = store_slice(item, z, 0, interior, cells, halo_words);
	if (interior && z == 0) item->count -= count * (INTERIOR_MULTIPLICITY / 2); // a symmetry plane has half the multiplicity
	load_row_halo(item, z, 1, interior, halo_words);
	load_slice(item, z + 2, interior, &d);
	FOR_EACH_HALF(k, part) cells[k][part] = apply_rule(pairs[k][part], d.sums[k][part], c.cells[k][part]);
	count += store_slice(item, z, 1, interior, cells, halo_words);
	UNROLL for (int k = 0; k < TILE_SLABS; k++) item->row_halo[k] += 2 * HALO_ROWS;
	*a = c;
	*b = d;
	item->count += count * (interior ? INTERIOR_MULTIPLICITY : 1);
	if (count > 0) item->nonzero_z_end = z + 2;
}

INLINE void step_chunk(WorkItem *item, int z) {
	// An interior step at z reads up to z+2 and writes up to z+1.
	int input_z_end = IS_3D ? item->cycle : item->w_begin + TILE_SLABS < item->cycle ? item->w_begin : 0;
	int interior_end = item->own_mask != ~0u ? 0 : min(input_z_end - 2, item->z_end - 1);
	Slice a, b;
	load_slice(item, z - 1, false, &a);
	load_slice(item, z, false, &b);
	NO_UNROLL for (; z < interior_end; z += 2) {
		step_two_layers(item, z, true, &a, &b);
	}
	NO_UNROLL for (; z < item->z_end; z += 2) step_two_layers(item, z, false, &a, &b);
}

// read_extent returns the union of the extents of the tiles tile-1 and tile.
// Those have all inputs of tile in the previous cycle, and all its layers two cycles earlier.
INLINE Extent read_extent(global const Extent *extents, BandLayout layout, ExtentTable table, int tile, uint group, int column) {
	Extent result = {0, 0, 0};
	UNROLL for (int i = tile - 1; i <= tile; i++) {
		if (column < 0 || i < table.first_tile || i >= table.first_tile + table.tile_count) continue;
		Extent extent = extents[get_extent_index(layout, table, i, group, column)];
		result.all = max(result.all, extent.all);
		result.right = max(result.right, extent.right);
		result.bottom = max(result.bottom, extent.bottom);
	}
	return result;
}

// old_extents and stale_extents are those of one and two cycles earlier.
// The work-groups along y take the pairs of a tile and a chunk from first_task on.
typedef struct {
	BandLayout layout;
	CycleState state;
	ExtentTable old_extents, stale_extents;
	uint old_layer_count, column_count, chunk_length, first_task;
} StepParameters;

// find_z_end returns the z from which a tile, row group and column can be skipped:
// all its new words are zero, and so are the words that they would replace.
INLINE int find_z_end(global const Extent *extents, global const Extent *previous_band_extents, StepParameters p, int tile, uint group, int column) {
	uint last_group = p.layout.group_count - 1, upper_group = group > 0 ? group - 1 : last_group;
	global const Extent *upper_extents = group > 0 ? extents : previous_band_extents;
	Extent own = read_extent(extents, p.layout, p.old_extents, tile, group, column);
	Extent left = read_extent(extents, p.layout, p.old_extents, tile, group, column - 1);
	Extent upper = read_extent(upper_extents, p.layout, p.old_extents, tile, upper_group, column);
	Extent upper_left = read_extent(upper_extents, p.layout, p.old_extents, tile, upper_group, column - 1);
	int old_z_end = max(max(own.all, left.right), max(upper.bottom, min(upper_left.bottom, upper_left.right)));
	int z_end = max(old_z_end > 0 ? old_z_end + 1 : 0, read_extent(extents, p.layout, p.stale_extents, tile, group, column).all);
	if (group == last_group) {
		// This group also writes the previous band's rows.
		z_end = max(z_end, read_extent(previous_band_extents, p.layout, p.state.extents, tile, group, column).bottom);
		z_end = max(z_end, read_extent(previous_band_extents, p.layout, p.stale_extents, tile, group, column).bottom);
	}
	return z_end;
}

KERNEL step_band(global const ulong *restrict old_band, global ulong *restrict new_band, global ulong *restrict row_halo,
	global Extent *extents, global const Extent *previous_band_extents, global uint *counters, StepParameters p) {
	ExtentTable table = p.state.extents;
	uint task = p.first_task + get_group_id(1), index = get_global_id(0), brick = index / p.layout.group_rows;
	uint column = brick % p.column_count, group = brick / p.column_count, row = group * p.layout.group_rows + index % p.layout.group_rows;
	int tile = table.first_tile + task % table.tile_count;

	WorkItem item;
	item.cycle = p.state.cycle;
	item.w_begin = tile * TILE_SLABS - table.w_skew;
	int chunk_begin = task / table.tile_count * p.chunk_length - item.cycle % p.chunk_length, z_begin = max(chunk_begin, 0);
	int chunk_end = min(chunk_begin + (int)p.chunk_length, IS_3D ? item.cycle + 1 : min(item.cycle + 1, item.w_begin + TILE_SLABS));
	if (z_begin >= chunk_end || row >= p.layout.band_rows) return;
	item.z_end = min(find_z_end(extents, previous_band_extents, p, tile, group, column), chunk_end);
	if (z_begin >= item.z_end) return;

	item.own = old_band + get_band_offset(p.layout, column, 0, (int)row - HALO_ROWS);
	// Column 0 has no previous column. Any words will do, because they affect only the cells that own_mask clears.
	item.left = old_band + get_band_offset(p.layout, max(column, 1u) - 1, 0, (int)row - HALO_ROWS);
	item.brick_words = p.layout.band_rows + HALO_ROWS;
	item.band_out = new_band + get_band_offset(p.layout, column, 0, row);
	item.band_halo_out = item.band_out - p.layout.band_rows;
	UNROLL for (int k = 0; k < INPUT_SLABS; k++) item.offsets[k] = get_layer_index(z_begin - 2, item.w_begin + k - CENTER_SLAB) * item.brick_words;
	UNROLL for (int k = 0; k < TILE_SLABS; k++) item.row_halo[k] = row_halo + get_halo_offset(p.layout, p.state, column, get_layer_index(z_begin, item.w_begin + k), row);
	item.swaps_halo = is_halo_row(p.layout, p.state, row);
	item.own_mask = get_own_mask(p.layout, column);
	OPAQUE("l", item.own);
	OPAQUE("l", item.left);
	OPAQUE("l", item.band_out);
	OPAQUE("l", item.band_halo_out);
	item.zero_layer = p.old_layer_count;
	item.count = item.used_bits = item.nonzero_z_end = 0;
	step_chunk(&item, z_begin);
	if (item.count > 0) expand_extent(extents, p.layout, table, tile, column, row, item.nonzero_z_end, item.used_bits);
	add_count(counters, item.cycle, item.count);
}
