package pattern_test

import (
	"errors"
	"fmt"
	"image"
	"log"
	"os"
	"slices"

	"conwaycubes/bitgrid/pattern"
)

func ExampleParse() {
	start, err := pattern.Parse("glider.rle", []byte("x = 3, y = 3, rule = B3/S23\nbo$2bo$3o!"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(start.Population(), "cells in", start.Bounds())
	fmt.Println(slices.Collect(start.Cells()))
	// Output:
	// 5 cells in (0,0)-(3,3)
	// [(1,0) (2,1) (0,2) (1,2) (2,2)]
}

func ExampleError() {
	_, err := pattern.Parse("typo.txt", []byte(".#.\n.,#\n###\n"))
	if parseErr, ok := errors.AsType[*pattern.Error](err); ok {
		fmt.Println("line", parseErr.Line, "column", parseErr.Column)
	}
	fmt.Println(err)
	// Output:
	// line 2 column 2
	// typo.txt:2:2: unexpected character ','; expected '.' or '#'
}

func ExampleFromPoints() {
	// A coordinate is negative, so the points are translated to begin at (0, 0).
	points := []image.Point{{0, -1}, {1, 0}, {-1, 1}, {0, 1}, {1, 1}}
	start, err := pattern.FromPoints(slices.Values(points))
	if err != nil {
		log.Fatal(err)
	}
	if err := pattern.WriteRLE(os.Stdout, start.Bounds().Max, start.Cells()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// x = 3, y = 3, rule = B3/S23
	// bo$2bo$3o!
}
