package bitgrid

import "conwaycubes/bitgrid/internal/engine"

// A Device computes cells in place of the CPU. Package device opens one, for [Options.Device].
type Device interface {
	// Engine is for use by this package only. A nil result selects the CPU.
	Engine() engine.Engine
}
