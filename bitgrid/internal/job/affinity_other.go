//go:build !linux

package job

func cpuAffinityKey() string { return "" }
