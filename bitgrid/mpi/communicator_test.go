//go:build mpi && cgo

package mpi

import (
	"bytes"
	"cmp"
	"log"
	"testing"

	"conwaycubes/bitgrid/ranks"
)

// world is the communicator of the test process, whose tests send messages to their own rank.
var world *communicator

func TestMain(m *testing.M) {
	err := Run(func(transport ranks.Transport) error {
		world = transport.(*communicator)
		m.Run()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

// allocateTestBuffer returns a buffer from AllocateBuffer that is freed after the test.
func allocateTestBuffer(t *testing.T, size int) []byte {
	buffer, free, err := ranks.BufferAllocator(world).AllocateBuffer(size)
	if err != nil {
		t.Fatalf("AllocateBuffer(%d) = %v, expected nil", size, err)
	}
	t.Cleanup(func() {
		if err := free(); err != nil || world.contains(buffer) {
			t.Errorf("free = %v, then contains = %v; expected nil and false", err, world.contains(buffer))
		}
	})
	return buffer
}

// allocateEachMemoryKind returns size bytes of Go memory and size bytes inside a buffer, by their descriptions.
func allocateEachMemoryKind(t *testing.T, size int) map[string][]byte {
	return map[string][]byte{
		"Go memory": make([]byte, size),
		"a buffer":  allocateTestBuffer(t, size+1)[1:],
	}
}

func TestTransferBetweenGoMemoryAndBuffers(t *testing.T) {
	for _, size := range []int{0, 1, largeMessageBytes, 3<<20 + 1} {
		expected := bytes.Repeat([]byte("1234567"), size/7+1)[:size]
		for sourceKind, source := range allocateEachMemoryKind(t, size) {
			for targetKind, target := range allocateEachMemoryKind(t, size) {
				copy(source, expected)
				sendErr := world.enqueueTransfer(source, false, world.rank, 0)
				receiveErr := world.Receive(t.Context(), world.rank, 0, target)
				err := cmp.Or(receiveErr, <-sendErr)
				if err != nil || !bytes.Equal(target, expected) {
					t.Errorf("Receive of %d bytes from %s into %s = %v, %.20q; expected nil, %.20q",
						size, sourceKind, targetKind, err, target, expected)
				}
			}
		}
	}
}

// MPI reads a large message only once its receive is posted. A change to the data between
// the send and the receive therefore shows whether MPI was given the data or a copy.
func TestOnlyAllocatedBuffersArePassedToMPI(t *testing.T) {
	const size = 4 << 20
	const dataTag, barrierTag = 1, 2
	for _, test := range []struct {
		kind         string
		data         []byte
		expectedByte byte
	}{
		{kind: "Go memory", data: make([]byte, size), expectedByte: 0},
		{kind: "a buffer", data: allocateTestBuffer(t, size), expectedByte: 1},
	} {
		sendErr := world.enqueueTransfer(test.data, false, world.rank, dataTag)
		// Transfers are posted in order, so after this round trip the send has been posted.
		barrierErr := world.enqueueTransfer(nil, false, world.rank, barrierTag)
		err := cmp.Or(world.Receive(t.Context(), world.rank, barrierTag, nil), <-barrierErr)
		test.data[size-1] = 1
		received := make([]byte, size)
		receiveErr := world.Receive(t.Context(), world.rank, dataTag, received)
		err = cmp.Or(err, receiveErr, <-sendErr)
		if err != nil || received[size-1] != test.expectedByte {
			t.Errorf("Receive from %s = %v with last byte %d, expected nil and %d",
				test.kind, err, received[size-1], test.expectedByte)
		}
	}
}

func TestReceiveRejectsShortMessage(t *testing.T) {
	sendErr := world.enqueueTransfer([]byte{1}, false, world.rank, 0)
	receiveErr := world.Receive(t.Context(), world.rank, 0, make([]byte, 2))
	if err := cmp.Or(receiveErr, <-sendErr); err == nil {
		t.Error("Receive of a 1-byte message into 2 bytes = nil, expected an error")
	}
}
