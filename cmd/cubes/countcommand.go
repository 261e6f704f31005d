package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/hyper"
	"conwaycubes/bitgrid/mpi"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// A countCommand is the command count or series. It selects the library call that matches the flags.
type countCommand struct {
	*runFlags
	isSeries      bool
	audit, useMPI bool
	seed          int
	outputPath    string // "" for standard output

	formatter  countFormatter
	results    *resultWriter
	outputFile *outputFile // nil for standard output
}

// configureCountCommand adds to command the flags and the action of series if isSeries, or else of count.
func configureCountCommand(isSeries bool, command *cobra.Command) *cobra.Command {
	c := &countCommand{runFlags: addRunFlags(command, hyper.MaxDims), isSeries: isSeries}
	asJSON := addJSONFlag(command)
	command.Flags().VarP((*pathFlag)(&c.outputPath), "output", "o", "write the results to `FILE`, replacing it only on success")
	command.Flags().BoolVar(&c.audit, "audit", false, "check samples of the run against the reference solver")
	command.Flags().Var(intFlag{&c.seed, 0, math.MaxInt}, "seed", "select the audit's samples with this `SEED` (default random)")
	c.addWorkDirFlag(command)
	command.Flags().BoolVar(&c.useMPI, "mpi", false, "distribute the run over the ranks of an MPI job")
	command.Args = requireFiles
	command.RunE = func(command *cobra.Command, paths []string) error {
		if err := c.checkFlags(command, paths); err != nil {
			return err
		}
		c.formatter = countFormatter{dims: c.options.Dims, asJSON: *asJSON, isSeries: isSeries, multipleFiles: len(paths) > 1}
		return c.writeCounts(command.Context(), paths)
	}
	return command
}

// writeCounts writes the counts of the starts at paths to standard output or to c.outputPath.
func (c *countCommand) writeCounts(ctx context.Context, paths []string) (err error) {
	var out io.Writer = os.Stdout
	if c.useMPI {
		out, err = mpi.IsolateStdout()
		if err != nil {
			return err
		}
	}
	if c.outputPath != "" {
		c.outputFile = newOutputFile(ctx, c.outputPath)
		defer c.outputFile.discard()
		out = c.outputFile
	}
	c.results = newResultWriter(out, c.startProgressBar(len(paths), c.options.WorkDir != "" || c.useMPI))
	if c.useMPI {
		return c.countOnRanks(ctx, paths[0])
	}
	return c.closeOutput(c.countFiles(ctx, paths))
}

// closeOutput closes c.results, and on rank 0 commits the output file if runErr is nil and
// no input file has failed. It returns runErr if that is non-nil.
func (c *countCommand) closeOutput(runErr error) error {
	if err := cmp.Or(runErr, c.results.close()); err != nil || c.outputFile == nil || !ranks.IsFirst(c.options.Ranks) {
		return err
	}
	return c.outputFile.commit()
}

// checkFlags rejects flags that conflict with each other or with paths, and sets the defaults that depend on them.
func (c *countCommand) checkFlags(command *cobra.Command, paths []string) error {
	for _, flag := range []struct {
		name                string
		isSet, needsOneFile bool
	}{{"--audit", c.audit, false}, {"--work-dir", c.options.WorkDir != "", true}, {"--mpi", c.useMPI, true}} {
		if flag.isSet && !c.usesBitgrid() {
			return c.newDimsError(flag.name)
		}
		if flag.isSet && flag.needsOneFile && len(paths) > 1 {
			return newExtraFileError(flag.name, paths)
		}
	}
	if !command.Flags().Changed("seed") {
		c.seed = int(rand.Int32())
	} else if !c.audit {
		return usageErrorf("--seed requires --audit")
	}
	if c.outputPath == "-" {
		c.outputPath = ""
	}
	return nil
}

// checkOutputPath calls checkWritable if this process will write an output file.
func (c *countCommand) checkOutputPath(inputPaths ...string) error {
	if c.outputPath == "" || !ranks.IsFirst(c.options.Ranks) {
		return nil
	}
	return checkWritable(c.outputPath, inputPaths...)
}

// countFiles prints the counts of the starts at paths, in a single process.
func (c *countCommand) countFiles(ctx context.Context, paths []string) error {
	if err := c.checkOutputPath(paths...); err != nil {
		return err
	}
	if c.usesBitgrid() && !c.audit {
		return c.countBatch(ctx, paths)
	}
	return forEachFile(ctx, paths, c.results, func(path string) error {
		start, err := c.readStart(path)
		if err != nil {
			return err
		}
		return pathfmt.WrapError(path, c.countStart(ctx, path, start))
	})
}

// countBatch passes all paths to the library, which counts small files concurrently.
func (c *countCommand) countBatch(ctx context.Context, paths []string) error {
	countFiles := bitgrid.CountFiles
	if c.isSeries {
		countFiles = bitgrid.SeriesFiles
	}
	return countFiles(ctx, paths, os.Stdin, c.cycles, c.options, func(result bitgrid.FileCount) error {
		if result.Err != nil || result.Cycle == c.cycles {
			defer c.results.bar.advanceFile()
		}
		if result.Err != nil {
			return c.results.reportFailure(result.Err)
		}
		return c.printCount(result.Path, result.Cycle, strconv.FormatInt(result.Active, 10))
	})
}

// printCount prints active, the decimal count of path at cycle.
func (c *countCommand) printCount(path string, cycle int, active string) error {
	return c.results.printLines(c.formatter.formatCount(path, cycle, active))
}

// countStart runs start, which was read from path, and prints its counts.
func (c *countCommand) countStart(ctx context.Context, path string, start *pattern.Pattern) error {
	if !c.usesBitgrid() {
		return c.countWithHyper(ctx, path, start)
	}
	onCount := func(cycle int, active int64) error { return c.printCount(path, cycle, strconv.FormatInt(active, 10)) }
	audit := verify.Audit{Start: start, Cycles: c.cycles, Seed: uint64(c.seed), Options: c.options}
	var report verify.AuditReport
	var err error
	switch {
	case c.audit && c.isSeries:
		report, err = audit.Series(ctx, onCount)
	case c.audit:
		report, err = audit.Count(ctx)
	case c.isSeries:
		err = bitgrid.Series(ctx, start, c.cycles, c.options, onCount)
	default:
		report.Active, err = bitgrid.Count(ctx, start, c.cycles, c.options)
	}
	if _, isMismatch := errors.AsType[*verify.Mismatch](err); isMismatch {
		return fmt.Errorf("the audit with seed %d found a %w", c.seed, err)
	}
	if _, isIncomplete := errors.AsType[*verify.IncompleteAuditError](err); isIncomplete {
		return fmt.Errorf("%w; without --audit, the same command gives the count", err)
	}
	if err != nil || !ranks.IsFirst(c.options.Ranks) {
		return err
	}
	if !c.isSeries {
		err = onCount(c.cycles, report.Active)
	}
	if err = cmp.Or(err, c.results.flush()); err == nil && c.audit {
		c.reportAudit(path, report)
	}
	return err
}

func (c *countCommand) reportAudit(path string, report verify.AuditReport) {
	verdict := fmt.Sprint("audit passed with seed ", c.seed)
	if report.Finished {
		verdict = "audit passed when the work directory's run was computed"
	} else if report.Resumed {
		verdict += ", and in all earlier invocations"
	}
	fmt.Fprintf(barClearingWriter{os.Stderr, c.results.bar}, "%s: %s: %d layers and %s cells (%s active) agree with the reference, and so does a second count of the run's last cycle\n",
		pathfmt.Quote(path), verdict, report.Layers, humanize.Comma(report.Cells), humanize.Comma(report.ActiveCells))
}

// countWithHyper is countStart for the dimensions that package bitgrid does not support.
func (c *countCommand) countWithHyper(ctx context.Context, path string, start *pattern.Pattern) error {
	options := hyper.Options{MaxMemory: c.options.MaxMemory}
	if c.options.Progress != nil {
		options.Progress = func(cycle int, memoryBytes uint64) { c.results.bar.showCycle(cycle, c.cycles, memoryBytes) }
	}
	onCount := func(cycle int, active *big.Int) error { return c.printCount(path, cycle, active.String()) }
	if c.isSeries {
		return hyper.Series(ctx, start, c.options.Dims, c.cycles, options, onCount)
	}
	active, err := hyper.Count(ctx, start, c.options.Dims, c.cycles, options)
	if err != nil {
		return err
	}
	return onCount(c.cycles, active)
}
