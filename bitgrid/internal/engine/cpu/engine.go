// Package cpu is the engine that computes cells on the host's processor. It
// chooses its own sizes from the caches, takes the order of its tasks from
// package schedule, and leaves the rule to package kernel.
//
// [Engine.SweepStrip] takes one band after another through all cycles. A [Box]
// holds all bands, and takes them through one cycle at a time.
package cpu

import (
	"context"
	"slices"
	"sync"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/kernel"
)

// This fails to compile unless the generated kernels have the halo width of the stored format.
var _ [geometry.HaloWidth]byte = [kernel.Margin]byte{}

// An Engine implements engine.Engine with one kernel.
type Engine struct {
	kernel kernel.Kernel
	// getCaches returns the caches of one worker, if threadCount threads run on this process's CPUs.
	getCaches func(threadCount int) cacheSizes
}

var supportedEngines = sync.OnceValue(func() (engines []Engine) {
	for _, k := range kernel.Supported() {
		engines = append(engines, Engine{kernel: k, getCaches: detectWorkerCaches})
	}
	return engines
})

// Select returns the engine of the kernel that kernel.Select returns for name.
func Select(name string) (*Engine, error) {
	k, err := kernel.Select(name)
	if err != nil {
		return nil, err
	}
	engines := supportedEngines()
	index := slices.IndexFunc(engines, func(e Engine) bool { return e.kernel.Name() == k.Name() })
	return &engines[index], nil
}

// Describe implements engine.Engine.
func (e *Engine) Describe() engine.Info {
	return engine.Info{
		Name:             e.kernel.Name(),
		ThreadThroughput: scaleKernelThroughput(nominalKernelThroughput(&e.kernel), geometry.Symmetry{}),
	}
}

func (e *Engine) newTuner(spec *engine.StripSpec, limits engine.Limits) tuner {
	return tuner{
		spec:        spec,
		kernel:      &e.kernel,
		caches:      e.getCaches(max(limits.HostThreadCount, limits.ThreadCount)),
		threadCount: limits.ThreadCount,
	}
}

// ChooseSizes implements engine.Engine. The strips may run on other hosts, with any kernel and
// many workers, so the sizes suit a common processor and do not depend on the limits.
func (e *Engine) ChooseSizes(domain geometry.Domain, overrides boundary.Sizes, _ engine.Limits) boundary.Sizes {
	return choosePortableSizes(domain, overrides)
}

// EstimateFootprint implements engine.Engine.
func (e *Engine) EstimateFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	var c config
	t := e.newTuner(&spec, limits)
	t.tuneStrip(&c, limits.HostBytes)
	return c.footprint()
}

// SweepStrip implements engine.Engine.
func (e *Engine) SweepStrip(ctx context.Context, request engine.SweepRequest) error {
	var c config
	t := e.newTuner(&request.Spec, request.Limits)
	t.tuneStrip(&c, request.Limits.HostBytes)
	return e.sweepWithConfig(ctx, &request, &c)
}

// EstimateBoxFootprint is EstimateFootprint for NewBox.
func (e *Engine) EstimateBoxFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	var c config
	t := e.newTuner(&spec, limits)
	t.tuneBox(&c, limits.HostBytes)
	return c.footprint()
}
