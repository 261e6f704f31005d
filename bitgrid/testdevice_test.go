package bitgrid_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/fixture"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/ranks"
)

// A testDevice is the CPU engine with the name "test", and with optional faults.
type testDevice struct {
	maxColumns    int   // if nonzero, no wider strip fits
	modifyRequest fault // if non-nil, it is applied to each sweep
}

// A fault modifies the request of a sweep.
type fault func(*engine.SweepRequest)

func (d testDevice) Engine() engine.Engine { return testEngine{fixture.Must(cpu.Select("")), d} }

type testEngine struct {
	engine.Engine
	device testDevice
}

func (e testEngine) Describe() engine.Info {
	info := e.Engine.Describe()
	info.Name = "test"
	info.DeviceID = "0"
	info.DeviceBytes = 1 << 30
	return info
}

func (e testEngine) EstimateFootprint(spec engine.StripSpec, limits engine.Limits) engine.Footprint {
	footprint := e.Engine.EstimateFootprint(spec, limits)
	footprint.DeviceBytes = 1 << 10
	if e.device.maxColumns > 0 && spec.Strip.ColumnCount() > e.device.maxColumns {
		footprint.DeviceBytes = 1 << 40
	}
	return footprint
}

func (e testEngine) SweepStrip(ctx context.Context, request engine.SweepRequest) error {
	if e.device.modifyRequest != nil {
		e.device.modifyRequest(&request)
	}
	return e.Engine.SweepStrip(ctx, request)
}

// changeCounts returns a fault that replaces each count with the result of change.
func changeCounts(change func(cycle int, active int64) int64) fault {
	return func(request *engine.SweepRequest) {
		onCount := request.OnCount
		request.OnCount = func(cycle int, active int64) error { return onCount(cycle, change(cycle, active)) }
	}
}

// killCellsAt returns a fault that makes all counts and patches from firstCycle on empty.
func killCellsAt(firstCycle int) fault {
	clearCounts := changeCounts(func(cycle int, active int64) int64 {
		if cycle >= firstCycle {
			return 0
		}
		return active
	})
	return func(request *engine.SweepRequest) {
		clearCounts(request)
		request.Taps = slices.Clone(request.Taps)
		for i, tap := range request.Taps {
			request.Taps[i].Receive = func(patch engine.Patch) error {
				if patch.Cycle >= firstCycle {
					return nil
				}
				return tap.Receive(patch)
			}
		}
	}
}

// restrictToStrip returns a fault that applies inner only to the strip that has column. -1 is the last column.
func restrictToStrip(column int, inner fault) fault {
	return func(request *engine.SweepRequest) {
		strip := request.Spec.Strip
		if strip.First <= column && column < strip.End || column == -1 && request.Out == nil {
			inner(request)
		}
	}
}

// clearColumnAt returns a fault that clears the cells of column at cycle, in the engine's own memory.
func clearColumnAt(cycle, column int) fault {
	return func(request *engine.SweepRequest) {
		domain := request.Spec.Domain
		clearPatch := func(patch engine.Patch) error {
			skewedX, _ := domain.Skew(cycle, patch.Origin.X, patch.Origin.Y)
			if skewedX == column*geometry.ColumnCells {
				for z := patch.Z0; z < patch.ZEnd; z++ {
					clear(patch.Rows(z))
				}
			}
			return nil
		}
		allLayers := geometry.Tile{Extent: geometry.NewExtent(cycle+1, cycle+1)}
		tap := engine.Tap{First: cycle, Last: cycle, Layers: allLayers, Receive: clearPatch}
		request.Taps = slices.Concat([]engine.Tap{tap}, request.Taps)
	}
}

// rewriteInput returns a fault that decodes all records of the input boundary, and lets modify change their words.
func rewriteInput(modify func(records [][]uint64)) fault {
	return func(request *engine.SweepRequest) {
		if request.In == nil {
			return
		}
		format := request.In.Format
		var codec boundary.Codec
		var records [][]uint64
		for band := range format.BandCount() {
			reader := fixture.Must(request.In.Open(context.Background(), band))
			for _, record := range listRecords(format, band) {
				words := make([]uint64, format.WordCount(band, record))
				fixture.Must(0, reader.Read(record, words, &codec))
				records = append(records, words)
			}
			fixture.Must(0, reader.Close())
		}
		modify(records)
		request.In = &boundary.Boundary{Store: new(boundary.MemoryStore), Format: format}
		for band := range format.BandCount() {
			writer := fixture.Must(request.In.Create(context.Background(), band))
			for _, record := range listRecords(format, band) {
				fixture.Must(0, writer.Write(record, records[0], &codec))
				records = records[1:]
			}
			fixture.Must(0, writer.Commit())
		}
	}
}

func listRecords(format boundary.Format, band int) (records []boundary.Record) {
	const spanCycles = boundary.CyclesPerRecord
	for t := format.FirstCycle(band) / spanCycles * spanCycles; t <= format.Domain.Cycles; t += spanCycles {
		records = slices.AppendSeq(records, format.Records(band, t))
	}
	return records
}

// An invocation is one call of the library on a work directory.
type invocation func(context.Context, bitgrid.Options) error

// runOneStrip calls run with a device that has planted, which may be nil, and cancels it when its
// second strip begins. isFinished is false if it has ended for that reason.
func runOneStrip(t *testing.T, options bitgrid.Options, planted fault, run invocation) (isFinished bool, err error) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var firstStrip geometry.Strip
	options.Device = testDevice{maxColumns: 1, modifyRequest: func(request *engine.SweepRequest) {
		if firstStrip.ColumnCount() == 0 {
			firstStrip = request.Spec.Strip
		} else if request.Spec.Strip != firstStrip {
			cancel()
		}
		if planted != nil {
			planted(request)
		}
	}}
	err = run(ctx, options)
	if errors.Is(err, context.Canceled) && errors.Is(err, bitgrid.ErrResumable) {
		return false, nil
	}
	return true, err
}

// runStripByStrip repeats runOneStrip until run ends by itself, and returns its error.
func runStripByStrip(t *testing.T, options bitgrid.Options, planted fault, run invocation) error {
	for {
		if isFinished, err := runOneStrip(t, options, planted, run); isFinished {
			return err
		}
	}
}

// runOnRanks calls run on each of rankCount ranks, and returns the error that the job reports.
func runOnRanks(ctx context.Context, rankCount int, options bitgrid.Options, run invocation) (jobErr error) {
	fixture.NewFakeNetwork(rankCount, 1).Run(func(transport fixture.FakeTransport) error {
		rankOptions := options
		rankOptions.Ranks = transport
		work := func(ctx context.Context) error { return run(ctx, rankOptions) }
		return ranks.Together(ctx, transport, work, func(err error) { jobErr = err })
	})
	return jobErr
}
