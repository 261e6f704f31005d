package render

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"testing"

	"conwaycubes/bitgrid"
	"conwaycubes/bitgrid/internal/fixture"
)

func TestTextMatchesPuzzle(t *testing.T) {
	for dims := 3; dims <= 4; dims++ {
		for n := 1; n <= 2; n++ {
			expected, err := os.ReadFile(fmt.Sprintf("../../testdata/layers/cubes.%dd.n%d.txt", dims, n))
			if err != nil {
				t.Fatal(err)
			}
			c := testCase{glider, n, dims, bitgrid.AllLayers()}
			if _, got := c.render(t, Text); got.String() != string(expected) {
				t.Errorf("text in %dD at n=%d:\n%s\nexpected:\n%s", dims, n, got, expected)
			}
		}
	}
}

// splitNPY returns the dictionary and the elements of file, and checks the rest of its header.
func splitNPY(t *testing.T, file []byte) (dictionary string, elements []byte) {
	t.Helper()
	dataOffset := 10 + int(binary.LittleEndian.Uint16(file[8:]))
	if string(file[:8]) != "\x93NUMPY\x01\x00" || dataOffset%64 != 0 || file[dataOffset-1] != '\n' {
		t.Fatalf("header is %q, expected version 1.0, a multiple of 64 bytes and a final newline", file[:dataOffset])
	}
	return strings.TrimSpace(string(file[10:dataOffset])), file[dataOffset:]
}

func TestNPYMatchesReference(t *testing.T) {
	for _, c := range generateTestCases(5) {
		expected := c.computeReferenceCells(t)[c.n]
		frame := computeBounds(expected)
		if c.layers.Z != bitgrid.All() {
			frame.Z = c.layers.Z
		}
		if c.layers.W != bitgrid.All() {
			frame.W = c.layers.W
		}
		view, file := c.render(t, NPY)
		if got, _ := view.Bounds(); got != frame {
			t.Fatalf("Bounds() of %+v = %v, expected %v", c, got, frame)
		}
		xCount := spanLength(frame.X)
		yCount := spanLength(frame.Y)
		zCount := spanLength(frame.Z)
		wCount := spanLength(frame.W)
		lengths := []string{fmt.Sprint(wCount), fmt.Sprint(zCount), fmt.Sprint(yCount), fmt.Sprint(xCount)}
		shape := strings.Join(lengths[4-c.dims:], ", ")
		dictionary, elements := splitNPY(t, file.Bytes())
		expectedDictionary := "{'descr': '|u1', 'fortran_order': False, 'shape': (" + shape + "), }"
		if dictionary != expectedDictionary || len(elements) != xCount*yCount*zCount*wCount {
			t.Fatalf("NPY of %+v has %s and %d elements, expected the shape (%s)", c, dictionary, len(elements), shape)
		}
		var got []bitgrid.Cell
		for i, element := range elements {
			for range element { // any value above 1 repeats the cell, which fails the comparison
				got = append(got, bitgrid.Cell{X: frame.X.Min + i%xCount, Y: frame.Y.Min + i/xCount%yCount,
					Z: frame.Z.Min + i/xCount/yCount%zCount, W: frame.W.Min + i/xCount/yCount/zCount})
			}
		}
		checkCells(t, c, "NPY", got, expected)

		_, archive := c.render(t, NPZ)
		members := fixture.Must(zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len())))
		if !bytes.Equal(fixture.Must(fs.ReadFile(members, "cells.npy")), file.Bytes()) {
			t.Errorf("cells.npy in the NPZ of %+v differs from the NPY", c)
		}
		origin := []int64{int64(frame.W.Min), int64(frame.Z.Min), int64(frame.Y.Min), int64(frame.X.Min)}[4-c.dims:]
		_, elements = splitNPY(t, fixture.Must(fs.ReadFile(members, "origin.npy")))
		if !bytes.Equal(elements, fixture.Must(binary.Append(nil, binary.LittleEndian, origin))) {
			t.Errorf("origin.npy in the NPZ of %+v has the bytes %v, expected %v as int64", c, elements, origin)
		}
	}
}

func TestCSVMatchesReference(t *testing.T) {
	for _, c := range generateTestCases(5) {
		var expected strings.Builder
		expected.WriteString("x,y,z,w\n")
		for _, cell := range c.computeReferenceCells(t)[c.n] {
			fmt.Fprintf(&expected, "%d,%d,%d,%d\n", cell.X, cell.Y, cell.Z, cell.W)
		}
		expectedText := expected.String()
		if c.dims == 2 {
			expectedText = strings.NewReplacer(",z,w\n", "\n", ",0,0\n", "\n").Replace(expectedText)
		}
		if _, got := c.render(t, CSV); got.String() != expectedText {
			t.Fatalf("CSV of %+v:\n%s\nexpected:\n%s", c, got, expectedText)
		}
	}
}

func TestStreamsWithoutActiveCells(t *testing.T) {
	farLayer := testCase{glider, 2, 4, bitgrid.Layers{Z: bitgrid.Only(math.MaxInt), W: bitgrid.Only(math.MinInt)}}
	for format, expected := range map[Format]string{
		Text: "",
		CSV:  "x,y,z,w\n",
		RLE:  "x = 0, y = 0, rule = B3/S23\n!\n",
	} {
		view, got := farLayer.render(t, format)
		if _, hasActiveCells := view.Bounds(); hasActiveCells || got.String() != expected {
			t.Errorf("format %d: output %q and Bounds() %v, expected %q and false",
				format, got, hasActiveCells, expected)
		}
	}
	for shape, c := range map[string]testCase{
		"(1, 1, 0, 0)": farLayer,
		"(0, 0, 0)":    {"#", 1, 3, bitgrid.AllLayers()},
		"(0, 6, 0, 0)": {"#", 1, 4, bitgrid.Layers{Z: newSpan(-2, 3), W: bitgrid.All()}},
	} {
		_, file := c.render(t, NPY)
		dictionary, elements := splitNPY(t, file.Bytes())
		if !strings.Contains(dictionary, shape) || len(elements) > 0 {
			t.Errorf("NPY of %+v has %s and %d elements, expected the shape %s", c, dictionary, len(elements), shape)
		}
	}
}

func TestSizeEstimateIsCloseAboveOutputSize(t *testing.T) {
	for _, c := range generateTestCases(11) {
		for _, format := range []Format{Text, NPY, CSV} {
			_, output := c.render(t, format)
			size := uint64(output.Len())
			if _, err := c.capture(t, format, SizeLimit{size*3/2 + maxNPYHeaderBytes, "the test limit"}); err != nil {
				t.Errorf("CaptureWithin(%+v, format %d, 1.5 times its size of %d bytes): %v, expected success",
					c, format, size, err)
			}
			_, err := c.capture(t, format, SizeLimit{size - 1, "the test limit"})
			if !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "the test limit") {
				t.Errorf("CaptureWithin(%+v, format %d, one byte less than %d): %v, "+
					"expected ErrTooLarge with the limit's name", c, format, size, err)
			}
		}
	}
}

var errWriteFailed = errors.New("write failed")

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errWriteFailed }

func TestWriteReturnsWriterError(t *testing.T) {
	for format := range layerEncoders {
		view, _ := testCase{glider, 2, 3, bitgrid.Layers{}}.render(t, format)
		if err := view.Write(failingWriter{}); !errors.Is(err, errWriteFailed) {
			t.Errorf("Write(failingWriter) in format %d = %v, expected %v", format, err, errWriteFailed)
		}
	}
}

func TestRLERoundTrip(t *testing.T) {
	for _, start := range []string{glider, "##.#.###.##\n#..#..#...#"} {
		c := testCase{start, 40, 4, bitgrid.Layers{Z: bitgrid.Only(-5), W: bitgrid.Only(2)}}
		_, rle := c.render(t, RLE)
		_, expected := c.render(t, Text)
		_, got := testCase{rle.String(), 0, 4, bitgrid.Layers{}}.render(t, Text)
		if _, rows, _ := strings.Cut(expected.String(), "\n"); rows == "" || got.String() != "z=0, w=0\n"+rows {
			t.Errorf("the RLE of %+v parses as\n%s\nexpected the rows of\n%s", c, got, expected)
		}
	}
}
