// Cubes runs Conway Cubes, Life in any number of dimensions, from a 2D
// start. docs/command.md is its manual.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
)

const (
	exitFailure = 1
	exitUsage   = 2

	// shutdownTimeout limits how long a command may run after a signal, because a
	// read from a terminal or a write to a full pipe does not observe the context.
	shutdownTimeout = 700 * time.Millisecond
)

// A usageError is an error in the command line.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func (e usageError) Unwrap() error { return e.error }

func isUsageError(err error) bool {
	_, found := errors.AsType[usageError](err)
	return found
}

// errReported fails a command that has already printed its error.
var errReported = errors.New("already reported")

func main() { os.Exit(runCommand(verify.References())) }

// runCommand runs the command in os.Args and returns its exit status. The verify command offers references.
func runCommand(references []verify.Reference) int {
	// The signal handlers are never removed, because that takes longer than a small run.
	ctx, _ := signal.NotifyContext(context.Background(), listTerminationSignals()...)
	var started atomic.Bool
	var printOnce sync.Once
	printSignalError := func(runErr error) {
		printOnce.Do(func() { printError(selectRunError(runErr, context.Cause(ctx))) })
	}
	defer context.AfterFunc(ctx, func() {
		time.Sleep(shutdownTimeout)
		go printSignalError(nil) // the write to standard error may block
		time.Sleep(shutdownTimeout / 20)
		os.Exit(exitFailure)
	})()

	root := newRootCommand(references)
	root.PersistentPreRun = func(*cobra.Command, []string) { started.Store(true) }
	helpOutput := bufio.NewWriter(os.Stdout) // retains the write errors that cobra ignores
	root.SetOut(helpOutput)
	command, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, helpOutput.Flush())
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && err != errReported:
		printSignalError(err)
	case isUsageError(err) && errors.Is(err, errReported):
		return exitUsage
	case isUsageError(err) || !started.Load() && !errors.As(err, new(*os.PathError)):
		printError(err)
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
		return exitUsage
	case !errors.Is(err, errReported) && !errors.Is(err, syscall.EPIPE):
		printError(err)
	}
	return exitFailure
}

// selectRunError returns runErr if it has the saved fraction of a resumable run,
// which includes the cause, and otherwise cause.
func selectRunError(runErr, cause error) error {
	if errors.Is(runErr, bitgrid.ErrResumable) {
		return runErr
	}
	return cause
}

// listTerminationSignals returns the signals that cancel a command. It omits SIGINT and SIGHUP if
// the process inherited them as ignored, as it does under nohup or in a background job.
func listTerminationSignals() []os.Signal {
	return append(slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGHUP}, signal.Ignored), syscall.SIGTERM)
}

// printError prints err to standard error. It replaces control characters,
// because pflag copies arguments into its errors unescaped.
func printError(err error) {
	fmt.Fprintln(os.Stderr, "cubes:", strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || strconv.IsGraphic(r) {
			return r
		}
		return '?'
	}, strings.TrimSpace(addFlagHint(err).Error())))
}

func newRootCommand(references []verify.Reference) *cobra.Command {
	root := &cobra.Command{
		Use:   "cubes",
		Short: "Run Conway Cubes: Life in 4D, or in any number of dimensions",
		Long: `Cubes runs Conway Cubes (Advent of Code 2020, day 17): Life in 4D, or in
any number of dimensions.

FILE is the puzzle's grid of '#' and '.', or a Life pattern: plaintext, RLE,
Life 1.05 or 1.06, also as .gz. '-' reads standard input.`,
		Example: `  cubes count input.txt
  cubes plan -n 500 input.txt`,
		Version:       getVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newCountCommand(),
		newSeriesCommand(),
		newShowCommand(),
		newLayersCommand(),
		newVerifyCommand(references),
		newPlanCommand(),
		newDevicesCommand(),
	)

	// By default, an unknown shell name prints the help text, which would end up in the completion file.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(*cobra.Command, []string) error {
			return usageErrorf("expected a shell: bash, zsh, fish or powershell")
		}
	}
	// By default, help on an unknown topic exits with status 0.
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, topic []string) error {
			if _, rest, err := root.Find(topic); err != nil || len(rest) > 0 {
				return fmt.Errorf("unknown help topic %q", strings.Join(topic, " "))
			}
			return nil
		}
	}
	return root
}

func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
