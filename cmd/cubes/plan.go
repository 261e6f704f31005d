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
	"conwaycubes/bitgrid/pattern"
)

// A planCommand holds the flags of the command plan, and the state of its output between files.
type planCommand struct {
	*runFlags
	asJSON, multipleFiles bool
	audit, doubleCheck    bool
	rankCount             int    // 0 without --ranks
	separator             string // printed before the next file's plan
}

// A planRecord is one line of plan --json.
type planRecord struct {
	File        string            `json:"file"`
	Dims        int               `json:"dims"`
	Cycles      int               `json:"cycles"`
	Kernel      string            `json:"kernel"`
	Threads     int               `json:"threads"`
	Memory      uint64            `json:"memory_bytes"`
	Budget      uint64            `json:"budget_bytes"`
	Fits        bool              `json:"fits"`
	Shortfall   bitgrid.Shortfall `json:"shortfall,omitempty"`
	CellUpdates float64           `json:"cell_updates"`
	Seconds     float64           `json:"estimated_seconds"`
	MaxCycles   int               `json:"max_cycles"`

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
	p := &planCommand{runFlags: addRunFlags(command, 3, 4)}
	asJSON := addJSONFlag(command)
	command.Flags().BoolVar(&p.audit, "audit", false, "include the memory of an audit")
	command.Flags().BoolVar(&p.doubleCheck, "double-check", false, "include the second run of a double check")
	p.addWorkDirFlag(command)
	const maxRankCount = 1 << 16
	command.Flags().Var(intFlag{&p.rankCount, 1, maxRankCount}, "ranks",
		"plan for `P` MPI ranks, each on a host like this one")
	command.RunE = func(command *cobra.Command, paths []string) error {
		p.asJSON = *asJSON
		p.multipleFiles = len(paths) > 1
		if !p.usesBitgrid() {
			return p.newDimsError("plan")
		}
		if p.multipleFiles && p.options.WorkDir != "" {
			return newExtraFileError("--work-dir", paths)
		}
		ctx := command.Context()
		bar := p.startProgressBar(len(paths), false)
		return printForEachFile(ctx, paths, bar, func(path string) (string, error) { return p.planFile(ctx, path) })
	}
	return command
}

// A costEstimate is a plan, with the results of the calls that complete it.
type costEstimate struct {
	bitgrid.Plan
	rankMemory []uint64
	seconds    float64
}

// planFile returns the formatted plan for the start at path.
func (p *planCommand) planFile(ctx context.Context, path string) (string, error) {
	start, err := p.readStart(path)
	if err != nil {
		return "", err
	}
	estimate, err := p.estimateCost(ctx, start)
	if err != nil {
		return "", pathfmt.WrapError(path, err)
	}
	if p.asJSON {
		return formatJSONLine(p.newRecord(path, estimate)), nil
	}
	return p.formatText(path, estimate), nil
}

func (p *planCommand) estimateCost(ctx context.Context, start *pattern.Pattern) (total costEstimate, err error) {
	options := p.options
	if p.audit {
		options = verify.Audit{Start: start, Cycles: p.cycles, Options: options}.PlanOptions()
	}
	rankCount := max(p.rankCount, 1)
	if !p.doubleCheck {
		total.Plan, total.rankMemory, err = bitgrid.NewPlanForRanks(ctx, start, p.cycles, rankCount, options)
		if err == nil {
			total.seconds, err = total.EstimateSeconds(ctx)
		}
		return total, err
	}
	check := verify.DoubleCheck{Start: start, Cycles: p.cycles, Options: options}
	plans, rankMemory, err := check.NewPlans(ctx, rankCount)
	if err != nil {
		return total, err
	}
	var estimates [len(plans)]costEstimate
	for i, plan := range plans {
		estimates[i] = costEstimate{Plan: plan, rankMemory: rankMemory[i]}
		estimates[i].seconds, err = plan.EstimateSeconds(ctx)
		if err != nil {
			return total, err
		}
	}
	return addConsecutiveRuns(estimates[0], estimates[1]), nil
}

// addConsecutiveRuns returns the cost of two runs. Its memory is that of one that does not fit, or else of the larger.
func addConsecutiveRuns(first, second costEstimate) costEstimate {
	total := first
	if first.Fits() && (!second.Fits() || second.Memory > first.Memory) {
		total = second
	}
	total.Disk = max(first.Disk, second.Disk)
	total.MaxCycles = min(first.MaxCycles, second.MaxCycles)
	total.CellUpdates = first.CellUpdates + second.CellUpdates
	total.seconds = first.seconds + second.seconds
	if total.Strips > 0 {
		total.Strips = first.Strips + second.Strips
		total.Traffic = first.Traffic + second.Traffic
	}
	return total
}

func (p *planCommand) newRecord(path string, plan costEstimate) planRecord {
	record := planRecord{
		File:         path,
		Dims:         p.options.Dims,
		Cycles:       p.cycles,
		Kernel:       plan.Kernel,
		Threads:      plan.Threads,
		Memory:       plan.Memory,
		Budget:       plan.Budget,
		Fits:         plan.Fits(),
		Shortfall:    plan.Shortfall,
		CellUpdates:  plan.CellUpdates,
		Seconds:      plan.seconds,
		MaxCycles:    plan.MaxCycles,
		Fate:         "unsettled",
		DeviceMemory: plan.DeviceMemory,
		DeviceBudget: plan.DeviceBudget,
	}
	if fate := plan.Fate; fate.Settles {
		record.Fate = "freezes"
		if fate.Active == 0 {
			record.Fate = "dies"
		}
		record.FateCycle = &fate.Cycle
		record.FateActive = &fate.Active
	}
	if p.options.WorkDir != "" {
		record.Strips = &plan.Strips
		record.Disk = &plan.Disk
		record.FreeDisk = &plan.FreeDisk
	}
	if p.rankCount > 0 {
		record.Strips = &plan.Strips
		record.Ranks = p.rankCount
		record.RankMemory = plan.rankMemory
		record.RankDeviceMemory = plan.RankDeviceMemory()
		record.Traffic = &plan.Traffic
	}
	return record
}

func (p *planCommand) formatText(path string, plan costEstimate) string {
	var text strings.Builder
	addRow := func(name string, value ...any) { fmt.Fprintf(&text, "%-13s %s", name, fmt.Sprintln(value...)) }
	if p.multipleFiles {
		text.WriteString(p.separator)
		p.separator = "\n"
		addRow("file", pathfmt.Quote(path))
	}
	addRow("kernel", plan.Kernel)
	addRow("threads", plan.Threads)
	// If no division into strips fits, their number, their files and their messages are unknown.
	hasPartition := plan.Strips > 0 || plan.Fits()
	if hasPartition && (p.options.WorkDir != "" || p.rankCount > 0) {
		addRow("strips", plan.Strips)
	}
	addMemoryRows := func(name string, maxBytes uint64, rankBytes []uint64) {
		addRow(name, bitgrid.FormatBytes(maxBytes))
		for rank := 0; p.rankCount > 0 && rank < len(rankBytes); rank++ {
			addRow(fmt.Sprint("  rank ", rank), bitgrid.FormatBytes(rankBytes[rank]))
		}
	}
	addMemoryRows("peak memory", plan.Memory, plan.rankMemory)
	addRow("budget", bitgrid.FormatBytes(plan.Budget))
	if p.options.Device != nil {
		addMemoryRows("device memory", plan.DeviceMemory, plan.RankDeviceMemory())
		addRow("device budget", bitgrid.FormatBytes(plan.DeviceBudget))
	}
	if p.options.WorkDir != "" {
		if hasPartition {
			addRow("disk", bitgrid.QualifyBytes("about ", plan.Disk))
		}
		addRow("free disk", formatFreeDisk(plan.Plan))
	}
	if hasPartition && p.rankCount > 0 {
		addRow("traffic", bitgrid.QualifyBytes("about ", plan.Traffic))
	}
	if plan.Fits() {
		addRow("fits", "yes")
	} else {
		addRow("fits", "no")
		addRow("short of", plan.Shortfall)
	}
	addRow("cell updates", fmt.Sprintf("%.3g", plan.CellUpdates))
	addRow("time", "about", formatDuration(plan.seconds))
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
