package store

import (
	"context"
	"io"
	"path"
	"slices"
	"sync"
)

// Recent holds files of tables that were just written, so that reading them back makes no call.
// When it is full, the oldest go. It is safe for concurrent use.
type Recent struct {
	limit int64

	mu    sync.Mutex
	files map[string][]byte
	order []string
	size  int64
}

// NewRecent returns a Recent that holds at most limit bytes.
func NewRecent(limit int64) *Recent { return &Recent{limit: limit, files: map[string][]byte{}} }

type (
	servingKey struct{}
	keepingKey struct{}
)

// Serving returns a context whose reads are answered from r where they can be.
func (r *Recent) Serving(ctx context.Context) context.Context {
	return context.WithValue(ctx, servingKey{}, r)
}

// Keeping returns a context whose data, delete and manifest files are kept in r once they are stored.
func (r *Recent) Keeping(ctx context.Context) context.Context {
	return context.WithValue(ctx, keepingKey{}, r)
}

// immutable tells the files that are never replaced from metadata files and hints.
func immutable(location string) bool {
	return slices.Contains([]string{".parquet", ".puffin", ".avro"}, path.Ext(location))
}

// recall returns a file, which must not be modified, or nil.
func recall(ctx context.Context, location string) []byte {
	r, ok := ctx.Value(servingKey{}).(*Recent)
	if !ok || ctx.Err() != nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.files[location]
}

func forget(ctx context.Context, location string) {
	if r, ok := ctx.Value(servingKey{}).(*Recent); ok {
		r.set(location, nil)
	}
}

// writeThrough calls write with fill, and keeps what that wrote if the context says so.
func writeThrough(ctx context.Context, location string, fill func(io.Writer) error, write func(func(io.Writer) error) error) error {
	r, ok := ctx.Value(keepingKey{}).(*Recent)
	if !ok || !immutable(location) {
		return write(fill)
	}
	written := &boundedCopy{room: r.limit}
	err := write(func(w io.Writer) error { return fill(io.MultiWriter(w, written)) })
	if err != nil {
		written.data = nil
	}
	r.set(location, written.data)
	return err
}

// set replaces a file, or with no data removes it.
func (r *Recent) set(location string, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove(location)
	if data != nil {
		r.files[location], r.order, r.size = data, append(r.order, location), r.size+int64(len(data))
	}
	for ; r.size > r.limit; r.order = r.order[1:] {
		r.remove(r.order[0])
	}
}

func (r *Recent) remove(location string) {
	r.size -= int64(len(r.files[location]))
	delete(r.files, location)
}

// boundedCopy has all that was written to it, or nothing if there was no room.
type boundedCopy struct {
	data []byte
	room int64
}

func (c *boundedCopy) Write(p []byte) (int, error) {
	if c.room -= int64(len(p)); c.room < 0 {
		c.data = nil
	} else {
		c.data = append(c.data, p...)
	}
	return len(p), nil
}
