package schedule

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"conwaycubes/bitgrid/internal/geometry"
)

func randomGraph(random *rand.Rand) TaskGraph {
	tiling := geometry.Tiling{
		Symmetry:   geometry.Symmetry{Is3D: random.IntN(3) == 0},
		TileBricks: 2 + random.IntN(6),
		TileSlabs:  2 + random.IntN(9),
	}
	lastCycle := random.IntN(30)
	if tiling.Symmetry.Is3D {
		tiling.TileSlabs = lastCycle + 2
	}
	return TaskGraph{
		Tiling:           tiling,
		FirstCycle:       random.IntN(2) * random.IntN(lastCycle+1),
		LastCycle:        lastCycle,
		CyclesPerTask:    1 + random.IntN(8),
		ColumnGroupCount: 1 + random.IntN(3),
		BandCount:        1 + random.IntN(9),
		BandsInFlight:    1 + random.IntN(4),
	}
}

// A checkingExecutor returns an error from any call that violates a dependency.
type checkingExecutor struct {
	graph                  TaskGraph
	mutex                  sync.Mutex
	completed              map[step]bool
	begunCount, endedCount int // the numbers of bands that have begun and ended
}

// A step is one cycle of a task.
type step struct {
	band, cycle int
	block       geometry.Block
	columnGroup int
}

func newCheckingExecutor(graph TaskGraph) *checkingExecutor {
	return &checkingExecutor{graph: graph, completed: map[step]bool{}}
}

func (e *checkingExecutor) bandFirstCycle(band int) int { return min(2*band, e.graph.LastCycle) }

// isPending reports whether s is in the graph and has not been run.
func (e *checkingExecutor) isPending(s step) bool {
	first, last := e.graph.Tiling.CycleRange(s.block)
	first = max(first, e.graph.FirstCycle, e.bandFirstCycle(s.band))
	last = min(last, e.graph.LastCycle)
	hasValidIndexes := min(s.band, s.block.IndexW, s.block.IndexZ, s.columnGroup) >= 0
	return hasValidIndexes && first <= s.cycle && s.cycle <= last && !e.completed[s]
}

func (e *checkingExecutor) BeginBand(_ context.Context, band int) (int, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if band != e.begunCount || band-e.endedCount >= e.graph.BandsInFlight {
		return 0, fmt.Errorf("BeginBand(%d) after %d bands have ended, expected band %d with fewer than %d open",
			band, e.endedCount, e.begunCount, e.graph.BandsInFlight)
	}
	e.begunCount++
	return e.bandFirstCycle(band), nil
}

func (e *checkingExecutor) RunTask(_ context.Context, _ int, task Task) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if task.Band >= e.begunCount || task.FirstCycle/e.graph.CyclesPerTask != task.LastCycle/e.graph.CyclesPerTask {
		return fmt.Errorf("RunTask(%+v), expected an open band and cycles that cross no multiple of %d",
			task, e.graph.CyclesPerTask)
	}
	band := task.Band
	block := task.Block
	group := task.ColumnGroup
	for cycle := task.FirstCycle; cycle <= task.LastCycle; cycle++ {
		current := step{band, cycle, block, group}
		if !e.isPending(current) {
			return fmt.Errorf("RunTask(%+v) repeats cycle %d or is outside the graph", task, cycle)
		}
		dependencies := []step{
			{band - 1, cycle, block, group},
			{band, cycle - 1, block, group},
			{band, cycle, block, group - 1},
		}
		for _, predecessor := range block.Predecessors() {
			dependencies = append(dependencies, step{band, cycle, predecessor, group})
			dependencies = append(dependencies, step{band, cycle - 1, predecessor, group})
		}
		if i := slices.IndexFunc(dependencies, e.isPending); i >= 0 {
			return fmt.Errorf("RunTask(%+v) precedes its dependency %+v", task, dependencies[i])
		}
		e.completed[current] = true
	}
	return nil
}

func (e *checkingExecutor) EndBand(band int) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	side := e.graph.LastCycle + 1
	for i := range side * side * side {
		s := step{
			band:        band,
			cycle:       i % side,
			block:       geometry.Block{IndexW: i / side % side, IndexZ: i / side / side},
			columnGroup: e.graph.ColumnGroupCount - 1,
		}
		if e.isPending(s) {
			return fmt.Errorf("EndBand(%d) precedes %+v", band, s)
		}
	}
	if band != e.endedCount {
		return fmt.Errorf("EndBand(%d), expected band %d", band, e.endedCount)
	}
	e.endedCount++
	return nil
}

// Running tasks take effect when they complete, in random order,
// so a task that is dequeued too early is likely to be detected.
func TestSchedulerKeepsDependenciesInAnyCompletionOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		graph := randomGraph(random)
		s := new(Scheduler)
		executor := newCheckingExecutor(graph)
		var running []Task
		s.Reset(graph)
		for !s.Done() {
			var err error
			if band, ok := s.NextBandToOpen(); ok && (len(running) == 0 || random.IntN(4) == 0) {
				var firstCycle int
				firstCycle, err = executor.BeginBand(t.Context(), band)
				s.OpenBand(firstCycle)
			} else if band, ok := s.NextBandToClose(); ok {
				err = executor.EndBand(band)
				s.CloseBand()
			} else if task, ok := s.DequeueTask(random.IntN(graph.BandCount)); ok {
				running = append(running, task)
			} else if len(running) == 0 {
				err = errors.New("deadlock: no task is ready or running")
			} else {
				i := random.IntN(len(running))
				err = executor.RunTask(t.Context(), 0, running[i])
				running[i], ok = s.CompleteTask(running[i])
				if !ok {
					running = slices.Delete(running, i, i+1)
				}
			}
			if err != nil {
				t.Fatalf("%+v: %v", graph, err)
			}
		}
	}
}

func TestRunExecutesAllTasksWithAnyPool(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 100 {
		graph := randomGraph(random)
		config := PoolConfig{WorkerCount: 1 + random.IntN(3)*random.IntN(9), AsyncIO: random.IntN(2) == 0}
		executor := newCheckingExecutor(graph)
		err := new(Scheduler).Run(t.Context(), graph, config, executor)
		if err != nil || executor.endedCount != graph.BandCount {
			t.Fatalf("Run(%+v, %+v) = %v after %d bands, expected nil after %d",
				graph, config, err, executor.endedCount, graph.BandCount)
		}
	}
}

// A blockingExecutor blocks in BeginBand from band 1 on, until the context ends.
type blockingExecutor struct {
	*checkingExecutor
	onEndBand func()
}

func (e blockingExecutor) BeginBand(ctx context.Context, band int) (int, error) {
	if band > 0 {
		<-ctx.Done()
		return 0, ctx.Err()
	}
	return e.checkingExecutor.BeginBand(ctx, band)
}

func (e blockingExecutor) EndBand(int) error {
	e.onEndBand()
	return nil
}

func TestBlockedBeginBandDoesNotBlockOtherBands(t *testing.T) {
	graph := TaskGraph{
		Tiling:           geometry.Tiling{TileBricks: 4, TileSlabs: 4},
		LastCycle:        20,
		CyclesPerTask:    8,
		ColumnGroupCount: 1,
		BandCount:        3,
		BandsInFlight:    2,
	}
	ctx, cancel := context.WithCancel(t.Context())
	config := PoolConfig{WorkerCount: 3, AsyncIO: true}
	executor := blockingExecutor{checkingExecutor: newCheckingExecutor(graph), onEndBand: cancel}
	if err := new(Scheduler).Run(ctx, graph, config, executor); err != context.Canceled {
		t.Errorf("Run() = %v, expected %v", err, context.Canceled)
	}
}
