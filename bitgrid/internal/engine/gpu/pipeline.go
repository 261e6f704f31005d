package gpu

import (
	"context"
	"sync"
	"sync/atomic"

	"conwaycubes/bitgrid/internal/boundary"
	"conwaycubes/bitgrid/internal/opencl"
	"conwaycubes/bitgrid/internal/workgroup"
)

// A slot is a staging buffer on the device and pinned host memory of the same size.
// Both have data, followed by a table that tells a kernel where the data belongs.
type slot[T any] struct {
	buffer      opencl.Buffer
	data, table []uint64

	items     []T          // what the host needs to know about the data
	usedWords int          // the number of words of data that are in use
	ready     opencl.Event // completes when the next stage may use the slot
}

// A pipeline passes slots from a producer to a consumer and back, so
// that kernels, transfers and the host's work on the data overlap.
type pipeline[T any] struct {
	compute, transfer opencl.Queue
	free, filled      chan *slot[T]
}

func newPipeline[T any](a *allocator, compute opencl.Queue, size slotSize) pipeline[T] {
	p := pipeline[T]{compute, a.newQueue(), make(chan *slot[T], slotCount), make(chan *slot[T], slotCount)}
	dataWords := int(size.dataWords)
	for range slotCount {
		words := a.newHostWords(p.transfer, size.wordCount())
		if a.err == nil {
			p.free <- &slot[T]{
				buffer: a.newBuffer(size.wordCount()),
				data:   words[:dataWords:dataWords],
				table:  words[dataWords:],
			}
		}
	}
	return p
}

// receiveSlot returns the next slot of source, or nil if source is closed.
func receiveSlot[T any](ctx context.Context, source <-chan *slot[T]) (*slot[T], error) {
	select {
	case s := <-source:
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// receiveReadySlot is receiveSlot, but also waits for the slot's event.
func receiveReadySlot[T any](ctx context.Context, source <-chan *slot[T]) (*slot[T], error) {
	s, err := receiveSlot(ctx, source)
	if s != nil {
		err = s.ready.Wait(ctx)
		s.ready = opencl.Event{}
	}
	return s, err
}

// enqueueTableWrite copies wordCount words of the table of s from offset on to the
// device, and returns their offset in its buffer.
func (p *pipeline[T]) enqueueTableWrite(s *slot[T], offset, wordCount int) (uint64, error) {
	bufferOffset := len(s.data) + offset
	return uint64(bufferOffset), p.compute.Write(s.buffer, int64(bufferOffset), s.table[offset:][:wordCount])
}

// download copies the data of s to the host once the kernels enqueued so far have
// written it, and passes s to the consumer.
func (p *pipeline[T]) download(s *slot[T]) error {
	written, err := p.compute.Mark()
	if err == nil {
		err = p.transfer.WaitFor(written)
	}
	if err == nil {
		err = p.transfer.Read(s.buffer, 0, s.data[:s.usedWords])
	}
	return p.passOn(s, p.transfer, p.filled, err)
}

// upload copies the data of s to the device, and passes s to the consumer.
func (p *pipeline[T]) upload(s *slot[T]) error {
	return p.passOn(s, p.transfer, p.filled, p.transfer.Write(s.buffer, 0, s.data[:s.usedWords]))
}

// passOn sends s to destination with an event for the commands in queue, if err is nil.
func (p *pipeline[T]) passOn(s *slot[T], queue opencl.Queue, destination chan<- *slot[T], err error) error {
	if err == nil {
		s.ready, err = queue.Mark()
	}
	if err == nil {
		destination <- s
	}
	return err
}

// A workerPool limits the host's threads that all pipelines of a sweep use together. Each worker has a codec.
type workerPool struct {
	group  *workgroup.Group
	codecs chan *boundary.Codec
}

func newWorkerPool(group *workgroup.Group, threadCount int) *workerPool {
	pool := &workerPool{group, make(chan *boundary.Codec, threadCount)}
	for range threadCount {
		pool.codecs <- new(boundary.Codec)
	}
	return pool
}

// forEach calls process concurrently for each index below count. ctx must be the context of the pool's
// group, which a failure cancels. The result is non-nil if any index may not have been processed.
func (p *workerPool) forEach(
	ctx context.Context, count int, process func(index int, codec *boundary.Codec) error,
) error {
	var running sync.WaitGroup
	var nextIndex, processedCount atomic.Int64
	for range min(count, cap(p.codecs)) {
		running.Add(1)
		p.group.Go(func() error {
			defer running.Done()
			codec := <-p.codecs
			defer func() { p.codecs <- codec }()
			claimIndex := func() int { return int(nextIndex.Add(1)) - 1 }
			for index := claimIndex(); index < count && ctx.Err() == nil; index = claimIndex() {
				if err := process(index, codec); err != nil {
					return err
				}
				processedCount.Add(1)
			}
			return nil
		})
	}
	running.Wait()
	if int(processedCount.Load()) < count {
		<-ctx.Done() // the group records the cause first
	}
	return ctx.Err()
}
