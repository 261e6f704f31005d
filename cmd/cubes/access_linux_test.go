package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const otherUser, otherGroup, unprivilegedID = 1001, 1002, 1003

// runUnprivileged calls work on a thread that accesses files as unprivilegedID.
func runUnprivileged(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // the thread ends with the goroutine
		unix.Setfsgid(unprivilegedID)
		unix.Setfsuid(unprivilegedID)
		work()
	}()
	<-done
}

// createSharedFile returns a file of otherUser and otherGroup, in a directory that everyone can write.
func createSharedFile(t *testing.T, directoryMode, fileMode fs.FileMode) string {
	if os.Geteuid() != 0 {
		t.Skip("only root can create the files of other users")
	}
	path := createOldFile(t)
	directory := filepath.Dir(path)
	for _, err := range []error{
		os.Chmod(filepath.Dir(directory), 0o755),
		os.Chmod(directory, directoryMode),
		os.Chown(path, otherUser, otherGroup),
		os.Chmod(path, fileMode),
	} {
		if err != nil {
			t.Skip(err) // a user namespace may lack these IDs
		}
	}
	return path
}

func writeNewContent(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

func checkAccess(t *testing.T, path string, user, group uint32, mode fs.FileMode) {
	t.Helper()
	checkOnlyFile(t, path, "new")
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if owner := info.Sys().(*syscall.Stat_t); owner.Uid != user || owner.Gid != group || info.Mode() != mode {
		t.Errorf("the file has %d:%d and %v, expected %d:%d and %v",
			owner.Uid, owner.Gid, info.Mode(), user, group, mode)
	}
}

func TestReplaceFileKeepsOwnerAndGroup(t *testing.T) {
	path := createSharedFile(t, 0o777, 0o640)
	if err := replaceFile(t.Context(), path, writeNewContent); err != nil {
		t.Fatal(err)
	}
	checkAccess(t, path, otherUser, otherGroup, 0o640)
}

func TestReplaceFileDoesNotWidenAccessForAnotherGroup(t *testing.T) {
	path := createSharedFile(t, 0o777, 0o662)
	runUnprivileged(func() {
		if err := replaceFile(t.Context(), path, writeNewContent); err != nil {
			t.Error(err)
		}
	})
	checkAccess(t, path, unprivilegedID, unprivilegedID, 0o622)
}

func TestStickyDirectoryKeepsResult(t *testing.T) {
	path := createSharedFile(t, 0o777|fs.ModeSticky, 0o666)
	var err error
	runUnprivileged(func() { err = replaceFile(t.Context(), path, writeNewContent) })
	_, keptPath, _ := strings.Cut(fmt.Sprint(err), "; the result is kept in ")
	if kept, _ := os.ReadFile(keptPath); string(kept) != "new" {
		t.Errorf("replaceFile = %v, expected the path of a file with the result", err)
	}
}

func TestReplaceFileKeepsAccessControlList(t *testing.T) {
	const attribute, version, noID = "system.posix_acl_access", 2, 1<<32 - 1
	type entry struct {
		Tag, Permissions uint16
		ID               uint32
	}
	// The owner and otherUser may read, and the group may not, although the mask makes the mode 0640.
	entries := []entry{{1, 6, noID}, {2, 4, otherUser}, {4, 0, noID}, {0x10, 4, noID}, {0x20, 0, noID}}
	list, _ := binary.Append([]byte{version, 0, 0, 0}, binary.LittleEndian, entries)
	path := createOldFile(t)
	if err := unix.Setxattr(path, attribute, list, 0); err != nil {
		t.Skip("the file system has no access control lists:", err)
	}
	if err := replaceFile(t.Context(), path, writeNewContent); err != nil {
		t.Fatal(err)
	}
	got := make([]byte, len(list))
	if _, err := unix.Getxattr(path, attribute, got); err != nil || !slices.Equal(got, list) {
		t.Errorf("the new file has the list %v, %v, expected %v", got, err, list)
	}
}
