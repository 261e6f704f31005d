package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/shirou/gopsutil/v4/disk"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/render"
)

// maxTerminalBytes limits the text that show prints to a terminal.
const maxTerminalBytes = 64 << 20

// formatsByExtension has the formats of the output file of show.
var formatsByExtension = map[string]render.Format{"png": render.PNG, "gif": render.GIF, "rle": render.RLE, "npy": render.NPY, "csv": render.CSV}

// A showCommand holds the flags of the command show.
type showCommand struct {
	*layerFlags
	format render.Format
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
  .npy  a NumPy uint8 array of shape (w, z, y, x), or (z, y, x) in 3D
  .csv  a row x,y,z,w for each active cell

If a GIF or RLE has only one of --z and --w, the other is 0.`,
		Example: `  cubes show -n 2 --dims 3 input.txt
  cubes show -n 100 --z 1 --w 3 input.txt
  cubes show -n 60 --w 3 -o layers.png input.txt
  cubes show -n 60 -o growth.gif input.txt
  cubes show -n 100 --z=-2..3 -o cells.npy input.txt`,
		Args: requireOneFile,
	}
	c := &showCommand{layerFlags: addLayerFlags(command, slices.Sorted(maps.Keys(formatsByExtension)))}
	command.RunE = c.run
	return command
}

func (c *showCommand) run(command *cobra.Command, paths []string) error {
	if err := c.checkFlags(command); err != nil {
		return err
	}
	if c.outputPath != "" {
		c.format = formatsByExtension[c.outputExtension()]
	}
	if err := c.applyLayerDefaults(); err != nil {
		return err
	}
	start, err := c.prepareFiles(paths[0])
	if err != nil {
		return err
	}
	sizeLimit, err := c.findSizeLimit()
	if err != nil {
		return err
	}
	bar := c.startProgressBar(1, false)
	view, err := render.CaptureWithin(command.Context(), start, c.cycles, c.layers, c.format, sizeLimit, c.options)
	bar.clear()
	if errors.Is(err, render.ErrTooLarge) {
		return fmt.Errorf("%w; %s", err, c.formatSizeHint())
	} else if err != nil {
		return pathfmt.WrapError(paths[0], removeWorkDirHint(err))
	}
	fmt.Fprintln(os.Stderr, c.formatFrame(view))
	if c.outputPath == "" {
		return view.Write(os.Stdout)
	}
	return replaceFile(command.Context(), c.outputPath, view.Write)
}

func (c *showCommand) selectsAllLayers() bool {
	return c.layers == bitgrid.Layers{Z: bitgrid.All(), W: bitgrid.All()}
}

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
			return usageErrorf("RLE holds one layer, so --z and --w take one value, not the range %s", (*spanFlag)(span))
		}
	}
	return nil
}

// findSizeLimit returns the limit of the destination: maxTerminalBytes, or the free space beside the output file.
func (c *showCommand) findSizeLimit() (render.SizeLimit, error) {
	if c.outputPath == "" && term.IsTerminal(int(os.Stdout.Fd())) {
		return render.SizeLimit{Bytes: maxTerminalBytes, Name: "the terminal limit"}, nil
	}
	if c.format != render.NPY && c.format != render.CSV {
		return render.NoSizeLimit(), nil
	}
	directory, _ := filepath.Split(resolveSymlinks(c.outputPath))
	usage, err := disk.Usage(cmp.Or(directory, "."))
	if err != nil {
		return render.SizeLimit{}, wrapWriteError(c.outputPath, err)
	}
	if usage.Total == 0 { // ramfs, for example, reports no size
		return render.NoSizeLimit(), nil
	}
	return render.SizeLimit{Bytes: usage.Free, Name: "the free disk space"}, nil
}

// formatFrame returns the line that describes the frame of view. For NPY and CSV it includes z and w.
func (c *showCommand) formatFrame(view *render.View) string {
	frame, hasActiveCells := view.Bounds()
	if !hasActiveCells && c.selectsAllLayers() {
		return "nothing is active"
	} else if !hasActiveCells {
		return "nothing is active in the chosen layers"
	}
	axisCount := 2
	if c.format == render.NPY || c.format == render.CSV {
		axisCount = c.options.Dims
	}
	line, separator := "frame:", " "
	for axis, span := range []bitgrid.Span{frame.X, frame.Y, frame.Z, frame.W}[:axisCount] {
		line += fmt.Sprintf("%s%c=%d..%d", separator, "xyzw"[axis], span.Min, span.Max)
		separator = ", "
	}
	return line
}

// formatSizeHint returns advice for output that is too large.
func (c *showCommand) formatSizeHint() string {
	isOneZ := c.layers.Z.Min == c.layers.Z.Max
	isOneW := c.options.Dims == 3 || c.layers.W.Min == c.layers.W.Max
	switch {
	case c.format == render.GIF || isOneZ && isOneW:
		return "use a smaller -n or a smaller start"
	case c.options.Dims == 3:
		return "select fewer layers with --z, or use a smaller -n"
	}
	return "select fewer layers with --z and --w, or use a smaller -n"
}
