package bitgrid_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pattern"
)

func ExampleActiveCubes() {
	fmt.Println(bitgrid.ActiveCubes("../testdata/cubes.txt", 6))
	// Output: 848 <nil>
}

func ExampleCount() {
	start, err := pattern.Parse("glider", []byte(".#.\n..#\n###\n"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bitgrid.Count(context.Background(), start, 6, bitgrid.Options{Dims: 3}))
	// Output: 112 <nil>
}

func ExampleSeries() {
	start, _ := pattern.ReadFile("../testdata/cubes.txt")
	err := bitgrid.Series(context.Background(), start, 3, bitgrid.Options{}, func(cycle int, active int64) error {
		fmt.Println(cycle, active)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 0 5
	// 1 29
	// 2 60
	// 3 320
}

func ExampleBox() {
	start, _ := pattern.ReadFile("../testdata/cubes.txt")
	box, err := bitgrid.NewBox(context.Background(), start, 6, bitgrid.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()
	if err := box.Step(context.Background()); err != nil {
		log.Fatal(err)
	}
	bounds, _ := box.Bounds()
	fmt.Println(box.Population(), bounds.Y, box.Active(bitgrid.Cell{X: 0, Y: 1, Z: -1, W: 1}))
	// Output: 29 {1 3} true
}

func ExampleWatch() {
	start, _ := pattern.ReadFile("../testdata/cubes.txt")
	cellCount := 0
	watch := bitgrid.Watch{
		Layers: bitgrid.Layers{Z: bitgrid.Only(-2), W: bitgrid.Only(0)},
		From:   2,
		Visit:  func(cycle int, c bitgrid.Cell) error { cellCount++; return nil },
	}
	total, err := bitgrid.Count(context.Background(), start, 2, bitgrid.Options{Watch: &watch})
	fmt.Println(cellCount, "of", total, err)
	// Output: 14 of 60 <nil>
}

func ExampleMemoryError() {
	_, err := bitgrid.ActiveCubes("../testdata/cubes.txt", 50_000)
	if memoryErr, ok := errors.AsType[*bitgrid.MemoryError](err); ok {
		fmt.Println(memoryErr.MaxCycles < memoryErr.Cycles)
	}
	// Output: true
}
