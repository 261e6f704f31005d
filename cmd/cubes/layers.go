package main

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/render"
)

// A layersCommand holds the flags of the command layers.
type layersCommand struct {
	*layerFlags
	asJSON *bool
}

func newLayersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "layers FILE",
		Short: "Print the count and the bounds of each layer after n cycles",
		Long: `Print a CSV row for each layer that has active cells after n cycles, ordered by
w and then z, with the header z,w,active,x_min,x_max,y_min,y_max.

A layer is all cells at one z and w; in 3D, w is 0. The column active adds up to
the result of count. A PNG shows the counts as a heat map over z and w.`,
		Example: `  cubes layers -n 100 input.txt > layers.csv
  cubes layers -n 100 --z=-2..3 --w 0 --json input.txt
  cubes layers -n 200 -o density.png input.txt`,
		Args: requireOneFile,
	}
	c := &layersCommand{addLayerFlags(command, []string{"csv", "png"}), addJSONFlag(command)}
	command.RunE = c.run
	return command
}

func (c *layersCommand) run(command *cobra.Command, paths []string) error {
	if err := c.checkFlags(command); err != nil {
		return err
	}
	if *c.asJSON && c.outputPath != "" {
		return usageErrorf("--json prints to standard output, and cannot be combined with -o")
	}
	start, err := c.prepareFiles(paths[0])
	if err != nil {
		return err
	}
	bar := c.startProgressBar(1, false)
	counts, err := bitgrid.CountLayers(command.Context(), start, c.cycles, c.layers, c.options)
	bar.clear()
	if err != nil {
		return pathfmt.WrapError(paths[0], removeWorkDirHint(err))
	}
	if c.outputPath == "" {
		return c.writeTable(os.Stdout, counts)
	}
	return replaceFile(command.Context(), c.outputPath, func(w io.Writer) error {
		if c.outputExtension() == "png" {
			return render.WriteHeatMap(w, counts, fmt.Sprintf("%dD, cycle %d", c.options.Dims, c.cycles))
		}
		return c.writeTable(w, counts)
	})
}

// writeTable writes counts as CSV, or with --json as one object per line.
func (c *layersCommand) writeTable(w io.Writer, counts []bitgrid.LayerCount) error {
	header := "z,w,active,x_min,x_max,y_min,y_max\n"
	rowFormat := "%d,%d,%d,%d,%d,%d,%d\n"
	if *c.asJSON {
		header = ""
		rowFormat = `{"z":%d,"w":%d,"active":%d,"x_min":%d,"x_max":%d,"y_min":%d,"y_max":%d}` + "\n"
	}
	out := bufio.NewWriterSize(w, 64<<10)
	out.WriteString(header) // Flush returns the error
	for _, layer := range counts {
		if _, err := fmt.Fprintf(out, rowFormat, layer.Z, layer.W, layer.Active, layer.X.Min, layer.X.Max, layer.Y.Min, layer.Y.Max); err != nil {
			return err
		}
	}
	return out.Flush()
}
