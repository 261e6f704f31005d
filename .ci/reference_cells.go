// Reference_cells prints "x y z w" for each active cell of the dense reference
// solver, ordered by w, z, y and x. The script numpy-check compares files with it.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"

	"conwaycubes/bench/reference"
	"conwaycubes/bitgrid/pattern"
)

func main() {
	dims := flag.Int("dims", 4, "3 or 4")
	cycleCount := flag.Int("n", 6, "the number of cycles")
	flag.Parse()
	start, err := pattern.ReadFile(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	solver, err := reference.NewDense(slices.Collect(start.Cells()), *dims)
	if err != nil {
		log.Fatal(err)
	}
	for range *cycleCount {
		solver.Step()
	}
	out := bufio.NewWriter(os.Stdout)
	for cell := range solver.Cells() {
		fmt.Fprintln(out, cell[0], cell[1], cell[2], cell[3])
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
