package render

import (
	"bytes"
	"errors"
	"image"
	"image/gif"
	"io"
	"runtime"
	"sync"
)

// A frameDrawer returns the frame at index. Only one goroutine calls it.
type frameDrawer func(index int) *image.Paletted

// encodeAnimation writes what gif.EncodeAll would for animation with a frame for each of its delays. Compressing
// takes longer than drawing, so each goroutine does both for its frames, as separate GIF files that are then joined.
func encodeAnimation(w io.Writer, animation gif.GIF, newDrawer func() frameDrawer) error {
	frameCount := len(animation.Delay)
	// The first file has two frames, because only then does its header say that the animation repeats.
	firstFrameCount := min(2, frameCount)
	files := make([]bytes.Buffer, 1+frameCount-firstFrameCount)
	errs := make([]error, len(files))
	encodeFile := func(index int, drawFrame frameDrawer) error {
		part := animation
		first, end := firstFrameCount+index-1, firstFrameCount+index
		if index == 0 {
			first = 0
		}
		part.Delay = animation.Delay[first:end]
		for frameIndex := first; frameIndex < end; frameIndex++ {
			part.Image = append(part.Image, drawFrame(frameIndex))
		}
		return gif.EncodeAll(&files[index], &part)
	}
	var workers sync.WaitGroup
	workerCount := runtime.GOMAXPROCS(0)
	for worker := range workerCount {
		workers.Go(func() {
			drawFrame := newDrawer()
			for index := worker; index < len(files); index += workerCount {
				errs[index] = encodeFile(index, drawFrame)
			}
		})
	}
	workers.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return joinGIFFiles(w, files)
}

// joinGIFFiles writes the frames of files, which have the same size and global color table, as one file.
func joinGIFFiles(w io.Writer, files []bytes.Buffer) error {
	// In GIF89a, the header and the logical screen descriptor precede the color table, and one byte ends the file.
	const descriptorEnd, tableSizeOffset, tableSizeMask, colorBytes, trailerBytes = 13, 10, 7, 3, 1
	for i := range files {
		content := files[i].Bytes()
		if i > 0 {
			colorCount := 2 << (content[tableSizeOffset] & tableSizeMask)
			content = content[descriptorEnd+colorBytes*colorCount:]
		}
		if i < len(files)-1 {
			content = content[:len(content)-trailerBytes]
		}
		if _, err := w.Write(content); err != nil {
			return err
		}
	}
	return nil
}
