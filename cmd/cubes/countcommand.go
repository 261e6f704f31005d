package main

import (
	"cmp"
	"context"
	"math/big"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/hyper"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// A countCommand is the command count or series. It selects the library call that matches the flags.
type countCommand struct {
	*longRunFlags
	isSeries, doubleCheck bool

	formatter countFormatter
	results   *resultWriter
}

// configureCountCommand adds to command the flags and the action of series if isSeries, or else of count.
func configureCountCommand(isSeries bool, command *cobra.Command) *cobra.Command {
	run := addRunFlags(command, hyper.MinDims, hyper.MaxDims)
	asJSON := addJSONFlag(command)
	c := &countCommand{isSeries: isSeries}
	c.longRunFlags = addLongRunFlags(command, run, "write the results to `FILE`, replacing it only on success")
	command.Flags().BoolVar(&c.doubleCheck, "double-check", false,
		"compute the run again from the start turned by 180°, and compare all counts")
	command.Args = requireFiles
	command.RunE = func(command *cobra.Command, paths []string) error {
		if err := cmp.Or(c.checkLongRunFlags(command, paths), c.output.checkExtension(command)); err != nil {
			return err
		}
		if c.doubleCheck && !c.usesBitgrid() {
			return c.newDimsError("--double-check")
		}
		c.formatter = countFormatter{
			dims:          c.options.Dims,
			asJSON:        *asJSON || c.output.impliesJSON(),
			isSeries:      isSeries,
			multipleFiles: len(paths) > 1,
		}
		return c.writeCounts(command.Context(), paths)
	}
	return command
}

// writeCounts writes the counts of the starts at paths to c.output.
func (c *countCommand) writeCounts(ctx context.Context, paths []string) error {
	if err := c.prepareStreams(paths); err != nil {
		return err
	}
	defer c.output.discard()
	c.results = newResultWriter(&c.output, c.bar)
	job := startJob{finish: c.results.close, flush: c.results.flush}
	if c.useMPI {
		job.compute = func(ctx context.Context, start *pattern.Pattern) error {
			return c.countStart(ctx, paths[0], start)
		}
		return c.runJob(ctx, paths[0], job)
	}
	if err := c.output.open(ctx, c.options.WorkDir, paths...); err != nil {
		return err
	}
	if err := c.countFiles(ctx, paths); err != nil {
		_ = c.results.close() // err takes precedence
		return err
	}
	return c.finishJob(job)
}

// countFiles prints the counts of the starts at paths, in a single process.
func (c *countCommand) countFiles(ctx context.Context, paths []string) error {
	if c.usesBitgrid() && !c.audit && !c.doubleCheck {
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
			defer c.bar.advanceFile()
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

// countStart runs start, which was read from path, and prints its counts and the verdicts of its checks.
func (c *countCommand) countStart(ctx context.Context, path string, start *pattern.Pattern) error {
	if !c.usesBitgrid() {
		return c.countWithHyper(ctx, path, start)
	}
	onCount := func(cycle int, active int64) error { return c.printCount(path, cycle, strconv.FormatInt(active, 10)) }
	var lastCount int64
	auditVerdict, err := c.runAudited(start, func(options bitgrid.Options) (err error) {
		check := verify.DoubleCheck{Start: start, Cycles: c.cycles, Options: options}
		switch {
		case c.doubleCheck && c.isSeries:
			err = check.Series(ctx, onCount)
		case c.doubleCheck:
			lastCount, err = check.Count(ctx)
		case c.isSeries:
			err = bitgrid.Series(ctx, start, c.cycles, options, onCount)
		default:
			lastCount, err = bitgrid.Count(ctx, start, c.cycles, options)
		}
		return err
	})
	if err != nil || !ranks.IsFirst(c.options.Ranks) {
		return err
	}
	if !c.isSeries {
		err = onCount(c.cycles, lastCount)
	}
	if err := cmp.Or(err, c.results.flush()); err != nil {
		return err
	}
	if c.audit && c.isSeries && c.cycles > 0 {
		auditVerdict += ", but not those of the earlier cycles"
	}
	c.printVerdict(path, auditVerdict)
	if c.doubleCheck {
		c.printVerdict(path, "double check passed: the start turned by 180° gives the same count in every cycle")
	}
	return nil
}

// countWithHyper is countStart for the dimensions that package bitgrid does not support.
func (c *countCommand) countWithHyper(ctx context.Context, path string, start *pattern.Pattern) error {
	options := hyper.Options{MaxMemory: c.options.MaxMemory}
	if c.options.Progress != nil {
		options.Progress = func(cycle int, memoryBytes uint64) { c.bar.showCycle(cycle, c.cycles, memoryBytes) }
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
