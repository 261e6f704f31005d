// Package bench contains the benchmarks that BENCHMARKS.md reports:
//
//	go test -bench . ./bench
//
// Sub-benchmark names are key=value pairs for benchstat. The updates/s metric
// counts cell updates as bitgrid.CellUpdates defines them.
package bench
