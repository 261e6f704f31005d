package main

import (
	"errors"
	"fmt"

	"conwaycubes/bitgrid"
)

// addFlagHint appends the flag that would avoid err, if there is one. The library's errors name no flags.
func addFlagHint(err error) error {
	if memoryErr, ok := errors.AsType[*bitgrid.MemoryError](err); ok && memoryErr.Strips > 0 {
		return fmt.Errorf("%w (use --work-dir DIR)", err)
	}
	if errors.Is(err, bitgrid.ErrUnknownBudget) {
		return fmt.Errorf("%w (use --max-memory SIZE)", err)
	}
	return err
}
