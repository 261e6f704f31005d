package exchange

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"conwaycubes/bitgrid/ranks"
)

// A stream is a sequence of chunks, each preceded by a message with its size. A size of 0 ends it.
const maxChunkBytes, chunkHeaderBytes = 256 << 10, 4

// SendStream sends the output of write to the rank peer, which must call ReceiveStream. Its memory is constant.
func SendStream(ctx context.Context, transport ranks.Transport, peer int, write func(io.Writer) error) error {
	stream := &chunkStream{ctx: ctx, transport: transport, peer: peer}
	buffer := bufio.NewWriterSize(stream, maxChunkBytes)
	if err := write(buffer); err != nil {
		return err
	}
	if err := buffer.Flush(); err != nil {
		return err
	}
	return stream.sendSize(0)
}

// ReceiveStream passes to read what the rank peer sends with SendStream. read must consume all of it.
func ReceiveStream(ctx context.Context, transport ranks.Transport, peer int, read func(io.Reader) error) error {
	stream := &chunkStream{ctx: ctx, transport: transport, peer: peer}
	if err := read(stream); err != nil {
		return err
	}
	unreadBytes, err := io.Copy(io.Discard, stream)
	if unreadBytes > 0 {
		return fmt.Errorf("%d bytes from rank %d were not read, expected 0", unreadBytes, peer)
	}
	return err
}

// A chunkStream is either end of a stream.
type chunkStream struct {
	ctx       context.Context
	transport ranks.Transport
	peer      int

	chunk, unread []byte // the last chunk received, and the part of it that Read has not returned
	hasEnded      bool
}

func (s *chunkStream) sendSize(size int) error {
	return s.transport.Send(s.ctx, s.peer, streamTag, binary.LittleEndian.AppendUint32(nil, uint32(size)))
}

func (s *chunkStream) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, maxChunkBytes) {
		if err := s.sendSize(len(chunk)); err != nil {
			return 0, err
		}
		if err := s.transport.Send(s.ctx, s.peer, streamTag, chunk); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (s *chunkStream) Read(data []byte) (int, error) {
	if len(s.unread) == 0 && !s.hasEnded {
		if err := s.receiveChunk(); err != nil {
			return 0, err
		}
	}
	if s.hasEnded {
		return 0, io.EOF
	}
	byteCount := copy(data, s.unread)
	s.unread = s.unread[byteCount:]
	return byteCount, nil
}

func (s *chunkStream) receiveChunk() error {
	header := make([]byte, chunkHeaderBytes)
	if err := s.transport.Receive(s.ctx, s.peer, streamTag, header); err != nil {
		return err
	}
	size := int(binary.LittleEndian.Uint32(header))
	if size == 0 {
		s.hasEnded = true
		return nil
	}
	s.chunk = slices.Grow(s.chunk[:0], size)[:size]
	if err := s.transport.Receive(s.ctx, s.peer, streamTag, s.chunk); err != nil {
		return err
	}
	s.unread = s.chunk
	return nil
}
