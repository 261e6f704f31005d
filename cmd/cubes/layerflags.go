package main

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
)

// layerFlags holds the flags that the commands show and layers share.
type layerFlags struct {
	*runFlags
	layers     bitgrid.Layers
	outputPath string   // "" for standard output
	extensions []string // that outputPath may have, without the dot
}

// addLayerFlags adds the run flags, --z, --w and --output to command.
func addLayerFlags(command *cobra.Command, extensions []string) *layerFlags {
	f := &layerFlags{runFlags: addRunFlags(command, 4), layers: bitgrid.Layers{Z: bitgrid.All(), W: bitgrid.All()}, extensions: extensions}
	command.Flags().Var((*spanFlag)(&f.layers.Z), "z", "only the layers at this `Z`, or in a range such as --z=-2..3")
	command.Flags().Var((*spanFlag)(&f.layers.W), "w", "only the layers at this `W`, or in a range")
	command.Flags().VarP((*pathFlag)(&f.outputPath), "output", "o", "write to `FILE`, whose extension is one of "+f.formatExtensions())
	cobra.CheckErr(command.MarkFlagFilename("output", extensions...))
	return f
}

func (f *layerFlags) formatExtensions() string { return "." + strings.Join(f.extensions, ", .") }

// outputExtension returns the extension of outputPath in lower case, without the dot.
func (f *layerFlags) outputExtension() string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(f.outputPath), "."))
}

// checkFlags returns a usage error if the flags do not suit command or one another.
func (f *layerFlags) checkFlags(command *cobra.Command) error {
	switch {
	case f.outputPath != "" && !slices.Contains(f.extensions, f.outputExtension()):
		return usageErrorf("-o %s: the extension must be one of %s; text goes to standard output", pathfmt.Quote(f.outputPath), f.formatExtensions())
	case !f.usesBitgrid():
		return f.newDimsError(command.Name())
	case f.options.Dims == 3 && f.layers.W != bitgrid.All() && f.layers.W != bitgrid.Only(0):
		return usageErrorf("--w %s: there is no w in 3D", (*spanFlag)(&f.layers.W))
	}
	return nil
}

// prepareFiles reads the start at inputPath, and checks that the output file, if any, can be written.
func (f *layerFlags) prepareFiles(inputPath string) (*pattern.Pattern, error) {
	start, err := f.readStart(inputPath)
	if err == nil && f.outputPath != "" {
		err = checkWritable(f.outputPath, inputPath)
	}
	return start, err
}

// removeWorkDirHint removes from a *bitgrid.MemoryError in err the suggestion of a
// work directory, which show and layers do not take. It returns err.
func removeWorkDirHint(err error) error {
	if memoryErr, ok := errors.AsType[*bitgrid.MemoryError](err); ok {
		memoryErr.Strips, memoryErr.Disk = 0, 0
	}
	return err
}

// A spanFlag is one integer, or an inclusive range MIN..MAX.
type spanFlag bitgrid.Span

func (f *spanFlag) Type() string { return "range" }

// String returns "" for all coordinates, so that the help text shows no default.
func (f *spanFlag) String() string {
	switch bitgrid.Span(*f) {
	case bitgrid.All():
		return ""
	case bitgrid.Only(f.Min):
		return strconv.Itoa(f.Min)
	}
	return fmt.Sprintf("%d..%d", f.Min, f.Max)
}

func (f *spanFlag) Set(text string) error {
	minText, maxText, isRange := strings.Cut(text, "..")
	if !isRange {
		maxText = minText
	}
	var span spanFlag
	err := intFlag{&span.Min, math.MinInt, math.MaxInt}.Set(minText)
	if err == nil {
		err = intFlag{&span.Max, math.MinInt, math.MaxInt}.Set(maxText)
	}
	if err != nil {
		return fmt.Errorf("%w; a range is written as -2..3", err)
	}
	if span.Min > span.Max {
		return fmt.Errorf("the minimum %d is greater than the maximum %d", span.Min, span.Max)
	}
	*f = span
	return nil
}
