//go:build !mpi || !cgo

package mpi

import (
	"os"

	"conwaycubes/bitgrid/ranks"
)

func runWithMPI(func(ranks.Transport) error) error { return ErrNotBuilt }

func isolateStdout() (*os.File, error) { return nil, ErrNotBuilt }
