package hyper

import (
	"hash/maphash"
	"math"
	"slices"

	"conwaycubes/bitgrid/internal/memory"
)

// A nodeID identifies a diagram in a nodeStore. A diagram maps each list of counts
// (c₀, c₁, …) to a layer, where cᵢ of the layer's extra coordinates are at distance i from the start.
//
//   - A node has a positive ID, and a child for each value of the first count. That child
//     is the diagram for the remaining counts. The last child also applies to all larger values.
//   - A leaf has a negative ID. It maps to its layer if all counts are 0, and to an empty layer otherwise.
//
// Within one store, equal diagrams have equal IDs.
type nodeID int32

// empty is the diagram whose layers are all zero.
const empty nodeID = 0

func (id nodeID) isNode() bool { return id > 0 }
func (id nodeID) isLeaf() bool { return id < 0 }

// sumPlanes is 64 sums, as the bit planes for 1, 2 and 4. Sums saturate at 5.
type sumPlanes [3]uint64

// A nodeStore holds hash-consed nodes and leaves. A leaf is a layer of cells or a layer of sums.
type nodeStore struct {
	tracker   *resourceTracker
	allocator bumpAllocator
	unique    uniqueTable
	computed  computedTable
	hashSeed  maphash.Seed

	// A node is stored as its child count, followed by its children. Its ID is its offset in nodePages.
	nodePages  [][]nodeID
	nextNodeID nodeID

	cellLeaves, sumLeaves leafPages
	childStack            []nodeID // the children of the nodes under construction, innermost last
}

const (
	nodePageShift = 13
	nodePageSize  = 1 << nodePageShift
	leafPageWords = 1 << 12
)

// leafPages holds leaves of leafWords words each, 1<<pageShift to a page.
// The slot at index leafCount is the buffer for the leaf under construction.
type leafPages struct {
	pages                [][]uint64
	leafWords, pageShift int
	leafCount            int
}

func (p *leafPages) reset(leafWords int) {
	*p = leafPages{pages: p.pages[:0], leafWords: leafWords}
	for int64(leafWords)<<(p.pageShift+1) <= leafPageWords {
		p.pageShift++
	}
}

func (p *leafPages) slot(index int) []uint64 {
	return p.pages[index>>p.pageShift][index&(1<<p.pageShift-1)*p.leafWords:][:p.leafWords]
}

// reset deletes all diagrams, and sets the length of a layer of cells to layerWords.
func (s *nodeStore) reset(layerWords int) {
	s.allocator.reset()
	clear(s.unique.arena.Words)
	clear(s.computed.entries)
	s.computed.ensureCapacity(s.tracker, initialSlotCount)
	s.unique.entryCount = 0
	s.nodePages = s.nodePages[:0]
	s.nextNodeID = 0
	s.hashSeed = maphash.MakeSeed()
	s.cellLeaves.reset(layerWords)
	s.sumLeaves.reset(layerWords * len(sumPlanes{}))
}

func (s *nodeStore) free() {
	s.allocator.free(s.tracker)
	s.tracker.freeArena(&s.unique.arena)
	s.tracker.freeArena(&s.computed.arena)
}

func (s *nodeStore) children(node nodeID) []nodeID {
	record := s.nodePages[node>>nodePageShift][node&(nodePageSize-1):]
	return record[1 : 1+record[0]]
}

// expandChildren returns the children of any diagram. Those of a leaf or
// of empty are implicit, so it writes them to buffer.
func (s *nodeStore) expandChildren(id nodeID, buffer *[2]nodeID) []nodeID {
	if id.isNode() {
		return s.children(id)
	}
	*buffer = [2]nodeID{id, empty}
	if id == empty {
		return buffer[:1]
	}
	return buffer[:]
}

func childAt(children []nodeID, count int) nodeID { return children[min(count, len(children)-1)] }

func (s *nodeStore) child(id nodeID, count int) nodeID {
	return childAt(s.expandChildren(id, new([2]nodeID)), count)
}

// zeroCountLeaf returns the leaf of the diagram id for counts that are all 0, or empty.
func (s *nodeStore) zeroCountLeaf(id nodeID) nodeID {
	for id.isNode() {
		id = s.children(id)[0]
	}
	return id
}

// internNode returns the canonical diagram for children, and stores it if it is new.
func (s *nodeStore) internNode(children []nodeID) nodeID {
	for len(children) > 1 && children[len(children)-1] == children[len(children)-2] {
		children = children[:len(children)-1]
	}
	isEmpty := len(children) == 1 && children[0] == empty
	isLeaf := len(children) == 2 && children[0].isLeaf() && children[1] == empty
	if isEmpty || isLeaf {
		return children[0]
	}
	if !s.tracker.recordWork(len(children)) {
		return empty
	}
	return s.unique.findOrInsert(s.tracker, hashIDs(children),
		func(id nodeID) bool { return id.isNode() && slices.Equal(s.children(id), children) },
		func() nodeID { return s.appendNode(children) })
}

// popNode removes s.childStack[stackBase:] and interns it as a node.
func (s *nodeStore) popNode(stackBase int) nodeID {
	id := s.internNode(s.childStack[stackBase:])
	s.childStack = s.childStack[:stackBase]
	return id
}

func (s *nodeStore) appendNode(children []nodeID) nodeID {
	if int(s.nextNodeID)+len(children) >= len(s.nodePages)*nodePageSize {
		if len(s.nodePages) == math.MaxInt32/nodePageSize {
			s.tracker.err = errBudgetExceeded // nodeID would overflow
			return empty
		}
		page := s.allocator.allocate(s.tracker, nodePageSize/2)
		if page == nil {
			return empty
		}
		s.nextNodeID = nodeID(max(1, len(s.nodePages)*nodePageSize))
		s.nodePages = append(s.nodePages, memory.Reinterpret[nodeID](page))
	}
	id := s.nextNodeID
	record := s.nodePages[id>>nodePageShift][id&(nodePageSize-1):]
	childCount := copy(record[1:], children)
	record[0] = nodeID(childCount)
	s.nextNodeID += 1 + record[0]
	return id
}

// The ID of a leaf is ^(index<<1 | kind), where index is its slot in the leafPages of that kind.
const (
	cellLeafKind nodeID = iota
	sumLeafKind
)

// leafWords returns the contents of leaf, which must not be empty.
func (s *nodeStore) leafWords(leaf nodeID) []uint64 {
	if ^leaf&1 == cellLeafKind {
		return s.cellLeaves.slot(int(^leaf >> 1))
	}
	return s.sumLeaves.slot(int(^leaf >> 1))
}

func (s *nodeStore) leafSums(leaf nodeID) []sumPlanes {
	return memory.Reinterpret[sumPlanes](s.leafWords(leaf))
}

// internCells returns the leaf for the cells that fill writes to an uninitialized layer.
func (s *nodeStore) internCells(fill func(cells []uint64)) nodeID {
	return s.internLeaf(&s.cellLeaves, cellLeafKind, fill)
}

// internSums returns the leaf for the sums that fill writes to an uninitialized layer.
func (s *nodeStore) internSums(fill func(sums []sumPlanes)) nodeID {
	return s.internLeaf(&s.sumLeaves, sumLeafKind, func(words []uint64) { fill(memory.Reinterpret[sumPlanes](words)) })
}

func (s *nodeStore) internLeaf(p *leafPages, kind nodeID, fill func([]uint64)) nodeID {
	if p.leafCount == math.MaxInt32/2 {
		s.tracker.err = errBudgetExceeded // nodeID would overflow
	}
	if !s.tracker.recordWork(p.leafWords) {
		return empty
	}
	if p.leafCount>>p.pageShift == len(p.pages) {
		page := s.allocator.allocate(s.tracker, p.leafWords<<p.pageShift)
		if page == nil {
			return empty
		}
		p.pages = append(p.pages, page)
	}
	words := p.slot(p.leafCount)
	newID := ^(nodeID(p.leafCount)<<1 | kind)
	fill(words)
	if !slices.ContainsFunc(words, func(word uint64) bool { return word != 0 }) {
		return empty
	}
	hash := uint32(maphash.Bytes(s.hashSeed, memory.Reinterpret[byte](words)))
	return s.unique.findOrInsert(s.tracker, hash,
		func(id nodeID) bool { return id.isLeaf() && slices.Equal(s.leafWords(id), words) },
		func() nodeID {
			p.leafCount++
			return newID
		})
}

// memoize returns the result of op on operands from the computed table.
// On a miss it calls compute and caches the result.
func (s *nodeStore) memoize(op operation, operands [3]nodeID, compute func() nodeID) nodeID {
	if s.tracker.err != nil {
		return empty
	}
	hash := hashIDs(operands[:])
	if entry := s.computed.slot(op, hash); entry.operands == operands {
		return entry.result
	}
	result := compute()
	s.computed.ensureCapacity(s.tracker, s.unique.entryCount)
	*s.computed.slot(op, hash) = computedEntry{operands, result}
	return result
}

// mapLeaves copies the diagram of cells id from source to s, replacing each leaf with the result of
// transform. Results are cached by id alone, so source and transform must not change between resets.
func (s *nodeStore) mapLeaves(source *nodeStore, id nodeID, transform func(cells []uint64) nodeID) nodeID {
	if id == empty {
		return empty
	}
	return s.memoize(opMapLeaves, [3]nodeID{id}, func() nodeID {
		if id.isLeaf() {
			return transform(source.leafWords(id))
		}
		stackBase := len(s.childStack)
		for _, child := range source.children(id) {
			mapped := s.mapLeaves(source, child, transform)
			s.childStack = append(s.childStack, mapped)
		}
		return s.popNode(stackBase)
	})
}

// allocateLayer returns an uninitialized layer of cells that is valid until the next reset.
// On failure it sets the tracker's error and returns nil.
func (s *nodeStore) allocateLayer() []uint64 {
	return s.allocator.allocate(s.tracker, s.cellLeaves.leafWords)
}

// unionCellLeaves sets the layer union to the bitwise OR of all leaves of cells.
func (s *nodeStore) unionCellLeaves(union []uint64) {
	clear(union)
	for index := range s.cellLeaves.leafCount {
		for i, word := range s.cellLeaves.slot(index) {
			union[i] |= word
		}
	}
}
