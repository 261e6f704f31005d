package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/render"
)

// layerFlags holds the flags that the commands show and layers share.
type layerFlags struct {
	*longRunFlags
	layers    bitgrid.Layers
	themeName string
}

var themesByName = map[string]render.Theme{"dark": render.Dark, "light": render.Light}

// addLayerFlags adds the flags to command, which supports minDims to 4 dimensions.
func addLayerFlags(command *cobra.Command, minDims int, outputUsage string) *layerFlags {
	f := &layerFlags{layers: bitgrid.AllLayers(), themeName: "dark"}
	run := addRunFlags(command, minDims, 4)
	command.Flags().Var((*spanFlag)(&f.layers.Z), "z", "only the layers at this `Z`, or in a range such as --z=-2..3")
	command.Flags().Var((*spanFlag)(&f.layers.W), "w", "only the layers at this `W`, or in a range")
	addEnumFlag(command, &f.themeName, "theme", "colors of a picture", slices.Sorted(maps.Keys(themesByName)))
	f.longRunFlags = addLongRunFlags(command, run, outputUsage)
	return f
}

func (f *layerFlags) selectTheme() render.Theme { return themesByName[f.themeName] }

// checkLayerFlags returns a usage error if the flags do not suit one another.
func (f *layerFlags) checkLayerFlags(command *cobra.Command, paths []string) error {
	dims := f.options.Dims
	isNonzero := func(span bitgrid.Span) bool { return span != bitgrid.All() && span != bitgrid.Only(0) }
	switch {
	case dims <= 3 && isNonzero(f.layers.W):
		return usageErrorf("--w %s: there is no w in %dD", (*spanFlag)(&f.layers.W), dims)
	case dims == 2 && isNonzero(f.layers.Z):
		return usageErrorf("--z %s: there is no z in 2D", (*spanFlag)(&f.layers.Z))
	}
	return f.checkLongRunFlags(command, paths)
}

// runLayerJob calls compute on every rank, under the audit if there is one. Rank 0 then calls write.
func (f *layerFlags) runLayerJob(
	ctx context.Context, path string,
	compute func(context.Context, *pattern.Pattern, bitgrid.Options) error, write func() error,
) error {
	if err := f.prepareStreams([]string{path}); err != nil {
		return err
	}
	defer f.output.discard()
	var auditVerdict string
	return f.runJob(ctx, path, startJob{
		compute: func(ctx context.Context, start *pattern.Pattern) (err error) {
			run := func(options bitgrid.Options) error { return compute(ctx, start, options) }
			auditVerdict, err = f.runAudited(start, run)
			return err
		},
		finish: func() error {
			f.printVerdict(path, auditVerdict)
			return write()
		},
	})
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
