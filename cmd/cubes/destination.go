package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"conwaycubes/bench/verify"
	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/pathfmt"
	"conwaycubes/bitgrid/pattern"
)

// A destination is where a command's results go: standard output, or what --output names.
// A regular file is replaced atomically. A descriptor, a device or a pipe is written as standard output is.
type destination struct {
	path string // "" and "-" mean standard output

	stream *os.File    // the caller sets it to standard output
	file   *outputFile // nil unless a file is replaced
}

func (d *destination) isStandardOutput() bool { return d.path == "" || d.path == "-" }

// extension returns the extension of the path in lower case, without the dot.
func (d *destination) extension() string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(d.path), "."))
}

func (d *destination) impliesJSON() bool { return d.extension() == "json" || d.extension() == "jsonl" }

// formatExtensions are the extensions that imply a format other than a command's printed text.
var formatExtensions = []string{"png", "gif", "npy", "npz", "rle", "gz"}

// checkExtension returns a usage error if the extension implies a format that is not among those of command.
func (d *destination) checkExtension(command *cobra.Command, writtenExtensions ...string) error {
	extension := d.extension()
	if slices.Contains(formatExtensions, extension) && !slices.Contains(writtenExtensions, extension) {
		return usageErrorf("-o %s: %s does not write the format .%s", pathfmt.Quote(d.path), command.Name(), extension)
	}
	return nil
}

// open prepares the destination before a run, so that the run's result is not lost. It refuses
// to replace one of inputPaths or a file of a work directory. Canceling ctx discards a replacement.
func (d *destination) open(ctx context.Context, workDir string, inputPaths ...string) error {
	if d.isStandardOutput() {
		return nil
	}
	return wrapWriteError(d.path, d.openPath(ctx, workDir, inputPaths))
}

func (d *destination) openPath(ctx context.Context, workDir string, inputPaths []string) (err error) {
	existing, err := os.Stat(d.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err // this includes a loop of symbolic links
	}
	if err == nil && existing.Mode().IsRegular() && isInput(existing, inputPaths) {
		return errors.New("it is the input")
	}
	for path := range followSymlinks(d.path) {
		if stream, err := openDescriptor(path, d.stream); stream != nil || err != nil {
			d.stream = stream
			return err
		}
	}
	if existing != nil && existing.Mode()&(fs.ModeCharDevice|fs.ModeNamedPipe) != 0 {
		d.stream, err = os.OpenFile(d.path, os.O_WRONLY, 0)
		return err
	}
	if belongsToWorkDir(resolveSymlinks(d.path), workDir) {
		return errors.New("the work directory uses that name")
	}
	d.file = newOutputFile(ctx, d.path)
	return d.file.checkWritable()
}

func isInput(file fs.FileInfo, inputPaths []string) bool {
	return slices.ContainsFunc(inputPaths, func(inputPath string) bool {
		input, err := os.Stat(inputPath)
		if inputPath == pattern.Stdin {
			input, err = os.Stdin.Stat()
		}
		return err == nil && os.SameFile(file, input)
	})
}

// belongsToWorkDir reports whether path is workDir, or has a reserved name in workDir or in another work directory.
func belongsToWorkDir(path, workDir string) bool {
	directory, name := filepath.Split(path)
	directory = cmp.Or(directory, ".")
	if workDir != "" {
		isSeparator := func(r rune) bool { return r == '/' || r == filepath.Separator }
		parent, workDirName := filepath.Split(strings.TrimRightFunc(workDir, isSeparator))
		if name == workDirName && isSameFile(directory, cmp.Or(parent, ".")) {
			return true
		}
	}
	if !bitgrid.IsWorkDirFileName(name) && !strings.EqualFold(name, verify.DoubleCheckDir) {
		return false
	}
	entries, _ := os.ReadDir(directory) // a directory that cannot be listed cannot be a work directory
	hasReservedName := func(entry fs.DirEntry) bool { return bitgrid.IsWorkDirFileName(entry.Name()) }
	return isSameFile(directory, workDir) || slices.ContainsFunc(entries, hasReservedName)
}

func isSameFile(firstPath, secondPath string) bool {
	first, firstErr := os.Stat(firstPath)
	second, secondErr := os.Stat(secondPath)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (d *destination) Write(data []byte) (int, error) {
	if d.file != nil {
		return d.file.Write(data)
	}
	return d.stream.Write(data)
}

// commit replaces the file, if the destination is one.
func (d *destination) commit() error {
	if d.file == nil {
		return nil
	}
	return d.file.commit()
}

// discard removes the temporary file, unless commit has renamed or kept it.
func (d *destination) discard() {
	if d.file != nil {
		d.file.discard()
	}
}

// followSymlinks yields path, and then the target of each symbolic link in its last element, which must not form
// a loop. Unlike filepath.EvalSymlinks, it also follows a link whose target does not exist.
func followSymlinks(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) {
			target, err := os.Readlink(path)
			if err != nil {
				return
			}
			// filepath.Join would resolve ".." lexically, which is wrong after a link to a directory.
			if !filepath.IsAbs(target) {
				directory, _ := filepath.Split(path)
				target = directory + target
			}
			path = target
		}
	}
}

// resolveSymlinks returns the last path of followSymlinks.
func resolveSymlinks(path string) (resolved string) {
	for resolved = range followSymlinks(path) {
	}
	return resolved
}
