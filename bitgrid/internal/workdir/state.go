package workdir

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"regexp"
)

// A StateRecord describes the file in which one observer has saved what it collected from the complete columns.
type StateRecord struct {
	Name    string `json:"name"`
	Request string `json:"request"` // what the observer collects, in words for a user
	// Settings is a short text that every rank's observer gets back before it reads the file.
	Settings string `json:"settings,omitzero"`
	// Optional reports that a run may resume without the observer, and then discards the state.
	Optional bool `json:"optional,omitzero"`

	Bytes    int64  `json:"bytes"`
	Checksum uint32 `json:"crc32c"`
}

var stateNamePattern = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)

// CheckStateName returns an error unless name can be part of a file name on every system.
func CheckStateName(name string) error {
	if !stateNamePattern.MatchString(name) {
		return fmt.Errorf("the state name is %.40q, expected it to match %v", name, stateNamePattern)
	}
	return nil
}

const stateBufferBytes = 256 << 10

// WriteState stores the output of write durably, for the checkpoint that d will
// commit with nextColumn. It sets the Bytes and the Checksum of record.
func (d *Dir) WriteState(record *StateRecord, nextColumn int, write func(io.Writer) error) error {
	id := boundaryID{d.Checkpoint.RunID(), d.Writer, nextColumn}
	file, err := d.files.Create(d.filePath(id.stateName(record.Name)))
	if err != nil {
		return err
	}
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	fileWriter := io.NewOffsetWriter(file, 0)
	buffer := bufio.NewWriterSize(io.MultiWriter(fileWriter, hash), stateBufferBytes)
	err = write(buffer)
	if err == nil {
		err = buffer.Flush()
	}
	if err == nil {
		err = file.Sync()
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	record.Bytes, _ = fileWriter.Seek(0, io.SeekCurrent) // this whence cannot fail
	record.Checksum = hash.Sum32()
	return syncDir(d.files, d.path)
}

// ReadState verifies the file of record, which is in d.Checkpoint, and then passes its contents to read.
func (d *Dir) ReadState(record StateRecord, read func(io.Reader) error) error {
	path := d.filePath(d.Checkpoint.boundaryID().stateName(record.Name))
	file, size, err := d.files.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return wrapCorruption(path, errors.New("the file is missing"))
	} else if err != nil {
		return err
	}
	defer file.Close()
	if size != record.Bytes {
		return wrapCorruption(path, fmt.Errorf("corrupt state: size %d bytes, expected %d", size, record.Bytes))
	}
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	if got := hash.Sum32(); got != record.Checksum {
		return wrapCorruption(path, fmt.Errorf("corrupt state: checksum %08x, expected %08x", got, record.Checksum))
	}
	return read(bufio.NewReaderSize(io.NewSectionReader(file, 0, size), stateBufferBytes))
}
