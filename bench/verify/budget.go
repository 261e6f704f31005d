package verify

import (
	"context"
	"math"
	"sort"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/bitmap"
)

// maxObserverBytes is the value at which the results of Observer.Bytes saturate.
const maxObserverBytes = 1 << 62

// A memoryReservation is an Observer without taps. It adds its value, in bytes, to a plan.
type memoryReservation float64

func (r memoryReservation) Bytes(int) uint64                        { return uint64(min(r, maxObserverBytes)) }
func (memoryReservation) Taps(bitgrid.Sweep) ([]bitgrid.Tap, error) { return nil, nil }

// pointBytes is the size of one element of the start argument of Reference.New.
const pointBytes = 16

// estimateMaxBytes returns an upper bound on the memory of the reference and of its trace over n cycles.
func (c *comparison) estimateMaxBytes(n int) float64 {
	size := c.start.Bounds().Size()
	population := c.start.Population()
	dims := c.options.Dims
	// A cycle's size increases with t, so the right Riemann sum up to n+1 exceeds the sum over the cycles.
	const intervalCount = 16
	traceBytes, interval := 0.0, (float64(n)+1)/intervalCount
	for i := range intervalCount {
		t := float64(i+1) * interval
		layerBytes := bitmap.MaxBytes(float64(size.X)+2*t, float64(size.Y)+2*t)
		traceBytes += interval * math.Pow(t+1, float64(dims-2)) / float64(dims-2) * layerBytes
	}
	return pointBytes*float64(population) + c.reference.Bytes(size, population, dims, n) + traceBytes
}

// checkBudget returns the plan of the comparison, or an error if an argument is invalid or the comparison cannot fit.
func (c *comparison) checkBudget(ctx context.Context) (bitgrid.Plan, error) {
	newPlan := func(n int, reservedBytes float64) (bitgrid.Plan, error) {
		options := c.options
		options.Observer = memoryReservation(reservedBytes)
		return bitgrid.NewPlan(ctx, c.start, n, options)
	}
	plan, err := newPlan(c.cycles, 0)
	if err == nil && c.reference.StepBytes == nil {
		plan, err = newPlan(c.cycles, c.estimateMaxBytes(c.cycles))
	}
	if err != nil || plan.Fits() {
		return plan, err
	}
	memoryErr := &bitgrid.MemoryError{Cycles: c.cycles, Need: plan.Memory, Budget: plan.Budget}
	if plan.DeviceMemory > plan.DeviceBudget {
		memoryErr.Need = plan.DeviceMemory
		memoryErr.Budget = plan.DeviceBudget
		memoryErr.OnDevice = true
	}
	const searchLimit = 1 << 16 // cycles, whose trace takes a petabyte even in 3D
	firstTooLarge := sort.Search(min(c.cycles, searchLimit), func(n int) bool {
		if c.estimateMaxBytes(n) > float64(plan.Budget) {
			return true
		}
		shorter, err := newPlan(n, c.estimateMaxBytes(n))
		return err != nil || !shorter.Fits()
	})
	memoryErr.MaxCycles = firstTooLarge - 1
	return plan, memoryErr
}
