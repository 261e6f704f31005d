package bitgrid_test

import (
	"context"
	"fmt"
	"log"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
)

func ExampleCountLayers() {
	start, err := pattern.ReadFile("../testdata/cubes.txt")
	if err != nil {
		log.Fatal(err)
	}
	layers := bitgrid.Layers{Z: bitgrid.All(), W: bitgrid.All()}
	counts, err := bitgrid.CountLayers(context.Background(), start, 1, layers, bitgrid.Options{Dims: 3})
	if err != nil {
		log.Fatal(err)
	}
	for _, layer := range counts {
		fmt.Println(layer.Z, layer.Active, layer.X, layer.Y)
	}
	// Output:
	// -1 3 {0 2} {1 3}
	// 0 5 {0 2} {1 3}
	// 1 3 {0 2} {1 3}
}
