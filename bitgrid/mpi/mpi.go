// Package mpi implements ranks.Transport over the system's MPI library, Open MPI or MPICH.
// It requires cgo and the build tag mpi. docs/cluster.md shows how to build and run.
package mpi

import (
	"errors"
	"os"

	"conwaycubes/bitgrid/ranks"
)

// ErrNotBuilt is returned by this package's functions in a build without MPI.
var ErrNotBuilt = errors.New("this build has no MPI; " +
	"install Open MPI or MPICH and a C compiler, and build with: go build -tags mpi ./cmd/cubes")

// Run initializes MPI, calls work with a transport among all ranks of the job, and
// finalizes MPI. A process may call it once. The process's handlers of SIGHUP,
// SIGINT and SIGTERM stay in effect, even if the MPI library installs its own.
//
// If work fails, MPI is not finalized, because that would wait for ranks that
// may have exited. The process should then exit with a non-zero status.
func Run(work func(ranks.Transport) error) error { return runWithMPI(work) }

// IsolateStdout returns a new file for the process's standard output, and redirects
// file descriptor 1, and with it [os.Stdout], to standard error. Call it once, before
// [Run], to keep results apart from the warnings that UCX prints to standard output.
func IsolateStdout() (*os.File, error) { return isolateStdout() }
