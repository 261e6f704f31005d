package job

import (
	"context"
	"runtime"

	"conwaycubes/bitgrid/internal/costmodel"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

// A TimeEstimator converts a forecast's makespan to seconds, by timing its engine. The zero value estimates 0.
type TimeEstimator struct {
	engine   engine.Engine
	symmetry geometry.Symmetry
	limits   engine.Limits
	makespan costmodel.Makespan
}

// NewTimeEstimator returns the estimator of forecast, which is a result of j.ForecastForRanks.
func (j *Job) NewTimeEstimator(forecast *Forecast) TimeEstimator {
	return TimeEstimator{
		engine:   j.Engine,
		symmetry: j.Domain.Symmetry,
		makespan: forecast.Makespan,
		limits: engine.Limits{
			HostBytes:   forecast.Budget,
			DeviceBytes: forecast.DeviceBudget,
			ThreadCount: min(forecast.ThreadCount, runtime.GOMAXPROCS(0)),
		},
	}
}

// EstimateSeconds returns the approximate time of the remaining strips.
func (t TimeEstimator) EstimateSeconds(ctx context.Context) (float64, error) {
	if t.makespan.CellWrites == 0 {
		return 0, ctx.Err()
	}
	// A longer sample has less variance, so it grows with the run.
	const sampleFraction, minSampleSeconds, maxSampleSeconds = 0.02, 0.0002, 0.02
	info := t.engine.Describe()
	nominalSeconds := t.makespan.Seconds(info.NominalThroughput(t.limits.ThreadCount))
	sampleSeconds := min(max(sampleFraction*nominalSeconds, minSampleSeconds), maxSampleSeconds)
	throughput, err := t.engine.MeasureThroughput(ctx, t.symmetry, t.limits, sampleSeconds)
	if err != nil {
		return 0, err
	}
	return info.StartupSeconds + t.makespan.Seconds(throughput), nil
}
