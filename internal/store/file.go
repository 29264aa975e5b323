package store

import (
	"context"
	"errors"
	"io"
)

// File reads an object of known size, with one request per read.
type File struct{ *io.SectionReader }

// NewFile returns a File. It makes no request.
func NewFile(ctx context.Context, s Store, location string, size int64) *File {
	return &File{io.NewSectionReader(rangeReader{ctx, s, location}, 0, size)}
}

type rangeReader struct {
	ctx      context.Context
	store    Store
	location string
}

func (r rangeReader) ReadAt(p []byte, offset int64) (int, error) {
	data, err := r.store.ReadRange(r.ctx, r.location, offset, int64(len(p)))
	return copy(p, data), err
}

var errAborted = errors.New("the write was aborted")

// Writer streams an object for a caller that pushes bytes. It must be closed or aborted.
type Writer struct {
	pipe *io.PipeWriter
	size int64
	done chan struct{}
	err  error // set before done is closed
}

// NewWriter starts a Write to a location.
func NewWriter(ctx context.Context, s Store, location string) *Writer {
	source, pipe := io.Pipe()
	w := &Writer{pipe: pipe, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.err = s.Write(ctx, location, func(object io.Writer) error {
			_, err := io.Copy(object, source)
			return err
		})
		source.CloseWithError(w.err)
	}()
	return w
}

// Write appends to the object.
func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.pipe.Write(p)
	w.size += int64(n)
	return n, err
}

// Size returns the number of bytes written so far.
func (w *Writer) Size() int64 { return w.size }

// Close publishes the object. Further calls return the same result.
func (w *Writer) Close() error {
	w.pipe.CloseWithError(nil)
	<-w.done
	return w.err
}

// Abort discards the object, unless it has been closed.
func (w *Writer) Abort() {
	w.pipe.CloseWithError(errAborted)
	<-w.done
}
