package main

import (
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/hyper"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/kernel"
)

// runFlags holds the flags that all commands share.
type runFlags struct {
	cycles  int
	options bitgrid.Options
	device  deviceFlag
	quiet   bool
}

// addRunFlags adds the shared flags to command, which supports minDims to maxDims dimensions.
func addRunFlags(command *cobra.Command, minDims, maxDims int) *runFlags {
	f := &runFlags{cycles: 6, options: bitgrid.Options{Dims: 4, Kernel: kernel.Auto}}
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(intFlag{&f.cycles, 0, math.MaxInt}, "cycles", "n", "the number of `CYCLES` to run")
	dimsUsage := fmt.Sprintf("the number of dimensions, `D`, from %d to %d", minDims, maxDims)
	flags.Var(intFlag{&f.options.Dims, hyper.MinDims, hyper.MaxDims}, "dims", dimsUsage)
	flags.Var(intFlag{&f.options.Threads, 1, math.MaxInt}, "threads", "use at most `K` threads (default all CPUs)")
	addEnumFlag(command, &f.options.Kernel, "kernel", "instruction set", kernel.Names())
	flags.Var((*byteSizeFlag)(&f.options.MaxMemory), "max-memory", "lower the memory budget to `SIZE`, such as 8GiB")
	f.addDeviceFlags(command)
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	registerCompletions(command, "dims", []string{"3", "4"})
	return f
}

func (f *runFlags) addWorkDirFlag(command *cobra.Command) {
	command.Flags().Var((*pathFlag)(&f.options.WorkDir), "work-dir",
		"keep checkpoints in `DIR`, so that the run can resume and can exceed memory")
	cobra.CheckErr(command.MarkFlagDirname("work-dir"))
}

// usesBitgrid reports whether package bitgrid supports f.options.Dims. Package hyper runs the other dimensions.
func (f *runFlags) usesBitgrid() bool { return f.options.Dims == 3 || f.options.Dims == 4 }

// newDimsError reports that feature, a command or a flag, does not support f.options.Dims.
func (f *runFlags) newDimsError(feature string) error {
	return usageErrorf("%s is for 3 and 4 dimensions, not %d", feature, f.options.Dims)
}

// readStart reads the start at path within the memory budget.
func (f *runFlags) readStart(path string) (*pattern.Pattern, error) {
	return pattern.OpenWithin(path, os.Stdin, f.options.MaxMemory)
}
