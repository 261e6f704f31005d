package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"conwaycubes/bench/reference"
	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/hyper"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/kernel"
)

func newVerifyCommand(references []verify.Reference) *cobra.Command {
	command := &cobra.Command{
		Use:   "verify FILE...",
		Short: "Compare the engine with a reference solver, cell by cell",
		Long: `Compare the engine with a simple reference solver, cell by cell in every cycle.
It checks every kernel that this CPU has, unless --kernel names one. A mismatch
exits 1. For more cycles than the reference can run, use count --audit.`,
		Example: `  cubes verify -n 30 input.txt
  cubes verify --reference sparse --dims 3 a.txt b.rle`,
		Args: requireFiles,
	}
	flags := addRunFlags(command, hyper.MinDims, reference.MaxDims)
	asJSON := addJSONFlag(command)
	var referenceNames []string
	for _, r := range references {
		referenceNames = append(referenceNames, r.Name)
	}
	referenceName := referenceNames[0]
	addEnumFlag(command, &referenceName, "reference", "solver to compare with", referenceNames)

	command.RunE = func(command *cobra.Command, paths []string) error {
		if _, err := kernel.Select(flags.options.Kernel); err != nil {
			return err
		}
		if !flags.usesBitgrid() && !command.Flags().Changed("reference") {
			referenceName = "sparse"
		}
		if flags.options.Dims > reference.MaxDims {
			return usageErrorf("verify is for 2 to %d dimensions, not %d", reference.MaxDims, flags.options.Dims)
		}
		if !flags.usesBitgrid() && referenceName != "sparse" {
			return flags.newDimsError("the " + referenceName + " reference")
		}
		bar := flags.startProgressBar(len(paths), false)
		return printForEachFile(command.Context(), paths, bar, func(path string) (string, error) {
			solver := references[slices.Index(referenceNames, referenceName)]
			record, err := verifyFile(command.Context(), path, solver, flags)
			return record.formatLines(*asJSON), err
		})
	}
	return command
}

// A verifyRecord is one line of verify --json.
type verifyRecord struct {
	File             string         `json:"file"`
	Dims             int            `json:"dims"`
	Cycles           int            `json:"cycles"`
	Active           int64          `json:"active"`
	Reference        string         `json:"reference"`
	ReferenceSeconds float64        `json:"reference_seconds"`
	Kernels          []kernelRecord `json:"kernels"`
}

type kernelRecord struct {
	Kernel  string  `json:"kernel"`
	Seconds float64 `json:"seconds"`
}

// verifyFile compares the engine with solver on the start at path.
func verifyFile(ctx context.Context, path string, solver verify.Reference, flags *runFlags) (verifyRecord, error) {
	start, err := flags.readStart(path)
	if err != nil {
		return verifyRecord{}, err
	}
	result, err := verify.Run(ctx, start, flags.cycles, solver, flags.options)
	if memoryErr, refused := errors.AsType[*bitgrid.MemoryError](err); refused && flags.usesBitgrid() {
		// The command takes no work directory.
		memoryErr.Strips = 0
		memoryErr.Disk = 0
		err = fmt.Errorf("%w; to check a longer run, use count --audit", err)
	}
	record := verifyRecord{
		File:             path,
		Dims:             flags.options.Dims,
		Cycles:           flags.cycles,
		Active:           result.Active,
		Reference:        solver.Name,
		ReferenceSeconds: result.Reference.Seconds(),
	}
	for _, k := range result.Kernels {
		record.Kernels = append(record.Kernels, kernelRecord{k.Kernel, k.Time.Seconds()})
	}
	return record, pathfmt.WrapError(path, err)
}

func (r verifyRecord) formatLines(asJSON bool) string {
	if asJSON {
		return formatJSONLine(r)
	}
	roundDuration := func(seconds float64) time.Duration {
		if d := time.Duration(seconds * 1e9); d < time.Millisecond {
			return d.Round(100 * time.Nanosecond)
		}
		return time.Duration(seconds * 1e9).Round(time.Microsecond)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s: ok, %d active after %d cycles in %dD\n", pathfmt.Quote(r.File), r.Active, r.Cycles, r.Dims)
	fmt.Fprintf(&text, "  %-16s %10v\n", r.Reference+" reference", roundDuration(r.ReferenceSeconds))
	for _, k := range r.Kernels {
		fmt.Fprintf(&text, "  %-16s %10v", k.Kernel+" kernel", roundDuration(k.Seconds))
		if k.Seconds > 0 && r.ReferenceSeconds > 0 {
			fmt.Fprintf(&text, "  %.1fx as fast", r.ReferenceSeconds/k.Seconds)
		}
		text.WriteByte('\n')
	}
	return text.String()
}
