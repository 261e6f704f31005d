package main

import (
	"context"
	"errors"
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
		t.Errorf("ReadFile(%q) = %d bytes %.40q, %v; expected %d bytes %.40q", path, len(content), content, err, len(expected), expected)
	}
	if entries, err := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("ReadDir = %v, %v; expected only %s", entries, err, path)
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
		if err := replaceFile(t.Context(), path, func(w io.Writer) error { _, err := io.WriteString(w, content); return err }); err != nil {
			t.Fatalf("replaceFile with %d bytes = %v, expected nil", size, err)
		}
		checkOnlyFile(t, path, content)
		if info, err := os.Stat(path); err == nil && runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("mode after replaceFile = %v, expected -rw-------", info.Mode())
		}
	}
}
