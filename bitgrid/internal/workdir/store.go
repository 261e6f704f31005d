package workdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/pathfmt"
)

// An unrecoverableError marks an error after which repeating the call is not the remedy.
type unrecoverableError struct{ error }

func (e unrecoverableError) Unwrap() error { return e.error }

// IsUnrecoverable reports whether err is due to a corrupt or missing file, to a
// recorded mismatch, or to another process that took over the directory.
func IsUnrecoverable(err error) bool { return errors.As(err, new(unrecoverableError)) }

// A Store is the segments of one boundary, one file for each band. It needs
// no lock: with several ranks, the last one writes while rank 0 holds the lock.
type Store struct {
	dir *Dir
	id  boundaryID

	// Syncing a segment takes about as long as computing the next one, so it is
	// asynchronous. The first sync that fails cancels syncCtx with its error.
	syncGroup *errgroup.Group
	syncCtx   context.Context
}

// NewStore returns the store of writer's boundary to the left of column. d must have a checkpoint.
func (d *Dir) NewStore(writer WriterID, column int) *Store {
	const maxConcurrentSyncs = 4
	s := &Store{dir: d, id: boundaryID{d.Checkpoint.RunID(), writer, column}}
	s.syncGroup, s.syncCtx = errgroup.WithContext(context.Background())
	s.syncGroup.SetLimit(maxConcurrentSyncs)
	return s
}

// A segmentFile implements boundary.SegmentWriter and boundary.SegmentReader.
type segmentFile struct {
	File
	store *Store
	path  string
	size  int64
}

func (s *Store) newSegmentFile(band int) *segmentFile {
	return &segmentFile{store: s, path: s.dir.filePath(s.id.segmentName(band))}
}

// Create creates the file of band. It fails if the file exists.
func (s *Store) Create(_ context.Context, band int) (_ boundary.SegmentWriter, err error) {
	if err := context.Cause(s.syncCtx); err != nil {
		return nil, err
	}
	f := s.newSegmentFile(band)
	f.File, err = s.dir.files.Create(f.path)
	return f, err
}

// Open opens the file of band for reading.
func (s *Store) Open(_ context.Context, band int) (_ boundary.SegmentReader, err error) {
	f := s.newSegmentFile(band)
	f.File, f.size, err = s.dir.files.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = f.WrapError(errors.New("the file is missing"))
	}
	return f, err
}

// Flush blocks until all committed segments are durable.
func (s *Store) Flush() error {
	if err := s.syncGroup.Wait(); err != nil {
		return err
	}
	return syncDir(s.dir.files, s.dir.path)
}

// Close blocks until all committed segments are closed.
func (s *Store) Close() error {
	_ = s.syncGroup.Wait() // Flush reports this error, and no checkpoint refers to a boundary that was not flushed
	return nil
}

func (f *segmentFile) Commit(int64) error {
	f.store.syncGroup.Go(func() error { return errors.Join(f.Sync(), f.Close()) })
	return nil
}

func (f *segmentFile) Abort()      { f.Close() }
func (f *segmentFile) Size() int64 { return f.size }

func (f *segmentFile) WrapError(err error) error {
	if _, isSystemError := errors.AsType[*fs.PathError](err); isSystemError {
		return err // it includes the path, and may be transient
	}
	return wrapCorruption(f.path, err)
}

// wrapCorruption returns the error for the file at path, which is corrupt or missing as cause describes.
func wrapCorruption(path string, cause error) error {
	return pathfmt.WrapError(path, unrecoverableError{fmt.Errorf("%w; %s", cause, recoveryHint)})
}
