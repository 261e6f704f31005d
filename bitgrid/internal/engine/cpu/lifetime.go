package cpu

// Retain implements engine.Engine. The engine holds no resources between sweeps, so it is never closed.
func (*Engine) Retain() error { return nil }

// Release implements engine.Engine.
func (*Engine) Release() {}
