package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
)

// requireFiles checks that args names at least one file, and standard input at most once.
// It also rejects a number that was probably meant as the value of -n.
func requireFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("missing argument: expected a FILE, or - for standard input")
	}
	if first := slices.Index(args, pattern.Stdin); first >= 0 && slices.Contains(args[first+1:], pattern.Stdin) {
		return errors.New("argument - is repeated: standard input can be read only once")
	}
	for _, arg := range args {
		if len(args) == 1 || arg == "" || strings.Trim(arg, "0123456789") != "" {
			continue
		}
		if _, err := os.Stat(arg); err != nil {
			return fmt.Errorf("there is no file named %s; for %[1]s cycles, write -n %[1]s", arg)
		}
	}
	return nil
}

// requireOneFile is requireFiles for a command that takes exactly one file.
func requireOneFile(command *cobra.Command, args []string) error {
	if err := requireFiles(command, args); err != nil || len(args) == 1 {
		return err
	}
	return newExtraFileError(command.Name(), args)
}

// newExtraFileError reports that feature, a command or a flag, takes only the first of paths.
func newExtraFileError(feature string, paths []string) error {
	return usageErrorf("%s takes one FILE, got %d; the second is %s", feature, len(paths), pathfmt.Quote(paths[1]))
}

// forEachFile calls processFile for each of paths in order, and flushes results after each call.
// An error of processFile is reported through results, and the loop continues. The loop
// stops, and returns an error, only for a usage error, if results cannot be written, or if ctx is canceled.
func forEachFile(
	ctx context.Context, paths []string, results *resultWriter, processFile func(path string) error,
) error {
	for _, path := range paths {
		fileErr := processFile(path)
		if err := results.flush(); err != nil {
			return err
		}
		if ctx.Err() != nil || isUsageError(fileErr) {
			return cmp.Or(fileErr, ctx.Err())
		}
		if fileErr != nil {
			_ = results.reportFailure(fileErr) // results has just been flushed
		}
		results.bar.advanceFile()
	}
	return nil
}

// printForEachFile prints to standard output the lines that formatFile returns for each of paths.
func printForEachFile(
	ctx context.Context, paths []string, bar *progressBar, formatFile func(path string) (string, error),
) error {
	results := newResultWriter(os.Stdout, bar)
	err := forEachFile(ctx, paths, results, func(path string) error {
		lines, err := formatFile(path)
		if err != nil {
			return err
		}
		return results.printLines(lines)
	})
	return cmp.Or(err, results.close())
}
