//go:build !race

package kernel

const canRepeatPairs = true

func (*pencilArgs) annotateRace(passKind, []uint64) {}
