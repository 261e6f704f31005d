package hyper

import "conwaycubes/bitgrid/internal/memory"

const initialSlotCount = 256

// A uniqueTable is a hash table with linear probing that finds a node or leaf by its contents.
// A slot has the hash in its high 32 bits and the ID in its low 32 bits. A free slot is 0.
type uniqueTable struct {
	arena      memory.Arena
	entryCount int
}

// findOrInsert returns the ID with the given hash for which matches is true. If there
// is none, it inserts and returns the result of create. On failure it returns empty.
func (u *uniqueTable) findOrInsert(
	t *resourceTracker,
	hash uint32,
	matches func(nodeID) bool,
	create func() nodeID,
) nodeID {
	if u.entryCount >= len(u.arena.Words)/4*3 && !u.grow(t) {
		return empty
	}
	slots := u.arena.Words
	for i := int(hash) & (len(slots) - 1); ; i = (i + 1) & (len(slots) - 1) {
		slot := slots[i]
		if slot == 0 {
			id := create()
			if id != empty {
				slots[i] = uint64(hash)<<32 | uint64(uint32(id))
				u.entryCount++
			}
			return id
		}
		if uint32(slot>>32) == hash && matches(nodeID(slot)) {
			return nodeID(slot)
		}
	}
}

func (u *uniqueTable) grow(t *resourceTracker) bool {
	arena := t.allocateArena(max(2*len(u.arena.Words), initialSlotCount))
	slots := arena.Words
	if slots == nil {
		return false
	}
	for _, slot := range u.arena.Words {
		if slot != 0 {
			i := int(slot>>32) & (len(slots) - 1)
			for slots[i] != 0 {
				i = (i + 1) & (len(slots) - 1)
			}
			slots[i] = slot
		}
	}
	t.freeArena(&u.arena)
	u.arena = arena
	return true
}

// A computedTable is a direct-mapped cache of the results of operations on up to three IDs.
//
// An entry does not store its operation. The operation is added to the hash of the
// operands instead, so different operations on the same operands use different slots.
type computedTable struct {
	arena   memory.Arena
	entries []computedEntry
}

type computedEntry struct {
	operands [3]nodeID // the key: all empty in a free entry, and never in a lookup
	result   nodeID
}

// An operation is an opcode in the computedTable. It must be less than initialSlotCount.
type operation uint32

func hashIDs(ids []nodeID) uint32 {
	var hash uint64
	for _, id := range ids {
		hash = (hash + uint64(uint32(id)) + 1) * 0x9E3779B97F4A7C15
		hash ^= hash >> 29
	}
	return uint32(hash >> 32)
}

// slot returns the entry for op and the hash of its operands. The pointer is valid until the table grows.
func (c *computedTable) slot(op operation, hash uint32) *computedEntry {
	return &c.entries[int(hash+uint32(op))&(len(c.entries)-1)]
}

// ensureCapacity doubles the table if it has fewer than minEntryCount entries.
func (c *computedTable) ensureCapacity(t *resourceTracker, minEntryCount int) {
	if minEntryCount <= len(c.entries) {
		return
	}
	const entryWords = 2
	old := *c
	arena := t.allocateArena(entryWords * max(2*len(c.entries), initialSlotCount))
	if arena.Words == nil {
		return
	}
	c.arena = arena
	c.entries = memory.Reinterpret[computedEntry](arena.Words)
	for i, entry := range old.entries {
		if entry.operands != [3]nodeID{} {
			hash := hashIDs(entry.operands[:])
			op := operation((i - int(hash)) & (len(old.entries) - 1))
			*c.slot(op, hash) = entry
		}
	}
	t.freeArena(&old.arena)
}
