package store

import (
	"context"
	"errors"
	"io"
)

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
