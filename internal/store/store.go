package store

import (
	"context"
	"io"
	"io/fs"
	"time"
)

var (
	// ErrNotFound reports that an object is absent.
	ErrNotFound = fs.ErrNotExist
	// ErrExists reports that Create found another writer's object.
	ErrExists = fs.ErrExist
)

// Store is object storage, addressed by absolute location. It is safe for concurrent use.
type Store interface {
	// Read returns a whole object.
	Read(ctx context.Context, location string) ([]byte, error)
	// ReadRange returns exactly length bytes, or io.ErrUnexpectedEOF if the object ends before them.
	ReadRange(ctx context.Context, location string, offset, length int64) ([]byte, error)
	// Size returns an object's length.
	Size(ctx context.Context, location string) (int64, error)
	// Write publishes what fill writes, replacing any other object. It calls fill at most once,
	// and publishes nothing if fill fails.
	Write(ctx context.Context, location string, fill func(io.Writer) error) error
	// Create publishes data only if the location is free, and returns ErrExists otherwise.
	// After any other error that is not Refused, the object may or may not have been created.
	Create(ctx context.Context, location string, data []byte) error
	// Delete removes an object. An absent object is not an error.
	Delete(ctx context.Context, location string) error
	// List returns every object below a folder, at any depth, sorted by location.
	List(ctx context.Context, folder string) ([]Object, error)
	// Children returns the objects and folders directly in a folder whose names start with prefix,
	// sorted by location.
	Children(ctx context.Context, folder, prefix string) ([]Object, error)
}

// Object is an entry of a listing. Its location starts with the folder as the caller spelled it.
// It is an alias, so that a public interface can spell it without importing this package.
type Object = struct {
	Location string
	Size     int64
	Modified time.Time
	Folder   bool
	// MD5 is the checksum of the contents, if a bucket lists one.
	MD5 string
}

// Put writes data to a location, replacing any other object.
func Put(ctx context.Context, s Store, location string, data []byte) error {
	return s.Write(ctx, location, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
