//go:build !linux

package memory

import "math"

func availableUnderLimits() (uint64, error) { return math.MaxUint64, nil }
