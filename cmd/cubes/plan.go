package main

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pathfmt"
)

// A planCommand is the command plan.
type planCommand struct {
	*runFlags
	asJSON, multipleFiles, audit bool
	rankCount                    int    // 0 without --ranks
	separator                    string // printed before the next file's plan
}

// A planRecord is one line of plan --json.
type planRecord struct {
	File        string  `json:"file"`
	Dims        int     `json:"dims"`
	Cycles      int     `json:"cycles"`
	Kernel      string  `json:"kernel"`
	Threads     int     `json:"threads"`
	Memory      uint64  `json:"memory_bytes"`
	Budget      uint64  `json:"budget_bytes"`
	Fits        bool    `json:"fits"`
	CellUpdates float64 `json:"cell_updates"`
	Seconds     float64 `json:"estimated_seconds"`
	MaxCycles   int     `json:"max_cycles"`

	Fate       string `json:"fate"`
	FateCycle  *int   `json:"fate_cycle,omitempty"`
	FateActive *int64 `json:"fate_active,omitempty"`

	DeviceMemory     uint64   `json:"device_memory_bytes,omitempty"`
	DeviceBudget     uint64   `json:"device_budget_bytes,omitempty"`
	RankDeviceMemory []uint64 `json:"rank_device_memory_bytes,omitempty"`

	Strips   *int    `json:"strips,omitempty"`
	Disk     *uint64 `json:"disk_bytes,omitempty"`
	FreeDisk *uint64 `json:"free_disk_bytes,omitempty"`

	Ranks      int      `json:"ranks,omitempty"`
	RankMemory []uint64 `json:"rank_memory_bytes,omitempty"`
	Traffic    *uint64  `json:"traffic_bytes,omitempty"`
}

func newPlanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan FILE...",
		Short: "Show what a run would cost, without doing it",
		Long: `Show what a run would cost, without doing it: its peak memory, an estimated
time, the largest n that fits, and whether the start dies or stops changing.
The exit status is 0 whether or not the run fits.`,
		Example: `  cubes plan -n 750 input.txt
  cubes plan -n 1000 --work-dir run input.txt
  cubes plan -n 2000 --ranks 8 --json input.txt`,
		Args: requireFiles,
	}
	p := &planCommand{runFlags: addRunFlags(command, 4)}
	asJSON := addJSONFlag(command)
	command.Flags().BoolVar(&p.audit, "audit", false, "include the memory of an audit")
	p.addWorkDirFlag(command)
	const maxRanks = 1 << 16
	command.Flags().Var(intFlag{&p.rankCount, 1, maxRanks}, "ranks", "plan for `P` MPI ranks, each on a host like this one")
	command.RunE = func(command *cobra.Command, paths []string) error {
		p.asJSON, p.multipleFiles = *asJSON, len(paths) > 1
		if !p.usesBitgrid() {
			return p.newDimsError("plan")
		}
		if p.multipleFiles && p.options.WorkDir != "" {
			return newExtraFileError("--work-dir", paths)
		}
		return printForEachFile(command.Context(), paths, p.startProgressBar(len(paths), false), func(path string) (string, error) {
			return p.planFile(command.Context(), path)
		})
	}
	return command
}

// planFile returns the formatted plan for the start at path.
func (p *planCommand) planFile(ctx context.Context, path string) (string, error) {
	start, err := p.readStart(path)
	if err != nil {
		return "", err
	}
	options := p.options
	if p.audit {
		options = verify.Audit{Start: start, Cycles: p.cycles, Options: options}.PlanOptions()
	}
	plan, rankMemory, err := bitgrid.NewPlanForRanks(ctx, start, p.cycles, max(p.rankCount, 1), options)
	if err != nil {
		return "", pathfmt.WrapError(path, err)
	}
	seconds, err := plan.EstimateSeconds(ctx)
	if p.asJSON {
		return formatJSONLine(p.newRecord(path, plan, rankMemory, seconds)), err
	}
	return p.formatText(path, plan, rankMemory, seconds), err
}

func (p *planCommand) newRecord(path string, plan bitgrid.Plan, rankMemory []uint64, seconds float64) planRecord {
	record := planRecord{File: path, Dims: p.options.Dims, Cycles: p.cycles, Kernel: plan.Kernel, Threads: plan.Threads, Memory: plan.Memory,
		Budget: plan.Budget, Fits: plan.Fits(), CellUpdates: plan.CellUpdates, Seconds: seconds, MaxCycles: plan.MaxCycles, Fate: "unsettled",
		DeviceMemory: plan.DeviceMemory, DeviceBudget: plan.DeviceBudget}
	if fate := plan.Fate; fate.Settles {
		record.Fate = "freezes"
		record.FateCycle = &fate.Cycle
		record.FateActive = &fate.Active
		if fate.Active == 0 {
			record.Fate = "dies"
		}
	}
	if p.options.WorkDir != "" {
		record.Strips = &plan.Strips
		record.Disk = &plan.Disk
		record.FreeDisk = &plan.FreeDisk
	}
	if p.rankCount > 0 {
		record.Strips = &plan.Strips
		record.Ranks = p.rankCount
		record.RankMemory = rankMemory
		record.Traffic = &plan.Traffic
		record.RankDeviceMemory = plan.RankDeviceMemory()
	}
	return record
}

func (p *planCommand) formatText(path string, plan bitgrid.Plan, rankMemory []uint64, seconds float64) string {
	var text strings.Builder
	addRow := func(name string, value ...any) { fmt.Fprintf(&text, "%-13s %s", name, fmt.Sprintln(value...)) }
	if p.multipleFiles {
		text.WriteString(p.separator)
		p.separator = "\n"
		addRow("file", pathfmt.Quote(path))
	}
	addRow("kernel", plan.Kernel)
	addRow("threads", plan.Threads)
	if p.options.WorkDir != "" || p.rankCount > 0 {
		addRow("strips", plan.Strips)
	}
	addMemoryRows := func(name string, maxBytes uint64, rankBytes []uint64) {
		addRow(name, bitgrid.FormatBytes(maxBytes))
		for rank := 0; p.rankCount > 0 && rank < len(rankBytes); rank++ {
			addRow(fmt.Sprint("  rank ", rank), bitgrid.FormatBytes(rankBytes[rank]))
		}
	}
	addMemoryRows("peak memory", plan.Memory, rankMemory)
	addRow("budget", bitgrid.FormatBytes(plan.Budget))
	if p.options.Device != nil {
		addMemoryRows("device memory", plan.DeviceMemory, plan.RankDeviceMemory())
		addRow("device budget", bitgrid.FormatBytes(plan.DeviceBudget))
	}
	if p.options.WorkDir != "" {
		addRow("disk", "about", bitgrid.FormatBytes(plan.Disk))
		addRow("free disk", formatFreeDisk(plan))
	}
	if p.rankCount > 0 {
		addRow("traffic", "about", bitgrid.FormatBytes(plan.Traffic))
	}
	addRow("fits", map[bool]string{true: "yes", false: "no"}[plan.Fits()])
	addRow("cell updates", fmt.Sprintf("%.3g", plan.CellUpdates))
	addRow("time", "about", formatDuration(seconds))
	addRow("largest n", formatMaxCycles(plan.MaxCycles))
	addRow("fate", plan.Fate)
	return text.String()
}

func formatFreeDisk(plan bitgrid.Plan) string {
	switch {
	case plan.ReadOnly:
		return "none: the work directory is not writable"
	case plan.FreeDisk == math.MaxUint64:
		return "unknown"
	}
	return bitgrid.FormatBytes(plan.FreeDisk)
}

func formatMaxCycles(maxCycles int) string {
	switch maxCycles {
	case -1:
		return "none"
	case math.MaxInt:
		return "any: the start settles"
	}
	return fmt.Sprint(maxCycles)
}

// formatDuration formats seconds in the largest unit that it reaches, with at least two significant
// digits. It takes a float64 because a time.Duration overflows at 292 years.
func formatDuration(seconds float64) string {
	amount, unit := max(seconds*1e6, 1), "µs"
	for _, candidate := range []struct {
		seconds float64
		name    string
	}{{1e-3, "ms"}, {1, "s"}, {60, "min"}, {3600, "hours"}, {86400, "days"}, {365 * 86400, "years"}} {
		if seconds >= candidate.seconds {
			amount, unit = seconds/candidate.seconds, candidate.name
		}
	}
	if 10 <= amount && amount < 1e6 {
		return fmt.Sprintf("%.0f %s", amount, unit)
	}
	return fmt.Sprintf("%.2g %s", amount, unit)
}
