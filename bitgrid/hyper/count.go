package hyper

import (
	"math/big"
	"math/bits"
	"slices"
)

// A generatingFunction is the exponential generating function of a diagram's
// population in the number m of extra axes, as a sum of terms.
type generatingFunction []term

// A term is coefficient · xᵖ/p! · e^(rate·x), where p is its degree. For m axes it
// counts coefficient · C(m, p) · rate^(m-p) cells: p coordinates are fixed, and
// each of the others has rate possible values.
type term struct {
	rate, degree int32
	coefficient  *big.Int
}

// A cellCounter computes and caches the generating functions of the diagrams in store.
type cellCounter struct {
	store         *nodeStore
	extraDims     int
	cache         map[nodeID]generatingFunction
	reservedBytes int          // the memory reserved for cache
	binomials     [][]*big.Int // the rows of Pascal's triangle
}

// countCells returns the number of active cells of the diagram root with extraDims extra axes.
func countCells(store *nodeStore, root nodeID, extraDims int) *big.Int {
	c := cellCounter{store: store, extraDims: extraDims, cache: map[nodeID]generatingFunction{}}
	defer func() { store.tracker.releaseBytes(c.reservedBytes) }()
	total := new(big.Int)
	for _, t := range c.combineChildren(store.expandChildren(root, new([2]nodeID)), 1) {
		freeAxisCount := int64(extraDims) - int64(t.degree)
		cellCount := new(big.Int).Exp(big.NewInt(int64(t.rate)), big.NewInt(freeAxisCount), nil)
		cellCount.Mul(cellCount, t.coefficient)
		cellCount.Mul(cellCount, new(big.Int).Binomial(int64(extraDims), int64(t.degree)))
		total.Add(total, cellCount)
	}
	return total
}

// computeFunction returns the generating function of the diagram id, which starts at a distance of at least 1.
func (c *cellCounter) computeFunction(id nodeID) generatingFunction {
	const workWords = 64 // the approximate cost of one call
	function, cached := c.cache[id]
	if cached || id == empty || !c.store.tracker.recordWork(workWords) {
		return function
	}
	if id.isNode() {
		function = c.combineChildren(c.store.children(id), 2)
	} else {
		var population int64
		for _, word := range c.store.leafWords(id) {
			population += int64(bits.OnesCount64(word))
		}
		function = generatingFunction{{coefficient: big.NewInt(population)}}
	}
	const entryBytes, termBytes = 192, 384 // twice the live size, to allow for garbage
	bytes := entryBytes + termBytes*len(function)
	if c.store.tracker.reserveBytes(bytes) {
		c.cache[id] = function
		c.reservedBytes += bytes
	}
	return function
}

// combineChildren returns the generating function of the node with the given children. multiplicity
// is the number of coordinate values at the node's distance: 1 at distance 0, and 2 at any other.
//
// The child for the count k is multiplied by (multiplicity·x)ᵏ/k!, and those factors add up to
// e^(multiplicity·x). So the last child is applied to every k, and each earlier child replaces it at its own k.
func (c *cellCounter) combineChildren(children []nodeID, multiplicity int32) (total generatingFunction) {
	var factor, product big.Int
	addTerm := func(rate, degree int32, coefficient *big.Int) {
		i := slices.IndexFunc(total, func(t term) bool { return t.rate == rate && t.degree == degree })
		if i < 0 {
			i = len(total)
			total = append(total, term{rate: rate, degree: degree, coefficient: new(big.Int)})
		}
		total[i].coefficient.Add(total[i].coefficient, coefficient)
	}
	addChild := func(k int, function generatingFunction, sign int64) {
		for _, t := range function {
			if degree := int(t.degree) + k; degree <= c.extraDims {
				factor.Mul(c.binomial(degree, k), big.NewInt(sign))
				factor.Lsh(&factor, uint(k*int(multiplicity-1)))
				product.Mul(&factor, t.coefficient)
				addTerm(t.rate, int32(degree), &product)
			}
		}
	}
	last := c.computeFunction(children[len(children)-1])
	for _, t := range last {
		addTerm(t.rate+multiplicity, t.degree, t.coefficient)
	}
	for k, child := range children[:len(children)-1] {
		addChild(k, c.computeFunction(child), 1)
		addChild(k, last, -1)
	}
	return slices.DeleteFunc(total, func(t term) bool { return t.coefficient.Sign() == 0 })
}

func (c *cellCounter) binomial(n, k int) *big.Int {
	for rowIndex := len(c.binomials); rowIndex <= n; rowIndex++ {
		row := slices.Repeat([]*big.Int{big.NewInt(1)}, rowIndex+1)
		for i := 1; i < rowIndex; i++ {
			row[i] = new(big.Int).Add(c.binomials[rowIndex-1][i-1], c.binomials[rowIndex-1][i])
		}
		c.binomials = append(c.binomials, row)
	}
	return c.binomials[n][k]
}
