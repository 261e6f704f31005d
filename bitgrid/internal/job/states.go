package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"conwaycubes/bitgrid/internal/exchange"
	"conwaycubes/bitgrid/internal/workdir"
	"conwaycubes/bitgrid/pathfmt"
)

// A StateSaver is the part of bitgrid.StatefulObserver that a job calls, which documents the methods.
type StateSaver interface {
	DescribeState() (name, request string)
	Settings() string
	WriteState(io.Writer) error
	MergeState(io.Reader) error
	ResetState()
}

// A State is what one observer collects. Rank 0 merges those of all ranks after each round, and saves the result.
type State struct {
	StateSaver
	// IsOptional lets a run resume with the state although the checkpoint lacks it, and the reverse.
	IsOptional bool
}

// newRecord returns the record of s, without the fields that describe its file.
func (s State) newRecord() workdir.StateRecord {
	name, request := s.DescribeState()
	return workdir.StateRecord{Name: name, Request: request, Optional: s.IsOptional}
}

// findRecord returns the index of the record with the name and the request of expected, or -1.
func findRecord(records []workdir.StateRecord, expected workdir.StateRecord) int {
	return slices.IndexFunc(records, func(record workdir.StateRecord) bool {
		return record.Name == expected.Name && record.Request == expected.Request
	})
}

// listMissingRequests returns the requests of the required records that available lacks.
func listMissingRequests(records, available []workdir.StateRecord) string {
	var requests []string
	for _, record := range records {
		if !record.Optional && findRecord(available, record) < 0 {
			requests = append(requests, record.Request)
		}
	}
	return strings.Join(requests, " and ")
}

// checkSavedStates returns an error if dir lacks a state of this job,
// or if it is unfinished and has a state that this job would not continue. dir may be nil.
func (r *runner) checkSavedStates(dir *workdir.Dir) error {
	if dir == nil || dir.Checkpoint == nil || dir.Checkpoint.NextColumn == 0 {
		return nil
	}
	var requested []workdir.StateRecord
	for _, state := range r.callbacks.States {
		requested = append(requested, state.newRecord())
	}
	saved := dir.Checkpoint.States
	var err error
	if lacking := listMissingRequests(requested, saved); lacking != "" {
		contents := cmp.Or(listMissingRequests(saved, nil), "only counts")
		err = fmt.Errorf("the work directory has %s, and not %s; use another directory", contents, lacking)
	} else if dropped := listMissingRequests(saved, requested); dropped != "" && !dir.IsFinished() {
		err = fmt.Errorf("the unfinished run in the work directory collects %s; "+
			"resume it with the same request, or use another directory", dropped)
	}
	return pathfmt.WrapError(r.job.WorkDir, err)
}

// loadStates merges the states of the checkpoint into those of the job.
func (r *runner) loadStates() error {
	saved := r.dir.Checkpoint.States
	for _, state := range r.callbacks.States {
		index := findRecord(saved, state.newRecord())
		if index < 0 {
			continue
		}
		if err := r.dir.ReadState(saved[index], state.MergeState); err != nil {
			return err
		}
	}
	return nil
}

// saveStates writes the states for the checkpoint that has nextColumn, and returns their records.
func (r *runner) saveStates(nextColumn int) (records []workdir.StateRecord, err error) {
	for _, state := range r.callbacks.States {
		record := state.newRecord()
		record.Settings = state.Settings()
		if err := r.dir.WriteState(&record, nextColumn, state.WriteState); err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

// gatherState moves to rank 0 what the other ranks below stripCount have collected in state.
func (r *runner) gatherState(ctx context.Context, state StateSaver, stripCount int) error {
	if r.rank >= stripCount {
		return nil
	}
	if r.rank > 0 {
		defer state.ResetState()
		return exchange.SendStream(ctx, r.job.Ranks, 0, state.WriteState)
	}
	for rank := 1; rank < stripCount; rank++ {
		if err := exchange.ReceiveStream(ctx, r.job.Ranks, rank, state.MergeState); err != nil {
			return err
		}
	}
	return nil
}
