package bitgrid

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"conwaycubes/bitgrid/internal/engine"
	"conwaycubes/bitgrid/internal/job"
	"conwaycubes/bitgrid/internal/memory"
	"conwaycubes/bitgrid/internal/workdir"
)

// ErrResumable is wrapped by the error of a run that has stopped, and that the same call
// resumes from its work directory. That error's message gives the fraction of the work that is saved.
var ErrResumable = job.ErrResumable

// ErrMismatch is wrapped by the error of a check that has found a wrong result,
// and by that of every later call that uses the same work directory.
var ErrMismatch = workdir.ErrMismatch

// ErrUnknownBudget is wrapped by the error of a call that cannot read the
// system's memory limits. Setting [Options.MaxMemory] avoids it.
var ErrUnknownBudget = memory.ErrUnknownBudget

// A MemoryError is the error of a run that needs more memory than the budget.
type MemoryError struct {
	Cycles int

	// Need is in bytes. It is math.MaxUint64 on overflow, and 0 if the need was
	// not known in advance, so that the run continued until it reached the budget.
	Need uint64

	Budget    uint64
	MaxCycles int // the largest n that fits, or -1 if none does

	// These fields, where nonzero, describe alternatives that would fit: Ranks ranks with this
	// Budget each, or a work directory with Strips strips and Disk bytes. If only Disk is
	// nonzero, it is the part of Need that is the files of a work directory in memory.
	Ranks  int
	Strips int
	Disk   uint64

	// OnDevice reports that Need and Budget are the memory of [Options.Device], not of the host.
	OnDevice bool
}

func (e *MemoryError) Error() string {
	if e.Need == 0 {
		limit := fmt.Sprint("the last cycle reached is ", e.MaxCycles)
		if e.MaxCycles < 0 {
			limit = "no n fits"
		}
		return fmt.Sprintf("%s more than the %s of memory that is available; %s",
			formatCyclesSubject(e.Cycles), FormatBytes(e.Budget), limit)
	}
	resource := "memory"
	if e.OnDevice {
		resource = "device memory"
	}
	if e.Ranks > 0 {
		return fmt.Sprintf("%s %d ranks with %s of %s each; on these ranks, %s",
			formatCyclesSubject(e.Cycles), e.Ranks, FormatBytes(e.Budget), resource, formatMaxCycles(e.MaxCycles))
	}
	text := formatShortfall(e.Cycles, "", e.Need, resource, e.Budget, e.MaxCycles)
	if e.Strips > 0 {
		text += fmt.Sprintf("; with a work directory, this n would take %d strips and %s of disk",
			e.Strips, QualifyBytes("about ", e.Disk))
	} else if e.Disk > 0 {
		text += "; the work directory is in memory too, where its files would take " + QualifyBytes("about ", e.Disk)
	}
	return text
}

// A DiskError is the error of a run whose boundaries are not expected to fit its work directory.
type DiskError struct {
	Cycles     int
	Need, Free uint64 // both are in bytes; Need is an estimate
	MaxCycles  int    // the largest n that fits both memory and disk, or -1 if none does
}

func (e *DiskError) Error() string {
	return formatShortfall(e.Cycles, "about ", e.Need, "disk", e.Free, e.MaxCycles)
}

// formatShortfall describes a run that needs more of resource than is available. qualifier precedes neededBytes.
func formatShortfall(
	cycles int, qualifier string, neededBytes uint64, resource string, availableBytes uint64, maxCycles int,
) string {
	needed := QualifyBytes(qualifier, neededBytes)
	available := FormatBytes(availableBytes)
	if FormatBytes(neededBytes) == available {
		needed = fmt.Sprint(qualifier, neededBytes, " bytes")
		available = fmt.Sprint(availableBytes, " bytes")
	}
	return fmt.Sprintf("%s %s of %s and %s is available; %s",
		formatCyclesSubject(cycles), needed, resource, available, formatMaxCycles(maxCycles))
}

func formatCyclesSubject(n int) string {
	if n == 1 {
		return "1 cycle needs"
	}
	return fmt.Sprint(n, " cycles need")
}

func formatMaxCycles(n int) string {
	if n < 0 {
		return "no n fits"
	}
	return fmt.Sprint("the largest n that fits is ", n)
}

// FormatBytes formats a size from a [Plan] or an error with three digits and a binary unit.
func FormatBytes(size uint64) string {
	if size >= engine.MaxAddressableBytes {
		return "more than " + humanize.IBytes(engine.MaxAddressableBytes)
	}
	return humanize.IBytesN(size, 3)
}

// QualifyBytes is [FormatBytes] after a qualifier such as "about ", which it omits if the size is "more than" a limit.
func QualifyBytes(qualifier string, size uint64) string {
	if size >= engine.MaxAddressableBytes {
		return FormatBytes(size)
	}
	return qualifier + FormatBytes(size)
}

// convertAdmissionError converts a *job.AdmissionError for n cycles to a *MemoryError or *DiskError.
// It returns other errors unchanged.
func convertAdmissionError(err error, n int) error {
	admission, ok := errors.AsType[*job.AdmissionError](err)
	if !ok {
		return err
	}
	if admission.Shortfall == job.DiskShortfall {
		return &DiskError{Cycles: n, Need: admission.Disk, Free: admission.FreeDisk, MaxCycles: admission.MaxCycles}
	}
	e := &MemoryError{
		Cycles:    n,
		Need:      admission.Memory,
		Budget:    admission.Budget,
		MaxCycles: admission.MaxCycles,
		Ranks:     admission.RankCount,
		Strips:    admission.WorkDirStripCount,
		Disk:      admission.WorkDirBytes,
	}
	if admission.Shortfall == job.DeviceMemoryShortfall {
		e.OnDevice = true
		e.Need = admission.DeviceMemory
		e.Budget = admission.DeviceBudget
		if e.Strips == 0 {
			e.Disk = 0 // files in memory are not part of a device's Need
		}
	}
	return e
}
