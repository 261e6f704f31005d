package reference

// NextLayer writes the next cycle of one layer to next. neighborhood holds the current
// layer at its middle index, and the adjacent layers: three in all in 3D, and nine in 4D.
//
// All layers have rows of width bytes, which are 1 for an active cell. The border
// cells of next are not written, because some of their neighbors are unknown.
func NextLayer(next []byte, neighborhood [][]byte, width int) {
	// The number of layers that have an active cell at each x and y.
	layerSums := make([]byte, len(next))
	for _, layer := range neighborhood {
		for i, cell := range layer[:len(layerSums)] {
			layerSums[i] += cell
		}
	}
	current := neighborhood[len(neighborhood)/2]
	for row := width; row+width < len(next); row += width {
		above := layerSums[row-width : row]
		middle := layerSums[row : row+width]
		below := layerSums[row+width : row+2*width]
		for x := 1; x < width-1; x++ {
			aboveSum := above[x-1] + above[x] + above[x+1]
			middleSum := middle[x-1] + middle[x] + middle[x+1]
			belowSum := below[x-1] + below[x] + below[x+1]
			neighborCount := aboveSum + middleSum + belowSum - current[row+x]
			var active byte
			if neighborCount == 3 {
				active = 1
			}
			if neighborCount == 2 {
				active = current[row+x]
			}
			next[row+x] = active
		}
	}
}
