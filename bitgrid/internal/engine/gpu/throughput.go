package gpu

import (
	"context"
	"image"
	"slices"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/pattern"
)

// MeasureThroughput implements engine.Engine. It times a sweep of a random start.
func (e *Engine) MeasureThroughput(
	ctx context.Context, symmetry geometry.Symmetry, limits engine.Limits, sampleSeconds float64,
) (engine.Throughput, error) {
	const (
		// A device reaches the throughput of a long run only with launches that fill it,
		// which need a wide start and a longer sample.
		startSide, sampleFactor = 512, 10
		maxDeviceBytes          = 4 << 30
	)
	start, err := pattern.FromPoints(slices.Values(generateRandomCells(image.Rect(0, 0, startSide, startSide))))
	if err != nil {
		return 0, err
	}
	info := e.Describe()
	limits.DeviceBytes = min(limits.DeviceBytes, info.DeviceBytes, maxDeviceBytes)
	request := engine.SweepRequest{Start: start, Limits: limits}
	newSpec := func(cycles int) engine.StripSpec {
		domain := geometry.NewDomain(start.Bounds(), symmetry, cycles)
		return engine.StripSpec{Domain: domain, Strip: domain.FullStrip()}
	}
	request.Spec = newSpec(1)
	for costmodel.EstimateSeconds(&request.Spec.Domain, info.DeviceThroughput) < sampleFactor*sampleSeconds {
		longer := newSpec(request.Spec.Domain.Cycles + 1)
		if !e.EstimateFootprint(longer, request.Limits).Fits(request.Limits) {
			break
		}
		request.Spec = longer
	}
	duration, err := e.timeSweep(ctx, &request)
	return engine.Throughput(costmodel.EstimateCellWrites(&request.Spec.Domain) / duration.Seconds()), err
}
