// Package costmodel estimates the work, the boundary sizes and the time of a run
// from its geometry. They depend on the cells, so the constants are fitted to chaotic starts.
package costmodel

import (
	"math"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

// EstimateCellWrites returns the number of cells that an engine writes in a run, excluding those that it skips.
func EstimateCellWrites(domain *geometry.Domain) float64 {
	// The light cone is full over the start's bounds, and partly filled at its sides and corners.
	// Rounding to whole columns and bands adds to the start's size.
	sideFill, cornerFill := 0.94, 0.73
	widthPadding, heightPadding := 31.0, 8.0
	if domain.Symmetry.Is3D {
		sideFill, cornerFill = 0.56, 0.24
		widthPadding, heightPadding = 48, 32
	}
	width := float64(domain.Width) + widthPadding
	height := float64(domain.Height) + heightPadding
	return domain.SumOverLayers(geometry.Quadratic{
		Constant: width * height,
		Linear:   sideFill * 2 * (width + height),
		Square:   cornerFill * 4,
	})
}

// EstimateSeconds returns the time of a whole run in a single strip.
func EstimateSeconds(domain *geometry.Domain, throughput engine.Throughput) float64 {
	return EstimateCellWrites(domain) / float64(throughput)
}

// relativeDensity returns the density of active cells relative to the center, given the falloff of integrateRows.
func relativeDensity(symmetry geometry.Symmetry, falloff float64) float64 {
	if symmetry.Is3D {
		return falloff * falloff
	}
	return math.Pow(falloff, 0.4)
}

// integrateRows returns the sum of rowWeight over all layers and cycles of the light cone at skewedX. Its
// arguments are a layer's rows within the start's bounds and outside them, and a falloff along x, which is
// 1 within the start's bounds and 0 at the light cone's surface.
func integrateRows(
	domain *geometry.Domain, skewedX float64, rowWeight func(innerRows, outerRows, falloff float64) float64,
) (sum float64) {
	const sampleCount = 24
	firstCycle := max(0, (skewedX-float64(domain.Width))/2)
	step := max(0, float64(domain.Cycles)+0.5-firstCycle) / sampleCount
	for i := range sampleCount {
		t := firstCycle + (float64(i)+0.5)*step
		layerCount := step * (t + 1)
		if !domain.Symmetry.Is3D {
			layerCount *= (t + 2) / 2
		}
		distance := min(1, max(0, t-skewedX, skewedX-t-float64(domain.Width))/(t+1e-9))
		sum += layerCount * rowWeight(float64(domain.Height), 2*t, 1-distance*math.Sqrt(distance))
	}
	return sum
}

// CumulativeWork has, at index i, the fraction of a run's work that is in the columns before i. Its last element is 1.
type CumulativeWork []float64

// NewCumulativeWork returns the distribution of the work of domain over its columns.
func NewCumulativeWork(domain *geometry.Domain) CumulativeWork {
	work := make(CumulativeWork, domain.FullStrip().End+1)
	for column := range len(work) - 1 {
		centerX := min((float64(column)+0.5)*geometry.ColumnCells, float64(domain.Width+2*domain.Cycles)-0.5)
		// Engines skip only a part of the empty cells.
		weighRows := func(innerRows, outerRows, falloff float64) float64 {
			return (innerRows + outerRows) * (0.2 + 0.8*relativeDensity(domain.Symmetry, falloff))
		}
		work[column+1] = work[column] + integrateRows(domain, centerX, weighRows)
	}
	for column := range work {
		work[column] /= work[len(work)-1]
	}
	return work
}

// Fraction returns the fraction of the work that is in strip.
func (w CumulativeWork) Fraction(strip geometry.Strip) float64 { return w[strip.End] - w[strip.First] }

// EstimateFileBytes returns the disk space of a compressed boundary, or 0 if its column is at either end of the domain.
func EstimateFileBytes(format boundary.Format) float64 {
	if format.Column == 0 || format.Column == format.Domain.FullStrip().End {
		return 0
	}
	const bytesPerFile = 8192 // the index and the last disk block
	symmetry := format.Domain.Symmetry
	// The coefficients are the compressed bytes of the two halo cells of one row.
	estimateRowBytes := func(innerRows, outerRows, falloff float64) float64 {
		if symmetry.Is3D { // the rows within the start's bounds are denser, and stay so further along x
			return 0.225*innerRows*falloff + 0.135*outerRows*relativeDensity(symmetry, falloff)
		}
		return 0.097 * (innerRows + outerRows) * relativeDensity(symmetry, falloff)
	}
	skewedX := float64(format.Column * geometry.ColumnCells)
	return bytesPerFile*float64(format.BandCount()) + integrateRows(&format.Domain, skewedX, estimateRowBytes)
}

// EstimateRawBytes returns the size of an uncompressed boundary, which is the traffic of an engine.MessageBoundary.
func EstimateRawBytes(format boundary.Format) float64 {
	countRows := func(innerRows, outerRows, _ float64) float64 { return innerRows + outerRows }
	rowCount := integrateRows(&format.Domain, float64(format.Column*geometry.ColumnCells), countRows)
	return 8 * rowCount / float64(format.Sizes.TileBricks)
}

// EstimatePeakDiskBytes returns the maximum disk space of rounds. A round reads one boundary while it writes the next.
func EstimatePeakDiskBytes(rounds []engine.Round) uint64 {
	peak := 0.0
	for _, round := range rounds {
		columns := round.Columns()
		inputBytes := EstimateFileBytes(round[0].Format(columns.First))
		outputBytes := EstimateFileBytes(round[0].Format(columns.End))
		peak = max(peak, inputBytes+outputBytes)
	}
	return uint64(min(peak, engine.MaxAddressableBytes))
}
