package render_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
	"conwaycubes/bitgrid/render"
)

func ExampleCapture() {
	start, err := pattern.Parse("glider", []byte(".#.\n..#\n###\n"))
	if err != nil {
		log.Fatal(err)
	}
	layers := bitgrid.Layers{Z: bitgrid.Only(1), W: bitgrid.Only(-1)}
	for _, format := range []render.Format{render.Text, render.CSV} {
		view, err := render.Capture(context.Background(), start, 1, layers, format, bitgrid.Options{})
		if err != nil {
			log.Fatal(err)
		}
		frame, _ := view.Bounds()
		fmt.Println("frame:", frame.X, frame.Y)
		if err := view.Write(os.Stdout); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// frame: {0 2} {1 3}
	// z=1, w=-1
	// #..
	// ..#
	// .#.
	// frame: {0 2} {1 3}
	// x,y,z,w
	// 0,1,1,-1
	// 2,2,1,-1
	// 1,3,1,-1
}
