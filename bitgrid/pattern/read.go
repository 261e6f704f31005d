package pattern

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"conwaycubes/bitgrid/pathfmt"
)

// Parse parses text as a start. name appears in errors. The suffix ".rle" in name
// selects RLE, and a final ".gz" means that text is compressed with gzip. A syntax
// error, or a start that exceeds a limit or the memory budget, is an [*Error].
func Parse(name string, text []byte) (*Pattern, error) {
	if isGzipName(name) {
		return Read(name, bytes.NewReader(text))
	}
	p := newParser(name, 0)
	if len(text) > MaxBytes {
		return p.finishInput(errTooLong)
	}
	text, _, err := transform.Bytes(newDecoder(), text)
	if err == nil {
		_, err = p.Write(text)
	}
	return p.finishInput(err)
}

// Read is like [Parse], but streams the text from r. It stops at the first
// error and never buffers the whole text.
func Read(name string, r io.Reader) (*Pattern, error) { return readStream(name, r, 0) }

// ReadFile is like [Read] for the file at path.
func ReadFile(path string) (*Pattern, error) { return readFile(path, 0) }

// Stdin is the path for which [OpenWithin] reads its stdin argument.
const Stdin = "-"

// OpenWithin is like [ReadFile], but reads stdin if path is [Stdin].
// If maxMemory is nonzero, it limits the memory budget to maxMemory bytes.
func OpenWithin(path string, stdin io.Reader, maxMemory uint64) (*Pattern, error) {
	if path == Stdin && stdin == nil {
		return nil, pathfmt.WrapError(path, errors.New("the stdin argument is nil, expected a reader"))
	}
	if path == Stdin {
		return readStream(path, stdin, maxMemory)
	}
	return readFile(path, maxMemory)
}

func readFile(path string, maxMemory uint64) (*Pattern, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, wrapIOError(path, err)
	}
	defer file.Close()
	return readStream(path, file, maxMemory)
}

func readStream(name string, r io.Reader, maxMemory uint64) (*Pattern, error) {
	if isGzipName(name) {
		decompressor, err := gzip.NewReader(r)
		if err != nil {
			err = fmt.Errorf("the name ends in .gz, but the data cannot be decompressed: %w", err)
			return nil, wrapIOError(name, err)
		}
		r = decompressor
	}
	p := newParser(name, maxMemory)
	limited := &io.LimitedReader{R: r, N: MaxBytes + 1}
	const bufferBytes = 4096 // the maximum that a transform.Reader returns per call
	decoded := transform.NewReader(limited, newDecoder())
	_, err := io.CopyBuffer(p, decoded, make([]byte, bufferBytes))
	switch {
	case err == nil && limited.N == 0:
		err = errTooLong
	case err == io.ErrUnexpectedEOF && isGzipName(name):
		err = fmt.Errorf("the gzip data is truncated: %w", err)
	}
	return p.finishInput(err)
}

func isGzipName(name string) bool { return hasExtension(name, ".gz") }

var errTooLong = fmt.Errorf("the text is longer than %d MiB", MaxBytes>>20)

// newDecoder returns a transformer that removes a byte-order mark and decodes
// the encoding that it indicates. Text without one is unchanged.
func newDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// wrapIOError prefixes err with the quoted name. It unwraps an fs.PathError, whose message has the unquoted name.
func wrapIOError(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return pathfmt.WrapError(name, err)
}
