package cpu

import (
	"math"
	"testing"
	"testing/synctest"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/geometry"
)

func TestMeasureThroughputIsPositiveAndFinite(t *testing.T) {
	for _, e := range supportedEngines() {
		got, err := e.MeasureThroughput(t.Context(), geometry.Symmetry{}, engine.Limits{ThreadCount: 2}, 1e-4)
		if err != nil || !(got > 0) || math.IsInf(float64(got), 0) {
			t.Errorf("%s: MeasureThroughput() = %v, %v, expected a positive, finite value", e.kernel.Name(), got, err)
		}
	}
}

func TestMeasureThroughputIsNominalWithStoppedClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, e := range supportedEngines() {
			got, err := e.MeasureThroughput(t.Context(), geometry.Symmetry{}, engine.Limits{ThreadCount: 2}, 0)
			if expected := 2 * e.Describe().ThreadThroughput; err != nil || got != expected {
				t.Errorf("%s: MeasureThroughput(2 threads) = %v, %v, expected %v", e.kernel.Name(), got, err, expected)
			}
		}
	})
}
