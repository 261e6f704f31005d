// Package halo defines the halo width for package kernel and for its generator,
// which must build even if the generated files do not.
package halo

// Width is the number of preceding cells along x, and of preceding rows, that a new cell depends on.
const Width = 2
