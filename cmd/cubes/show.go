package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/ranks"
	"conwaycubes/bitgrid/render"
)

// maxTerminalBytes limits the text that show prints to a terminal.
const maxTerminalBytes = 64 << 20

// formatsByExtension has the formats of the output file of show.
var formatsByExtension = map[string]render.Format{
	"png": render.PNG,
	"gif": render.GIF,
	"rle": render.RLE,
	"npy": render.NPY,
	"npz": render.NPZ,
	"csv": render.CSV,
}

func formatShowExtensions() string {
	return "." + strings.Join(slices.Sorted(maps.Keys(formatsByExtension)), ", .")
}

// A showCommand holds the flags of the command show.
type showCommand struct {
	*layerFlags
	project bool
	format  render.Format
}

func newShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show FILE",
		Short: "Print, draw or export the cells after n cycles",
		Long: `Print the layers after n cycles as the puzzle does, or write them to a file.

A layer is all cells at one z and w. All layers are cropped to one frame, whose
ranges go to standard error. The extension of -o selects the format:

  .png  the layers as tiles, z across and w down
  .gif  an animation of the cycles: one layer, or by default all layers
        projected onto x and y
  .rle  one layer for Golly, by default z=0, w=0
  .npy  a NumPy uint8 array of shape (w, z, y, x), (z, y, x) or (y, x)
  .npz  that array as cells, and its first coordinates as origin, compressed
  .csv  a row x,y,z,w for each active cell

If a GIF or RLE has only one of --z and --w, the other is 0.

--project gives the number of active cells in the layers at each x and y: as a
heat map, as a uint32 array, or by default as CSV with the header x,y,active.`,
		Example: `  cubes show -n 2 --dims 3 input.txt
  cubes show -n 100 --z 1 --w 3 input.txt
  cubes show -n 60 --w 3 --theme light -o layers.png input.txt
  cubes show -n 60 -o growth.gif input.txt
  cubes show -n 100 --z=-2..3 -o cells.npz input.txt
  cubes show -n 1000 --project --work-dir run -o front.png input.txt`,
		Args: requireOneFile,
	}
	c := new(showCommand)
	c.layerFlags = addLayerFlags(command, 2, "write to `FILE`, whose extension is one of "+formatShowExtensions())
	cobra.CheckErr(command.MarkFlagFilename("output", slices.Collect(maps.Keys(formatsByExtension))...))
	command.Flags().BoolVar(&c.project, "project", false, "add up the layers at each x and y")
	command.RunE = c.run
	return command
}

func (c *showCommand) run(command *cobra.Command, paths []string) error {
	if c.options.Dims > 4 {
		return usageErrorf("show is for 2 to 4 dimensions, not %d", c.options.Dims)
	}
	if err := cmp.Or(c.selectFormat(), c.checkLayerFlags(command, paths), c.applyLayerDefaults()); err != nil {
		return err
	}
	var view *render.View
	compute := func(ctx context.Context, start *pattern.Pattern, options bitgrid.Options) (err error) {
		view, err = c.captureView(ctx, start, options)
		if errors.Is(err, render.ErrTooLarge) {
			return fmt.Errorf("%w; %s", err, c.formatSizeHint(err))
		}
		return err
	}
	return c.runLayerJob(command.Context(), paths[0], compute, func() error {
		fmt.Fprintln(os.Stderr, c.formatFrame(view))
		view.SetTheme(c.selectTheme())
		return view.Write(&c.output)
	})
}

// selectFormat sets c.format, or returns a usage error if the output's extension does not suit the flags.
func (c *showCommand) selectFormat() error {
	format, isKnown := formatsByExtension[c.output.extension()]
	switch {
	case !isKnown && !c.output.isStandardOutput():
		return usageErrorf("-o %s: the extension must be one of %s; text goes to standard output",
			pathfmt.Quote(c.output.path), formatShowExtensions())
	case c.project && !c.usesBitgrid():
		return c.newDimsError("--project")
	case c.project && (format == render.GIF || format == render.RLE):
		return usageErrorf("--project writes .png, .npy, .npz or .csv, not .%s", c.output.extension())
	case c.project && !isKnown:
		format = render.CSV
	}
	c.format = format
	return nil
}

func (c *showCommand) captureView(
	ctx context.Context, start *pattern.Pattern, o bitgrid.Options,
) (*render.View, error) {
	if c.project {
		return render.Project(ctx, start, c.cycles, c.layers, c.format, o)
	}
	sizeLimit, err := c.findSizeLimit()
	if err != nil {
		return nil, err
	}
	return render.CaptureWithin(ctx, start, c.cycles, c.layers, c.format, sizeLimit, o)
}

func (c *showCommand) selectsAllLayers() bool { return c.layers == bitgrid.AllLayers() }

// applyLayerDefaults sets an omitted --z or --w to 0 for RLE, and for a GIF that has the other flag.
// It returns a usage error for a range with RLE.
func (c *showCommand) applyLayerDefaults() error {
	if !c.format.OneLayer() && (c.format != render.GIF || c.selectsAllLayers()) {
		return nil
	}
	for _, span := range []*bitgrid.Span{&c.layers.Z, &c.layers.W} {
		if *span == bitgrid.All() {
			*span = bitgrid.Only(0)
		}
		if c.format.OneLayer() && span.Min != span.Max {
			return usageErrorf("RLE holds one layer, so --z and --w take one value, not the range %s",
				(*spanFlag)(span))
		}
	}
	return nil
}

// findSizeLimit returns the limit of the destination: maxTerminalBytes, or the free space beside the output file.
func (c *showCommand) findSizeLimit() (render.SizeLimit, error) {
	if c.output.file != nil {
		directory, _ := filepath.Split(resolveSymlinks(c.output.path))
		limit, err := render.FreeSpaceLimit(cmp.Or(directory, "."))
		return limit, wrapWriteError(c.output.path, err)
	}
	if term.IsTerminal(int(c.output.stream.Fd())) && ranks.IsFirst(c.options.Ranks) {
		return render.SizeLimit{Bytes: maxTerminalBytes, Name: "the terminal limit"}, nil
	}
	return render.NoSizeLimit(), nil
}

// formatFrame returns the line that describes the frame of view. For a data file of cells it includes z and w.
func (c *showCommand) formatFrame(view *render.View) string {
	frame, hasActiveCells := view.Bounds()
	if !hasActiveCells && (c.selectsAllLayers() || c.options.Dims == 2) {
		return "nothing is active"
	} else if !hasActiveCells {
		return "nothing is active in the chosen layers"
	}
	axisCount := 2
	if !c.project && slices.Contains([]render.Format{render.NPY, render.NPZ, render.CSV}, c.format) {
		axisCount = c.options.Dims
	}
	var ranges []string
	for axis, span := range []bitgrid.Span{frame.X, frame.Y, frame.Z, frame.W}[:axisCount] {
		ranges = append(ranges, fmt.Sprintf("%c=%d..%d", "xyzw"[axis], span.Min, span.Max))
	}
	return "frame: " + strings.Join(ranges, ", ")
}

// formatSizeHint returns advice for sizeErr, which wraps render.ErrTooLarge.
func (c *showCommand) formatSizeHint(sizeErr error) string {
	dims := c.options.Dims
	if redundant, isRedundant := errors.AsType[*render.RedundantLayersError](sizeErr); isRedundant {
		flags := "--" + strings.ReplaceAll(redundant.Sufficient.Describe(dims), ", ", " --")
		return flags + " fits, and shows everything by symmetry"
	}
	isOneZ := dims == 2 || c.layers.Z.Min == c.layers.Z.Max
	isOneW := dims <= 3 || c.layers.W.Min == c.layers.W.Max
	switch {
	case c.project || c.format == render.GIF || isOneZ && isOneW:
		return "use a smaller -n or a smaller start"
	case dims == 3:
		return "select fewer layers with --z, or use a smaller -n"
	}
	return "select fewer layers with --z and --w, or use a smaller -n"
}
