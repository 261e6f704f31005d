package workdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"conwaycubes/bitgrid/internal/fixture"
)

// These tests use real directories. Package job tests complete runs on a simulated file system with fault injection.

func newExampleIdentity(cycles int) Identity { return NewIdentity(fixture.NewExample(), 4, cycles) }

// mustLock returns the locked directory of a run of 6 cycles.
func mustLock(t *testing.T, files FileSystem, path string) *Dir {
	t.Helper()
	d, err := Inspect(files, path, newExampleIdentity(6))
	if err == nil {
		t.Cleanup(func() { d.Close() })
		err = d.AcquireLock()
	}
	if err != nil {
		t.Fatalf("locking %s: %v", path, err)
	}
	return d
}

// writeBoundary writes a boundary with one segment that contains text.
func writeBoundary(t *testing.T, d *Dir, column int, text string) error {
	store := d.NewStore(d.Writer, column)
	segment, err := store.Create(t.Context(), 0)
	if err != nil {
		return err
	}
	_, err = segment.WriteAt([]byte(text), 0)
	return errors.Join(err, segment.Commit(int64(len(text))), store.Flush())
}

func commitColumn(d *Dir, nextColumn int, finished bool) error {
	checkpoint := *d.Checkpoint
	checkpoint.NextColumn, checkpoint.Finished = nextColumn, finished
	checkpoint.BandRows, checkpoint.TileBricks, checkpoint.TileSlabs = 8, 2, 2
	return d.Commit(checkpoint)
}

// readCommittedBoundary returns the text that writeBoundary wrote for the checkpoint at path.
func readCommittedBoundary(path string) (string, error) {
	d, err := Inspect(OS{}, path, newExampleIdentity(6))
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(d.NewStore(d.Checkpoint.Writer, d.Checkpoint.NextColumn).newSegmentFile(0).path)
	return string(text), err
}

func checkErrorContains(t *testing.T, call string, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("%s: error %v, expected %q", call, err, expected)
	}
}

func skipOnWindows(t *testing.T, reason string) {
	if runtime.GOOS == "windows" {
		t.Skip(reason)
	}
}

func TestLockIsExclusive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "run")
	second := fixture.Must(Inspect(OS{}, path, newExampleIdentity(6)))
	defer second.Close()
	if usage, err := second.QueryUsage(); err != nil || usage.Free == 0 || usage.WriteError != nil {
		t.Errorf("QueryUsage of a missing directory = %+v, %v, expected that of its ancestor", usage, err)
	}
	if _, err := os.Stat(filepath.Dir(path)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Stat of the parent after Inspect: error %v, expected fs.ErrNotExist", err)
	}
	first := mustLock(t, OS{}, path)
	checkErrorContains(t, "second AcquireLock", second.AcquireLock(), "another process is using")
	fixture.Must(0, first.Close())
	if err := second.AcquireLock(); err != nil || !reflect.DeepEqual(second.Checkpoint, first.Checkpoint) {
		t.Errorf("AcquireLock after Close: checkpoint %+v, error %v, expected %+v",
			second.Checkpoint, err, first.Checkpoint)
	}
}

func TestEquivalentPathsFindTheCheckpoint(t *testing.T) {
	skipOnWindows(t, "symbolic links need a privilege")
	root := t.TempDir()
	t.Chdir(root)
	fixture.Must(0, os.MkdirAll("data/child", 0o777))
	fixture.Must(0, os.Symlink("data/child", "link"))
	expected := mustLock(t, OS{}, "data/run").Checkpoint
	for _, path := range []string{
		"data/run/",
		"data/missing/../run",
		"link/../run",
		"missing/../link/../run",
		root + "/link/.././run",
		"../" + filepath.Base(root) + "/data/run",
	} {
		d, err := Inspect(OS{}, path, newExampleIdentity(6))
		if err != nil || !reflect.DeepEqual(d.Checkpoint, expected) {
			t.Errorf("Inspect(%q) = %+v, %v, expected the checkpoint %+v", path, d, err, expected)
		}
		_, err = Inspect(OS{}, path, newExampleIdentity(7))
		checkErrorContains(t, fmt.Sprintf("Inspect(%q) with 7 cycles", path), err, "n=6, not n=7")
	}
	// Lexically, link/../other is ./other.
	mustLock(t, OS{}, "link/../other")
	if _, err := os.Stat("data/other/" + checkpointName); err != nil {
		t.Errorf("after locking link/../other: %v", err)
	}
}

func TestStaleRankCannotModifyCommittedBoundary(t *testing.T) {
	path := t.TempDir()
	stale := mustLock(t, OS{}, path)
	fixture.Must(0, stale.Close())
	current := mustLock(t, OS{}, path)
	fixture.Must(0, writeBoundary(t, current, 1, "current"))
	fixture.Must(0, commitColumn(current, 1, false))
	fixture.Must(0, writeBoundary(t, stale, 1, "stale"))
	if err := writeBoundary(t, current, 1, "rewritten"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing a committed boundary again: error %v, expected fs.ErrExist", err)
	}
	if got, err := readCommittedBoundary(path); got != "current" {
		t.Errorf("committed boundary = %q, %v, expected %q", got, err, "current")
	}
	fixture.Must(0, commitColumn(current, 2, true))
	got := fixture.Must(OS{}.ReadDir(path))
	if expected := []string{checkpointName}; !slices.Equal(got, expected) {
		t.Errorf("files of the finished run = %v, expected %v", got, expected)
	}
}

// A hookFileSystem calls hook before each operation that it overrides. If hook fails, so does the operation.
type hookFileSystem struct {
	OS
	hook func(operation, path string) error
}

func callWithHook[T any](f hookFileSystem, operation, path string, call func(string) (T, error)) (result T, err error) {
	if err := f.hook(operation, path); err != nil {
		return result, &fs.PathError{Op: operation, Path: path, Err: err}
	}
	return call(path)
}

func (f hookFileSystem) ReadDir(path string) ([]string, error) {
	return callWithHook(f, "list", path, f.OS.ReadDir)
}

func (f hookFileSystem) Lock(path string) (io.Closer, error) {
	return callWithHook(f, "lock", path, f.OS.Lock)
}

func (f hookFileSystem) Create(path string) (File, error) {
	return callWithHook(f, "create", path, f.OS.Create)
}

func (f hookFileSystem) run(operation, path string, call func(string) error) error {
	_, err := callWithHook(f, operation, path, func(path string) (int, error) { return 0, call(path) })
	return err
}

func (f hookFileSystem) SyncDir(path string) error { return f.run("sync", path, f.OS.SyncDir) }
func (f hookFileSystem) Remove(path string) error  { return f.run("remove", path, f.OS.Remove) }

func (f hookFileSystem) Rename(oldPath, newPath string) error {
	return f.run("rename", oldPath, func(string) error { return f.OS.Rename(oldPath, newPath) })
}

// newFailingFileSystem returns a file system on which the given operations fail with err.
func newFailingFileSystem(err error, operations ...string) FileSystem {
	return hookFileSystem{hook: func(operation, _ string) error {
		if slices.Contains(operations, operation) {
			return err
		}
		return nil
	}}
}

// The lock file is deleted, and a second process commits a round, before each operation of the first process in turn.
func TestSecondWriterNeverLosesCommittedProgress(t *testing.T) {
	skipOnWindows(t, "an open lock file cannot be deleted")
	runRound := func(d *Dir, text string) error {
		nextColumn := d.Checkpoint.NextColumn + 1
		if err := writeBoundary(t, d, nextColumn, text); err != nil {
			return err
		}
		return commitColumn(d, nextColumn, false)
	}
	for operationIndex := 1; ; operationIndex++ {
		path := t.TempDir()
		operationCount := 0
		var second *Dir
		first := fixture.Must(Inspect(hookFileSystem{hook: func(operation, _ string) error {
			operationCount++
			if operationCount == operationIndex {
				os.Remove(filepath.Join(path, lockName))
				second = mustLock(t, OS{}, path)
				fixture.Must(0, runRound(second, "second"))
			}
			return nil
		}}, path, newExampleIdentity(6)))
		err := first.AcquireLock()
		for round := 0; round < 2 && err == nil; round++ {
			err = runRound(first, "first")
		}
		first.Close()
		if second == nil {
			fixture.Must(0, err)
			return
		}
		if err != nil && !errors.Is(err, errFenced) && !strings.Contains(err.Error(), "another process is using") {
			t.Errorf("operation %d: the first writer failed with %v, expected errFenced or a refused lock",
				operationIndex, err)
		}
		checkpoint := fixture.Must(Inspect(OS{}, path, newExampleIdentity(6))).Checkpoint
		if checkpoint.Run != second.Checkpoint.Run || checkpoint.NextColumn < second.Checkpoint.NextColumn {
			t.Errorf("operation %d: checkpoint %+v, expected %+v or a successor",
				operationIndex, checkpoint, second.Checkpoint)
		}
		expected := map[WriterID]string{first.Writer: "first", second.Writer: "second"}[checkpoint.Writer]
		if got, err := readCommittedBoundary(path); got != expected {
			t.Errorf("operation %d: committed boundary = %q, %v, expected %q", operationIndex, got, err, expected)
		}
	}
}

func TestFencedWriterCannotCommit(t *testing.T) {
	skipOnWindows(t, "an open lock file cannot be deleted")
	path := t.TempDir()
	first := mustLock(t, OS{}, path)
	fixture.Must(0, writeBoundary(t, first, 1, "first"))
	fixture.Must(0, first.CheckNotFenced())
	fixture.Must(0, os.Remove(filepath.Join(path, lockName)))
	mustLock(t, OS{}, path) // deletes the uncommitted boundary
	for call, err := range map[string]error{
		"CheckNotFenced": first.CheckNotFenced(),
		"Commit":         commitColumn(first, 1, false),
	} {
		if !errors.Is(err, errFenced) || !IsUnrecoverable(err) {
			t.Errorf("%s: error %v, expected an unrecoverable errFenced", call, err)
		}
	}
}

func TestUnsupportedDirectorySyncIsIgnored(t *testing.T) {
	for syncErr, expected := range map[error]error{
		syscall.EINVAL:  nil,
		syscall.ENOTSUP: nil,
		syscall.EIO:     syscall.EIO,
	} {
		path := filepath.Join(t.TempDir(), "run")
		d := fixture.Must(Inspect(newFailingFileSystem(syncErr, "sync"), path, newExampleIdentity(6)))
		err := d.AcquireLock()
		if err == nil {
			err = errors.Join(writeBoundary(t, d, 1, "text"), commitColumn(d, 1, false))
		}
		d.Close()
		if !errors.Is(err, expected) {
			t.Errorf("a round where SyncDir fails with %v: error %v, expected %v", syncErr, err, expected)
		}
	}
}

func TestParentNeedNotBeReadable(t *testing.T) {
	parent := fixture.Must(OS{}.ResolvePath(t.TempDir()))
	files := hookFileSystem{hook: func(_, path string) error {
		if path == parent {
			return fs.ErrPermission
		}
		return nil
	}}
	if d := mustLock(t, files, filepath.Join(parent, "run")); d.Checkpoint == nil {
		t.Error("Checkpoint after AcquireLock = nil, expected the first one")
	}
}

func TestUnsupportedLockErrorHasAdvice(t *testing.T) {
	for _, lockErr := range []error{syscall.ENOSYS, syscall.ENOLCK, syscall.EOPNOTSUPP} {
		d := fixture.Must(Inspect(newFailingFileSystem(lockErr, "lock"), t.TempDir(), newExampleIdentity(6)))
		checkErrorContains(t, fmt.Sprint("AcquireLock after ", lockErr), d.AcquireLock(), "mount it with locks enabled")
	}
}

func TestStaleFilesAreDeletedOnAFullDisk(t *testing.T) {
	path := t.TempDir()
	crashed := mustLock(t, OS{}, path)
	fixture.Must(0, errors.Join(writeBoundary(t, crashed, 1, "uncommitted"), crashed.Close()))
	mustLock(t, hookFileSystem{hook: func(operation, _ string) error {
		if operation == "create" && slices.ContainsFunc(fixture.Must(OS{}.ReadDir(path)), isDataName) {
			return syscall.ENOSPC
		}
		return nil
	}}, path)
	if names := fixture.Must(OS{}.ReadDir(path)); slices.ContainsFunc(names, isDataName) {
		t.Errorf("files after AcquireLock = %v, expected no segment", names)
	}
}

func TestOnlyAFinishedRunAcceptsFewerCycles(t *testing.T) {
	path := t.TempDir()
	d := mustLock(t, OS{}, path)
	_, err := Inspect(OS{}, path, newExampleIdentity(5))
	checkErrorContains(t, "Inspect of an unfinished run with 5 cycles", err, "n=6, not n=5")
	fixture.Must(0, commitColumn(d, 1, true))
	if _, err := Inspect(OS{}, path, newExampleIdentity(5)); err != nil {
		t.Errorf("Inspect of a finished run with 5 cycles: %v", err)
	}
	_, err = Inspect(OS{}, path, newExampleIdentity(7))
	checkErrorContains(t, "Inspect of a finished run with 7 cycles", err, "n=6, not n=7")
}

func TestSegmentNamesRoundTrip(t *testing.T) {
	run := [16]byte{0xab, 0xcd, 0x01, 0x23}
	for name, expected := range map[string]boundaryID{
		"cubes-abcd0123-00007-000012.boundary":                  {run, "", 7},
		"cubes-abcd0123-123456-000012.boundary":                 {run, "", 123456},
		"cubes-abcd0123-00007-000012-0123456789abcdef.boundary": {run, "0123456789abcdef", 7},
	} {
		if got, ok := parseSegmentName(name, run); !ok || got != expected {
			t.Errorf("parseSegmentName(%q) = %v, %v, expected %v", name, got, ok, expected)
		}
	}
	for _, name := range []string{
		"cubes-00000000-00007-000012.boundary",
		"cubes-abcd0123-00007-000012-copy.boundary",
		"cubes-abcd0123-7-12.boundary",
		"cubes-abcd0123-00007-000012.boundary~",
	} {
		if _, ok := parseSegmentName(name, run); ok {
			t.Errorf("parseSegmentName(%q) succeeded, expected a failure", name)
		}
	}
}
