package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// createOldFile returns the path of a file that contains "old" and is alone in its directory.
func createOldFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "out")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// checkOnlyFile checks that path contains expected, and that its directory has no other entry.
func checkOnlyFile(t *testing.T, path, expected string) {
	t.Helper()
	if content, err := os.ReadFile(path); err != nil || string(content) != expected {
		t.Errorf("ReadFile(%q) = %d bytes %.40q, %v; expected %d bytes %.40q",
			path, len(content), content, err, len(expected), expected)
	}
	if entries, err := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("ReadDir = %v, %v; expected only %s", entries, err, path)
	}
}

// replaceFile writes to the destination at path as a command does.
func replaceFile(ctx context.Context, path string, write func(io.Writer) error) error {
	output := &destination{path: path}
	defer output.discard()
	if err := output.open(ctx, ""); err != nil {
		return err
	}
	if err := write(output); err != nil {
		return err
	}
	return output.commit()
}

func TestFailedCommitKeepsResult(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	replaceWithDirectory := func(path string) error {
		return cmp.Or(os.Remove(path), os.MkdirAll(filepath.Join(path, "entry"), 0o700))
	}
	for name, c := range map[string]struct {
		size     int
		obstruct func(path string) error
	}{
		"the rename fails":                  {2 * outputBufferBytes, replaceWithDirectory},
		"the file is no longer replaceable": {1, replaceWithDirectory},
		"the directory has been removed":    {1, func(path string) error { return os.RemoveAll(filepath.Dir(path)) }},
	} {
		path := createOldFile(t)
		content := strings.Repeat("x", c.size)
		err := replaceFile(t.Context(), path, func(w io.Writer) error {
			io.WriteString(w, content)
			return c.obstruct(path)
		})
		_, keptPath, _ := strings.Cut(fmt.Sprint(err), "; the result is kept in ")
		if kept, readErr := os.ReadFile(keptPath); readErr != nil || string(kept) != content {
			t.Errorf("%s: replaceFile = %v, expected the path of a file with all %d bytes", name, err, c.size)
		}
	}
}

func TestReplaceFileKeepsOldFileOnFailure(t *testing.T) {
	for _, size := range []int{1, 2 * outputBufferBytes} {
		for _, expected := range []error{syscall.ENOSPC, context.Canceled} {
			path := createOldFile(t)
			ctx, cancel := context.WithCancel(t.Context())
			err := replaceFile(ctx, path, func(w io.Writer) error {
				w.Write(make([]byte, size))
				if expected == context.Canceled {
					cancel()
					return nil
				}
				return expected
			})
			cancel()
			if !errors.Is(err, expected) {
				t.Errorf("replaceFile after %d bytes = %v, expected %v", size, err, expected)
			}
			checkOnlyFile(t, path, "old")
		}
	}
}

func TestReplaceFileKeepsPermissions(t *testing.T) {
	for _, size := range []int{0, 1, 2 * outputBufferBytes} {
		path := createOldFile(t)
		content := strings.Repeat("x", size)
		writeContent := func(w io.Writer) error {
			_, err := io.WriteString(w, content)
			return err
		}
		if err := replaceFile(t.Context(), path, writeContent); err != nil {
			t.Fatalf("replaceFile with %d bytes = %v, expected nil", size, err)
		}
		checkOnlyFile(t, path, content)
		if info, err := os.Stat(path); err == nil && runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("mode after replaceFile = %v, expected -rw-------", info.Mode())
		}
	}
}
