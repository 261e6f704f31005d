package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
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
  cubes layers -n 1000 --audit --work-dir run -o density.png input.txt`,
		Args: requireOneFile,
	}
	c := new(layersCommand)
	c.layerFlags = addLayerFlags(command, 3, "write the table to `FILE`, or a heat map if its extension is .png")
	c.asJSON = addJSONFlag(command)
	command.RunE = c.run
	return command
}

func (c *layersCommand) run(command *cobra.Command, paths []string) error {
	if !c.usesBitgrid() {
		return c.newDimsError(command.Name())
	}
	if err := cmp.Or(c.output.checkExtension(command, "png"), c.checkLayerFlags(command, paths)); err != nil {
		return err
	}
	isHeatMap := c.output.extension() == "png"
	if *c.asJSON && isHeatMap {
		return usageErrorf("--json cannot be combined with a PNG")
	}
	var counts []bitgrid.LayerCount
	compute := func(ctx context.Context, start *pattern.Pattern, options bitgrid.Options) (err error) {
		counts, err = bitgrid.CountLayers(ctx, start, c.cycles, c.layers, options)
		return err
	}
	return c.runLayerJob(command.Context(), paths[0], compute, func() error {
		if isHeatMap {
			title := fmt.Sprintf("%dD, cycle %d", c.options.Dims, c.cycles)
			return c.selectTheme().WriteHeatMap(&c.output, counts, title)
		}
		return c.writeTable(counts)
	})
}

// writeTable writes counts as CSV, or as one JSON object per line.
func (c *layersCommand) writeTable(counts []bitgrid.LayerCount) error {
	header := "z,w,active,x_min,x_max,y_min,y_max\n"
	rowFormat := "%d,%d,%d,%d,%d,%d,%d\n"
	if *c.asJSON || c.output.impliesJSON() {
		header = ""
		rowFormat = `{"z":%d,"w":%d,"active":%d,"x_min":%d,"x_max":%d,"y_min":%d,"y_max":%d}` + "\n"
	}
	out := bufio.NewWriterSize(&c.output, 64<<10)
	out.WriteString(header) // Flush returns the error
	for _, layer := range counts {
		x, y := layer.X, layer.Y
		_, err := fmt.Fprintf(out, rowFormat, layer.Z, layer.W, layer.Active, x.Min, x.Max, y.Min, y.Max)
		if err != nil {
			return err
		}
	}
	return out.Flush()
}
