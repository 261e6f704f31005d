// Package ranks distributes one run over several processes. Each process is a
// rank, and the ranks communicate over a [Transport], such as that of package mpi.
//
// Every rank calls [Together], and within it makes the same call to bitgrid.Count
// or bitgrid.Series, with the transport in its options. Only rank 0 receives the counts.
package ranks

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"slices"
)

// A Transport carries messages between the ranks of one job. It is safe for concurrent
// use. Messages with the same sender, receiver and tag are delivered in order;
// other messages may be reordered.
//
// After Send or Receive has failed, the transport may still access data, so data must never be freed.
type Transport interface {
	Rank() int // from 0 to Size() - 1
	Size() int // the number of ranks

	// Send returns once data may be reused. It may block until the matching Receive.
	Send(ctx context.Context, to, tag int, data []byte) error
	// Receive fills data with a message of exactly len(data) bytes.
	Receive(ctx context.Context, from, tag int, data []byte) error
}

// A BufferAllocator is an optional interface of a [Transport] that must copy messages
// unless they are in its own memory. A run allocates its large messages through it.
type BufferAllocator interface {
	// AllocateBuffer returns a buffer of size bytes, which must be positive, and the function that frees it.
	AllocateBuffer(size int) (buffer []byte, free func() error, err error)
}

const (
	valueTag = iota
	statusTag

	// FirstFreeTag is the lowest tag that this package does not use.
	FirstFreeTag
)

// maxChunkBytes limits each message of an encoded value, and so the size of a transport's copy of it.
const maxChunkBytes = 1 << 20

// IsFirst reports whether t is rank 0. Throughout this package, a nil transport represents a job of one rank.
func IsFirst(t Transport) bool { return t == nil || t.Rank() == 0 }

// getRankCount returns t.Size(), or 1 if t is nil.
func getRankCount(t Transport) int {
	if t == nil {
		return 1
	}
	return t.Size()
}

// Gather returns on rank 0 the value of every rank, indexed by rank, and nil on the other ranks.
// All ranks must call Gather and [Broadcast] in the same order. Values are encoded as JSON.
func Gather[T any](ctx context.Context, t Transport, value T) ([]T, error) {
	if !IsFirst(t) {
		return nil, sendValue(ctx, t, 0, valueTag, value)
	}
	values := []T{value}
	for rank := 1; rank < getRankCount(t); rank++ {
		received, err := receiveValue[T](ctx, t, rank, valueTag)
		if err != nil {
			return nil, err
		}
		values = append(values, received)
	}
	return values, nil
}

// Broadcast returns the value of rank 0 on every rank.
func Broadcast[T any](ctx context.Context, t Transport, value T) (T, error) {
	if !IsFirst(t) {
		return receiveValue[T](ctx, t, 0, valueTag)
	}
	for rank := 1; rank < getRankCount(t); rank++ {
		if err := sendValue(ctx, t, rank, valueTag, value); err != nil {
			return value, err
		}
	}
	return value, nil
}

// sendValue sends the length of value's JSON encoding as a little-endian uint64, and then the encoding in chunks.
func sendValue(ctx context.Context, t Transport, to, tag int, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := t.Send(ctx, to, tag, binary.LittleEndian.AppendUint64(nil, uint64(len(encoded)))); err != nil {
		return err
	}
	for chunk := range slices.Chunk(encoded, maxChunkBytes) {
		if err := t.Send(ctx, to, tag, chunk); err != nil {
			return err
		}
	}
	return nil
}

// receiveValue receives and decodes the messages of one call of sendValue.
func receiveValue[T any](ctx context.Context, t Transport, from, tag int) (value T, err error) {
	header := make([]byte, 8)
	if err := t.Receive(ctx, from, tag, header); err != nil {
		return value, err
	}
	encoded := make([]byte, binary.LittleEndian.Uint64(header))
	for chunk := range slices.Chunk(encoded, maxChunkBytes) {
		if err := t.Receive(ctx, from, tag, chunk); err != nil {
			return value, err
		}
	}
	err = json.Unmarshal(encoded, &value)
	return value, err
}
