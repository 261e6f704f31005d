// Package verify compares the engine with a reference solver. [Run] compares
// every cell of a short run, an [Audit] samples a run of any length,
// and a [DoubleCheck] compares two runs with each other.
package verify

import (
	"cmp"
	"context"
	"math"
	"time"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// A Report is the result of a comparison that passed.
type Report struct {
	Active    int64         // the count of the last cycle
	Reference time.Duration // the time of the reference's steps
	Kernels   []Timing
}

// A Timing is the time that one kernel took for the same cycles as the reference.
type Timing struct {
	Kernel string
	Time   time.Duration
}

// A comparison is the arguments of Run.
type comparison struct {
	start     *pattern.Pattern
	cycles    int
	reference Reference
	options   bitgrid.Options // a result of selectEngineOptions
}

// Run compares every cell and count of n cycles with the reference.
//
// In 3 and 4 dimensions it compares two sweeps for each kernel: one with the engine's default sizes, and
// one with small bands and tiles. The kernels are that of o.Device if it is set, otherwise o.Kernel if it names
// one, otherwise all that this CPU supports. In 2, 5 and 6 dimensions it compares package hyper, which the
// report calls the kernel "diagram".
//
// A difference is a [*Mismatch], and a comparison that does not fit the memory budget
// is a [*bitgrid.MemoryError]. The reference checks ctx only between its cycles.
func Run(ctx context.Context, start *pattern.Pattern, n int, ref Reference, o bitgrid.Options) (Report, error) {
	c := &comparison{start, n, ref, selectEngineOptions(o)}
	if dims := c.options.Dims; dims != 3 && dims != 4 {
		return c.compareDiagram(ctx, o.Progress)
	}
	plan, err := c.checkBudget(ctx)
	if err != nil {
		return Report{}, err
	}
	trace, err := c.recordTrace(ctx, o.Progress)
	if err != nil {
		return Report{}, err
	}
	report := Report{Active: trace.cycles[n].population, Reference: trace.stepTime}
	for _, name := range c.listKernels(plan) {
		report.Kernels = append(report.Kernels, Timing{name, math.MaxInt64})
		options := c.optionsForKernel(name)
		for _, options := range []bitgrid.Options{options, c.withSmallTiles(options)} {
			if err := c.compareSweep(ctx, trace, name, options); err != nil {
				return Report{}, err
			}
		}
	}
	return report, c.timeKernels(ctx, &report)
}

// selectEngineOptions returns o for a run in this process alone, without a work directory or callbacks.
// Its Dims is explicit, and its Device is nil if that selects the CPU.
func selectEngineOptions(o bitgrid.Options) bitgrid.Options {
	o.Dims = cmp.Or(o.Dims, 4)
	o.WorkDir = ""
	o.Ranks = nil
	o.Progress = nil
	o.Watch = nil
	o.Observer = nil
	o.Observers = nil
	if o.Device != nil && o.Device.Engine() == nil {
		o.Device = nil
	}
	return o
}

// listKernels returns the names of the kernels to compare, given the plan for c.options.
func (c *comparison) listKernels(plan bitgrid.Plan) (names []string) {
	if c.options.Device != nil || cmp.Or(c.options.Kernel, kernel.Auto) != kernel.Auto {
		return []string{plan.Kernel}
	}
	for _, k := range kernel.Supported() {
		names = append(names, k.Name())
	}
	return names
}

// optionsForKernel returns the options that select an element of listKernels.
func (c *comparison) optionsForKernel(name string) bitgrid.Options {
	options := c.options
	if options.Device == nil {
		options.Kernel = name
	}
	return options
}

// withSmallTiles returns o with sizes that give a short run as many bands and tiles as a long one.
func (c *comparison) withSmallTiles(o bitgrid.Options) bitgrid.Options {
	const bandCount = 64
	const maxBandRowCount = 40
	const tilesPerAxis = 8
	size := c.start.Bounds().Size()
	o.BandRows = min(1+(max(size.X, size.Y)+2*c.cycles)/bandCount, maxBandRowCount)
	o.TileSide = 3 + min(c.cycles, 200)/tilesPerAxis
	return o
}

// timeKernels sets each time in report.Kernels to the minimum of several runs. It alternates the kernels, so
// that warm-up affects none of the minima, and stops after 1/referenceTimeDivisor of the reference's time.
func (c *comparison) timeKernels(ctx context.Context, report *Report) error {
	const minDuration = 5 * time.Millisecond
	const referenceTimeDivisor = 50
	const maxRepetitionCount = 500
	deadline := time.Now().Add(max(minDuration, report.Reference/referenceTimeDivisor))
	for pass := 0; pass == 0 || pass < maxRepetitionCount && time.Now().Before(deadline); pass++ {
		for i := range report.Kernels {
			timing := &report.Kernels[i]
			options := c.optionsForKernel(timing.Kernel)
			startTime := time.Now()
			active, err := bitgrid.Count(ctx, c.start, c.cycles, options)
			timing.Time = min(timing.Time, time.Since(startTime))
			if err != nil {
				return err
			}
			// Count runs kernel routines that Series does not: those that step without counting.
			if active != report.Active {
				return newCountMismatch(c.cycles, timing.Kernel, active, report.Active)
			}
		}
	}
	return nil
}
