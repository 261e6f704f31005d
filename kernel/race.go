//go:build race

package kernel

import (
	"runtime"
	"unsafe"
)

// canRepeatPairs is false because annotateRace covers only one pair of slabs.
const canRepeatPairs = false

// annotateRace reports the words that pass accesses to the race detector, which does not instrument assembly.
func (a *pencilArgs) annotateRace(pass passKind, words []uint64) {
	length := a.BrickCount * a.Stride
	kind := pass &^ (flagCount | flagUnprimed)
	if kind == passDone {
		return
	}
	slabs := []*slabOffsets{&a.slabOffsets, &a.SecondSlab}
	if kind != passFused {
		slabs = slabs[:1]
	}
	if kind != pass3D {
		raceWrite(words[a.PartialSums:][:a.RowCount*a.PartialSumStride*PartialSumWords])
	}
	if kind < passPrimeFirst {
		raceWrite(words[a.ColumnHalo-(len(slabs)-1)*a.RowCount : a.ColumnHalo+a.RowCount])
	}
	for i, slab := range slabs {
		raceRead(words[slab.Src:][:length+2*a.Stride])
		if kind >= passPrimeFirst {
			continue
		}
		raceWrite(words[slab.Dst:][:length])
		brickCount := a.BrickCount
		if i > 0 && a.SecondIsShorter {
			brickCount--
		}
		if a.SwapsRowHalo {
			raceWrite(words[slab.RowHalo:][:brickCount*Margin])
		}
	}
}

func raceRead(words []uint64) {
	runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(words)), 8*len(words))
}

func raceWrite(words []uint64) {
	runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(words)), 8*len(words))
}
