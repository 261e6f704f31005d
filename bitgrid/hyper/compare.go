package hyper

import "image"

// A diagram is the cells of one cycle.
type diagram struct {
	store *nodeStore
	tiles tileList // the tiles that every leaf stores
	root  nodeID
}

// findTranslation reports whether b has exactly the cells of a after a translation by whole
// tiles, and returns that translation in cells. Both tile lists must be padded.
// It compares only the layers whose counts add up to extraDims, because a diagram for
// all dimensions also has others. The result is invalid if the tracker's error is set.
func findTranslation(a, b diagram, extraDims int) (translation image.Point, ok bool) {
	c := diagramComparison{a: a, b: b}
	ok = c.equalNodes(equalityKey{a.root, b.root, extraDims})
	a.store.tracker.releaseBytes(equalityEntryBytes * len(c.knownEqual))
	return image.Pt(c.translation.X, c.translation.Y*tileHeight), ok
}

// A diagramComparison holds the state of one call of findTranslation.
type diagramComparison struct {
	a, b           diagram
	translation    image.Point // the offset from a to b in x and tile rows; set by the first pair of nonempty leaves
	hasTranslation bool
	knownEqual     map[equalityKey]bool
}

// An equalityKey is a subdiagram of a and one of b, restricted to the counts that add up to remainingDims.
type equalityKey struct {
	a, b          nodeID
	remainingDims int
}

// equalityEntryBytes is an upper estimate of the memory for one entry of knownEqual.
const equalityEntryBytes = 64

func (c *diagramComparison) equalNodes(key equalityKey) bool {
	storeA, storeB := c.a.store, c.b.store
	tracker := storeA.tracker
	if key.remainingDims == 0 {
		return c.equalLeaves(storeA.zeroCountLeaf(key.a), storeB.zeroCountLeaf(key.b))
	}
	if !key.a.isNode() && !key.b.isNode() || c.knownEqual[key] {
		return true // a leaf gives an empty layer if any count is nonzero
	}
	for count := range key.remainingDims + 1 {
		if !tracker.recordWork(1) {
			return false
		}
		childKey := equalityKey{
			a:             storeA.child(key.a, count),
			b:             storeB.child(key.b, count),
			remainingDims: key.remainingDims - count,
		}
		if !c.equalNodes(childKey) {
			return false
		}
	}
	if tracker.reserveBytes(equalityEntryBytes) {
		if c.knownEqual == nil {
			c.knownEqual = map[equalityKey]bool{}
		}
		c.knownEqual[key] = true
	}
	return true
}

func (c *diagramComparison) equalLeaves(a, b nodeID) bool {
	if a == empty || b == empty {
		return a == b
	}
	scannerA := tileScanner{layer: c.a.store.leafWords(a), spans: c.a.tiles}
	scannerB := tileScanner{layer: c.b.store.leafWords(b), spans: c.b.tiles}
	for c.a.store.tracker.recordWork(1) {
		positionA, wordA := scannerA.nextWord()
		positionB, wordB := scannerB.nextWord()
		if wordA == 0 || wordA != wordB {
			return wordA == wordB
		}
		if !c.hasTranslation {
			c.translation = positionB.Sub(positionA)
			c.hasTranslation = true
		}
		if positionB.Sub(positionA) != c.translation {
			break
		}
	}
	return false
}
