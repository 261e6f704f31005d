package bitgrid

import (
	"errors"
	"fmt"
	"slices"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/engine/cpu"
	"conwaycubes/bitgrid/internal/geometry"
	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
	"conwaycubes/kernel"
)

// Options configure a run. The zero value selects 4D, all CPUs and the fastest kernel.
// Only Dims affects the result.
//
// Progress, a Watch and the function given to [Series] are never called concurrently,
// but may be called from another goroutine, and block the run. A panic or runtime.Goexit
// in any callback ends the run, and is repeated in the goroutine that started it.
type Options struct {
	Dims    int    // 3 or 4; 0 means 4
	Threads int    // the maximum number of threads; 0 means all CPUs
	Kernel  string // one of [kernel.Names]; "" means the fastest

	// MaxMemory, if nonzero, lowers this call's budget: the maximum resident
	// bytes of the whole process, if it makes no other call concurrently.
	MaxMemory uint64

	// Device, if non-nil, computes the cells in place of the CPU. Kernel must then be "" or "auto". A [Box] ignores it.
	Device Device

	// MaxDeviceMemory, if nonzero, lowers the budget of Device, in bytes.
	// Ranks that use the same device divide its budget equally.
	MaxDeviceMemory uint64

	// WorkDir, if nonempty, is a directory for the run's checkpoint and for the boundaries
	// between its strips. Repeating the call resumes the run. See docs/work-dir.md.
	WorkDir string

	// Ranks, if non-nil, distributes the run over several processes. Only rank 0 gets the counts. See package ranks.
	Ranks ranks.Transport

	// BandRows and TileSide, if nonzero, override the height of the sweep's bands and
	// the size of its tiles. They are for testing, and are rounded to sizes that the engine supports.
	BandRows, TileSide int

	// Progress, if non-nil, is called as the run advances, a few thousand times at most.
	Progress func(Progress)

	// Watch, if non-nil, receives the cells of selected layers as they are computed.
	Watch *Watch

	// Observer, if non-nil, receives layers as packed rows, which is much faster than a Watch.
	Observer Observer

	// Observers are further observers. Functions that replace Observer with their own keep these.
	Observers []Observer
}

// Progress is the completed fraction of a run.
type Progress struct {
	Fraction    float64 // the completed part of the work, not of the cycles; it increases to exactly 1
	CellUpdates float64 // the number of cell updates in the whole run, as [CellUpdates] counts them
	Resumed     float64 // the part of Fraction that earlier calls committed to the work directory
}

// Budget returns the bytes that a run with these options may use: the memory available
// under the system's limits, less that reserved by other calls, and at most MaxMemory.
func (o Options) Budget() (uint64, error) { return (&memory.Reservation{Limit: o.MaxMemory}).Budget() }

func (o *Options) hasDevice() bool { return o.Device != nil && o.Device.Engine() != nil }

func (o *Options) newDomain(start *pattern.Pattern, n int) geometry.Domain {
	return geometry.NewDomain(start.Bounds(), geometry.Symmetry{Is3D: o.Dims == 3}, n)
}

// newJob validates the arguments of a run, and returns its job.
func (o *Options) newJob(start *pattern.Pattern, n int) (j job.Job, err error) {
	switch {
	case start == nil:
		return j, errors.New("the start is nil")
	case n < 0:
		return j, fmt.Errorf("the number of cycles is %d, expected at least 0", n)
	case o.Dims != 0 && o.Dims != 3 && o.Dims != 4:
		return j, fmt.Errorf("bitgrid.Options.Dims is %d, expected 3 or 4", o.Dims)
	case o.Threads < 0:
		return j, fmt.Errorf("bitgrid.Options.Threads is %d, expected at least 0", o.Threads)
	case o.Watch != nil && o.Watch.Visit == nil:
		return j, errors.New("bitgrid.Options.Watch.Visit is nil, expected a function")
	case o.BandRows < 0:
		return j, fmt.Errorf("bitgrid.Options.BandRows is %d, expected at least 0", o.BandRows)
	case o.TileSide < 0:
		return j, fmt.Errorf("bitgrid.Options.TileSide is %d, expected at least 0", o.TileSide)
	case o.hasDevice() && o.Kernel != "" && o.Kernel != kernel.Auto:
		return j, fmt.Errorf("the kernel is %q, expected %q with a device", o.Kernel, kernel.Auto)
	}
	observers := o.listObservers()
	if err := checkObservers(observers); err != nil {
		return j, err
	}
	cpuEngine, err := cpu.Select(o.Kernel)
	if err != nil {
		return j, err
	}
	j = job.Job{
		Start:           start,
		Domain:          o.newDomain(start, n),
		Engine:          cpuEngine,
		CPU:             cpuEngine,
		Threads:         o.Threads,
		SizeOverrides:   boundary.Sizes{BandRows: o.BandRows},
		MaxMemory:       o.MaxMemory,
		MaxDeviceMemory: o.MaxDeviceMemory,
		WorkDir:         o.WorkDir,
		Files:           workdir.OS{},
		Ranks:           o.Ranks,
	}
	if o.hasDevice() {
		j.Engine = o.Device.Engine()
	}
	if o.TileSide > 0 {
		side := min(max(o.TileSide, 2), engine.MaxPlannableCycles)
		j.SizeOverrides.TileBricks = min(side, boundary.MaxTileBricks)
		j.SizeOverrides.TileSlabs = side
	}
	if len(observers) > 0 {
		j.ObserverBytes = sumObserverBytes(observers)
		j.StateBytes = sumObserverBytes(slices.DeleteFunc(slices.Clone(observers), hasNoPlannedState))
	}
	return j, nil
}

// sumObserverBytes returns a function that adds up the Bytes methods of observers.
func sumObserverBytes(observers []Observer) func(cycles int) uint64 {
	return func(cycles int) (totalBytes uint64) {
		for _, observer := range observers {
			totalBytes = engine.AddBytes(totalBytes, observer.Bytes(cycles))
		}
		return totalBytes
	}
}

// hasNoPlannedState reports whether observer has no state, or is a checker, which saves only cells at the cut.
func hasNoPlannedState(observer Observer) bool {
	_, hasState := observer.(StatefulObserver)
	_, isChecker := observer.(RoundChecker)
	return !hasState || isChecker
}

// listObservers returns a new slice with o.Observers and o.Observer.
func (o *Options) listObservers() []Observer {
	observers := slices.Clone(o.Observers)
	if o.Observer != nil {
		observers = append(observers, o.Observer)
	}
	return observers
}

// checkObservers returns an error unless observers can take part in one run.
func checkObservers(observers []Observer) error {
	var stateNames []string
	checkerCount := 0
	for _, observer := range observers {
		if observer == nil {
			return errors.New("bitgrid.Options.Observers has a nil element, expected an observer")
		}
		if _, isChecker := observer.(RoundChecker); isChecker {
			checkerCount++
		}
		stateful, hasState := observer.(StatefulObserver)
		if !hasState {
			continue
		}
		name, _ := stateful.DescribeState()
		if slices.Contains(stateNames, name) {
			return fmt.Errorf("two observers have the state name %q, expected unique names", name)
		}
		if err := workdir.CheckStateName(name); err != nil {
			return err
		}
		stateNames = append(stateNames, name)
	}
	if checkerCount > 1 {
		return fmt.Errorf("%d observers are a RoundChecker, expected at most 1", checkerCount)
	}
	return nil
}
