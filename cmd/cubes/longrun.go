package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/mpi"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
)

// longRunFlags holds what the commands count, series, layers and show share:
// an audit, a work directory, ranks, and the destination of the results.
type longRunFlags struct {
	*runFlags
	audit, useMPI bool
	seed          int
	hasSeed       bool // --seed is given

	output destination
	bar    *progressBar
}

// addLongRunFlags adds the flags to command. outputUsage is the help text of --output.
func addLongRunFlags(command *cobra.Command, run *runFlags, outputUsage string) *longRunFlags {
	f := &longRunFlags{runFlags: run}
	flags := command.Flags()
	flags.VarP((*pathFlag)(&f.output.path), "output", "o", outputUsage)
	flags.BoolVar(&f.audit, "audit", false, "check samples of the run against the reference solver")
	flags.Var(intFlag{&f.seed, 0, math.MaxInt}, "seed", "select the audit's samples with this `SEED` (default random)")
	f.addWorkDirFlag(command)
	flags.BoolVar(&f.useMPI, "mpi", false, "distribute the run over the ranks of an MPI job")
	return f
}

// checkLongRunFlags rejects flags that conflict with each other or with paths, and draws a seed if none is given.
func (f *longRunFlags) checkLongRunFlags(command *cobra.Command, paths []string) error {
	for _, flag := range []struct {
		name                string
		isSet, needsOneFile bool
	}{
		{name: "--audit", isSet: f.audit},
		{name: "--work-dir", isSet: f.options.WorkDir != "", needsOneFile: true},
		{name: "--mpi", isSet: f.useMPI, needsOneFile: true},
	} {
		if flag.isSet && !f.usesBitgrid() {
			return f.newDimsError(flag.name)
		}
		if flag.isSet && flag.needsOneFile && len(paths) > 1 {
			return newExtraFileError(flag.name, paths)
		}
	}
	f.hasSeed = command.Flags().Changed("seed")
	if !f.hasSeed {
		f.seed = int(rand.Int32())
	} else if !f.audit {
		return usageErrorf("--seed requires --audit")
	}
	return nil
}

// prepareStreams sets up standard output and the progress bar. The caller must call f.output.discard.
func (f *longRunFlags) prepareStreams(paths []string) (err error) {
	f.output.stream = os.Stdout
	if f.useMPI {
		f.output.stream, err = mpi.IsolateStdout()
		if err != nil {
			return err
		}
	}
	f.bar = f.startProgressBar(len(paths), f.options.WorkDir != "" || f.useMPI)
	return nil
}

// A startJob is the work of a command on one start.
type startJob struct {
	// compute is called on every rank.
	compute func(context.Context, *pattern.Pattern) error
	// finish is called on rank 0 once all ranks have succeeded, and writes the remaining results.
	finish func() error
	// flush, if non-nil, writes the buffered results before the error of an MPI job is printed.
	flush func() error
}

// runJob runs job on the start at path, in this process or as a rank of an MPI job, and commits the output.
func (f *longRunFlags) runJob(ctx context.Context, path string, job startJob) error {
	if f.useMPI {
		return f.runOnRanks(ctx, path, job)
	}
	start, err := f.prepareFiles(ctx, path)
	if err != nil {
		return err
	}
	err = job.compute(ctx, start)
	f.bar.clear()
	if err != nil {
		return pathfmt.WrapError(path, err)
	}
	return f.finishJob(job)
}

// prepareFiles opens the output, and reads the start at path.
func (f *longRunFlags) prepareFiles(ctx context.Context, path string) (*pattern.Pattern, error) {
	if err := f.output.open(ctx, f.options.WorkDir, path); err != nil {
		return nil, err
	}
	return f.readStart(path)
}

func (f *longRunFlags) finishJob(job startJob) error {
	if err := job.finish(); err != nil {
		return err
	}
	return f.output.commit()
}

// runAudited calls run, with the audit among its options if --audit is set.
// On rank 0 it then returns the audit's verdict, and otherwise "".
func (f *longRunFlags) runAudited(start *pattern.Pattern, run func(bitgrid.Options) error) (string, error) {
	if !f.audit {
		return "", run(f.options)
	}
	audit := verify.Audit{
		Start:       start,
		Cycles:      f.cycles,
		Seed:        uint64(f.seed),
		Options:     f.options,
		RequireSeed: f.hasSeed,
	}
	report, err := audit.Observe(run)
	if _, isSeedError := errors.AsType[*verify.SeedError](err); isSeedError {
		return "", usageErrorf("%w; omit --seed", err)
	}
	if _, isIncomplete := errors.AsType[*verify.IncompleteAuditError](err); isIncomplete {
		return "", fmt.Errorf("%w; without --audit, the same command gives the result", err)
	}
	if err != nil || !ranks.IsFirst(f.options.Ranks) {
		return "", err
	}
	return formatAuditReport(report, f.cycles), nil
}

func formatAuditReport(report verify.AuditReport, cycles int) string {
	verdict := fmt.Sprint("audit passed with seed ", report.Seed)
	if report.Finished {
		verdict = "audit passed when the work directory's run was computed"
	} else if report.Resumed {
		verdict += ", and in all earlier invocations"
	}
	verdict += fmt.Sprintf(": %d layers and %s cells (%s active) agree with the reference",
		report.Layers, humanize.Comma(report.Cells), humanize.Comma(report.ActiveCells))
	if report.UncomparedCuts > 0 {
		verdict += "; one cut was not compared, because format version 2 did not save its cells"
	}
	return verdict + fmt.Sprintf("; a second count confirms the count of cycle %d", cycles)
}

// printVerdict prints the verdict of a check of the start at path to standard error, unless it is "".
func (f *longRunFlags) printVerdict(path, verdict string) {
	if verdict != "" {
		fmt.Fprintf(barClearingWriter{os.Stderr, f.bar}, "%s: %s\n", pathfmt.Quote(path), verdict)
	}
}
