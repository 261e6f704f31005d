package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/pathfmt"
)

// The temporary checkpoint is also a fencing token. A writer creates its own before each round, then deletes
// those of all other writers, and only then reads the checkpoint. A commit renames the token, which fails if
// the token has been deleted. So a commit can only replace the checkpoint that its writer has read.

// errFenced is the error of a writer whose token has been deleted.
var errFenced = errors.New("another process has taken over the work directory, or its files have been deleted")

// AcquireLock creates the directory if necessary, and locks it until Close. It deletes stale files and
// reads the checkpoint again, because another process may have advanced it. If there is none, it commits the first.
func (d *Dir) AcquireLock() (err error) {
	if err := d.mkdirAllSync(d.path); err != nil {
		return err
	}
	d.lock, err = d.files.Lock(d.filePath(lockName))
	switch {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK):
		return pathfmt.WrapError(d.path, fmt.Errorf("the file system does not support locks (%w); "+
			"mount it with locks enabled (option flock on Lustre; lock or local_lock=flock on NFS), "+
			"or use a work directory on another file system", err))
	case err != nil:
		return pathfmt.WrapError(d.filePath(lockName), fmt.Errorf("cannot acquire the lock: %w", err))
	case d.lock == nil:
		return pathfmt.WrapError(d.path, errors.New("another process is using the work directory"))
	}
	d.Writer = WriterID(generateRandomHex(writerIDBytes))
	if err := d.beginRound(); err != nil || d.Checkpoint != nil {
		return err
	}
	return d.Commit(Checkpoint{
		Identity: d.identity,
		Run:      generateRandomHex(len(boundary.RunID{})),
		Counts:   make([]int64, d.identity.Cycles+1),
	})
}

// beginRound deletes stale files, makes d the only writer that can commit, and updates d.Checkpoint.
func (d *Dir) beginRound() error {
	// Deleting comes first, because a full disk may have no space even for an empty file.
	if err := d.removeStaleFiles(); err != nil {
		return err
	}
	if d.IsFinished() {
		d.CleanUpFinished()
		return nil
	}
	file, err := d.files.Create(d.filePath(tempCheckpointName(d.Writer)))
	if err != nil {
		return err
	}
	d.tempCheckpoint = file
	return d.fenceOtherWriters()
}

// fenceOtherWriters deletes the tokens of all other writers, and then updates d.Checkpoint.
func (d *Dir) fenceOtherWriters() error {
	names, err := d.listFiles()
	if err != nil {
		return err
	}
	for _, name := range names {
		if isTempCheckpointName(name) && (d.tempCheckpoint == nil || name != tempCheckpointName(d.Writer)) {
			if err := d.removeFile(name); err != nil {
				return err
			}
		}
	}
	return d.readCheckpoint(names)
}

// removeStaleFiles updates d.Checkpoint, and deletes the segments and states of its run that it does not refer to.
func (d *Dir) removeStaleFiles() error {
	// The listing precedes the fence, so no later commit can refer to a listed file.
	names, err := d.listFiles()
	if err != nil {
		return err
	}
	if err := d.fenceOtherWriters(); err != nil || d.Checkpoint == nil {
		return err
	}
	// The rename of the checkpoint must be durable before the previous boundary is deleted.
	if err := syncDir(d.files, d.path); err != nil {
		return err
	}
	for _, name := range names {
		if d.Checkpoint.isStale(name) {
			if err := d.removeFile(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeFile deletes the file name, if it exists.
func (d *Dir) removeFile(name string) error {
	if err := d.files.Remove(d.filePath(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Commit replaces the checkpoint, and deletes the previous boundary. The boundary and the states of checkpoint must
// have been written with d.Writer and flushed. After an error either checkpoint may be on disk, and d must be closed.
func (d *Dir) Commit(checkpoint Checkpoint) error {
	checkpoint.Writer = d.Writer
	file := d.tempCheckpoint
	_, err := file.WriteAt(checkpoint.marshal(), 0)
	if err == nil {
		err = file.Sync()
	}
	d.tempCheckpoint = nil
	err = errors.Join(err, file.Close())
	if err == nil {
		err = d.files.Rename(d.filePath(tempCheckpointName(d.Writer)), d.filePath(checkpointName))
	}
	if err != nil {
		if fenceErr := d.checkToken(); fenceErr != nil {
			return fenceErr
		}
		return err
	}
	d.Checkpoint = &checkpoint
	if err := d.beginRound(); err != nil {
		return err
	}
	if d.Checkpoint.Writer != d.Writer {
		return d.newFencedError()
	}
	return nil
}

// CheckNotFenced returns an error if another writer has made it impossible to commit the
// current round. That writer deletes the round's files, so this error explains any other.
func (d *Dir) CheckNotFenced() error {
	if d.tempCheckpoint == nil {
		return nil
	}
	return d.checkToken()
}

func (d *Dir) checkToken() error {
	file, _, err := d.files.Open(d.filePath(tempCheckpointName(d.Writer)))
	if err == nil {
		file.Close()
	} else if errors.Is(err, fs.ErrNotExist) {
		return d.newFencedError()
	}
	return nil
}

func (d *Dir) newFencedError() error { return pathfmt.WrapError(d.path, unrecoverableError{errFenced}) }

// IsFinished reports whether the checkpoint has the counts of all columns. Such a checkpoint is never replaced.
func (d *Dir) IsFinished() bool { return d.Checkpoint != nil && d.Checkpoint.Finished }

// CleanUpFinished deletes all files of a finished run except the checkpoint and its states. It
// needs no lock, and ignores errors, because a finished directory may be read-only.
func (d *Dir) CleanUpFinished() {
	_ = d.Close()
	_ = d.removeStaleFiles()
	_ = d.removeFile(lockName)
}

// Close deletes the token and releases the lock, if d has them.
func (d *Dir) Close() (err error) {
	if d.tempCheckpoint != nil {
		// The next run deletes a token that remains.
		_ = d.tempCheckpoint.Close()
		_ = d.removeFile(tempCheckpointName(d.Writer))
	}
	if d.lock != nil {
		err = d.lock.Close()
	}
	d.tempCheckpoint, d.lock = nil, nil
	return err
}
