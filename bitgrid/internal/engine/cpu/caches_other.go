//go:build !darwin

package cpu

// readCPUsPerL2 returns 0, for unknown.
func readCPUsPerL2() int { return 0 }
