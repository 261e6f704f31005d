package main

import "github.com/spf13/cobra"

func newCountCommand() *cobra.Command {
	return configureCountCommand(false, &cobra.Command{
		Use:   "count FILE...",
		Short: "Print the number of active cells after n cycles",
		Long: `Print the number of active cells after n cycles.

Several files give one COUNT<TAB>FILE line each, in the order given. An invalid
file is reported, the others still run, and the exit status is 1.`,
		Example: `  cubes count input.txt
  cubes count --dims 100 input.txt
  cubes count -n 200 --json *.rle
  cubes count -n 1000 --audit --work-dir run input.txt`,
	})
}

func newSeriesCommand() *cobra.Command {
	return configureCountCommand(true, &cobra.Command{
		Use:   "series FILE...",
		Short: "Print the count of every cycle from 0 to n",
		Long: `Print the count of every cycle from 0 to n, as CSV with the header cycle,active.
With several files the header is file,cycle,active.

All counts come from one pass, and each line is printed once it is final. The
first half of the lines takes more than half of the time.`,
		Example: `  cubes series -n 100 -o counts.csv input.txt
  cubes series -n 20 --dims 3 --json *.txt`,
	})
}
