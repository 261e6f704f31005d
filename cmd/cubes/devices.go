package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/device"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/kernel"
)

// A deviceFlag is cpuDevice, gpuDevice or the index of an OpenCL device.
type deviceFlag string

const cpuDevice, gpuDevice deviceFlag = "cpu", "gpu"

func (f *deviceFlag) Type() string   { return "DEVICE" }
func (f *deviceFlag) String() string { return string(*f) }

func (f *deviceFlag) Set(text string) error {
	*f = deviceFlag(text)
	if _, isIndex := f.parseIndex(); !isIndex && *f != cpuDevice && *f != gpuDevice {
		return errors.New("expected cpu, gpu, or an index that 'cubes devices' lists")
	}
	return nil
}

func (f deviceFlag) parseIndex() (index int, isIndex bool) {
	index, err := strconv.Atoi(string(f))
	return index, err == nil && index >= 0
}

// addDeviceFlags adds the flags that select an engine, and makes command open the device before it runs.
func (f *runFlags) addDeviceFlags(command *cobra.Command) {
	f.device = cpuDevice
	command.Flags().Var(&f.device, "device", "compute on this `DEVICE`: cpu, gpu, or an index from 'cubes devices'")
	command.Flags().Var((*byteSizeFlag)(&f.options.MaxDeviceMemory), "max-device-memory",
		"lower the device's memory budget to `SIZE`")
	registerCompletions(command, "device", []string{string(cpuDevice), string(gpuDevice)})
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		// The ranks of an MPI job choose their devices together, once they are connected.
		usesMPI, _ := command.Flags().GetBool("mpi") // false if the command has no such flag
		if err := f.checkDeviceFlags(); err != nil || usesMPI {
			return err
		}
		return f.openDevice(command.Context())
	}
}

func (f *runFlags) checkDeviceFlags() error {
	switch {
	case f.device == cpuDevice && f.options.MaxDeviceMemory > 0:
		return usageErrorf("--max-device-memory requires --device gpu or --device INDEX")
	case f.device == cpuDevice:
		return nil
	case f.options.Kernel != kernel.Auto:
		return usageErrorf("--kernel %s is for the CPU, and cannot be combined with --device %s",
			f.options.Kernel, f.device)
	case !f.usesBitgrid():
		return f.newDimsError("--device " + string(f.device))
	}
	return nil
}

// openDevice sets f.options.Device, unless f.device is the CPU. The device stays open until the process exits.
func (f *runFlags) openDevice(ctx context.Context) (err error) {
	if index, isIndex := f.device.parseIndex(); isIndex {
		f.options.Device, err = device.Open(index)
	} else if f.device == gpuDevice {
		f.options.Device, err = device.OpenGPU(ctx, f.options.Ranks)
	}
	return err
}

// A deviceRecord is one line of devices --json.
type deviceRecord struct {
	Index       int         `json:"index"`
	Name        string      `json:"name"`
	Type        device.Type `json:"type"`
	MemoryBytes uint64      `json:"memory_bytes"`
}

func newDevicesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "devices",
		Short: "List the OpenCL devices that --device can select",
		Example: `  cubes devices
  cubes count -n 600 --device 0 input.txt`,
		Args: cobra.NoArgs,
	}
	asJSON := addJSONFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		infos, err := device.List()
		if err == nil {
			_, err = os.Stdout.WriteString(formatDevices(infos, *asJSON))
		}
		return err
	}
	return command
}

func formatDevices(infos []device.Info, asJSON bool) string {
	var text strings.Builder
	if asJSON {
		for _, info := range infos {
			text.WriteString(formatJSONLine(deviceRecord(info)))
		}
		return text.String()
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "index\tname\ttype\tmemory")
	for _, info := range infos {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n",
			info.Index, pathfmt.Quote(info.Name), info.Type, bitgrid.FormatBytes(info.MemoryBytes))
	}
	_ = table.Flush() // writes to a strings.Builder cannot fail
	return text.String()
}
