package opencl

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// A Context is a cl_context for one device.
type Context struct {
	library        Library
	device, handle uintptr
}

// NewContext creates a context. The caller must close it.
func (d *Device) NewContext() (*Context, error) {
	const contextPlatform = 0x1084
	defer SaveSignalHandlers()()
	properties := [...]uintptr{contextPlatform, d.platformHandle, 0}
	handle, err := d.library.call("clCreateContext",
		uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&d.handle)), 0, 0)
	if err != nil {
		return nil, err
	}
	return &Context{d.library, d.handle, handle}, nil
}

// Close releases the context.
func (c *Context) Close() error {
	_, err := c.library.call("clReleaseContext", c.handle)
	return err
}

// A Program is compiled OpenCL C.
type Program struct {
	library Library
	handle  uintptr
}

// BuildProgram compiles source with the given compiler options. The error of a
// failed compilation includes the compiler's log. The caller must close the program.
func (c *Context) BuildProgram(source, options string) (*Program, error) {
	const programBuildLog = 0x1183
	// The driver reads the source through a pointer to a pointer.
	sourcePointer := newCString(source)
	var pinner runtime.Pinner
	pinner.Pin(sourcePointer)
	defer pinner.Unpin()
	handle, err := c.library.call("clCreateProgramWithSource", c.handle, 1, uintptr(unsafe.Pointer(&sourcePointer)), 0)
	if err != nil {
		return nil, err
	}
	program := &Program{c.library, handle}
	_, err = c.library.call("clBuildProgram",
		handle, 1, uintptr(unsafe.Pointer(&c.device)), uintptr(unsafe.Pointer(newCString(options))), 0, 0)
	if err != nil {
		log, logErr := c.library.queryString("clGetProgramBuildInfo", handle, c.device, programBuildLog)
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, strings.TrimSpace(log)), logErr, program.Close())
	}
	return program, nil
}

// Close releases the program.
func (p *Program) Close() error {
	_, err := p.library.call("clReleaseProgram", p.handle)
	return err
}

func newCString(text string) *byte { return &[]byte(text + "\x00")[0] }
