package store

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// disk is the backend for local paths. It does not use gocloud's fileblob, whose create-if-absent
// is not atomic and which syncs nothing.
type disk struct{}

func (disk) Read(_ context.Context, name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	return data, withoutPath(err)
}

func (disk) ReadRange(_ context.Context, name string, offset, length int64) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer f.Close()
	// The length may come from a damaged footer, so it is checked before it is allocated.
	info, err := f.Stat()
	if err != nil {
		return nil, withoutPath(err)
	}
	if offset+length > info.Size() {
		return nil, io.ErrUnexpectedEOF
	}
	data := make([]byte, length)
	_, err = io.ReadFull(io.NewSectionReader(f, offset, length), data)
	return data, withoutPath(err)
}

func (disk) Size(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(name)
	if err != nil {
		return 0, withoutPath(err)
	}
	if info.IsDir() {
		return 0, ErrNotFound
	}
	return info.Size(), nil
}

func (disk) Write(_ context.Context, name string, fill func(io.Writer) error) error {
	return publish(name, fill, os.Rename)
}

func (disk) Create(_ context.Context, name string, data []byte) error {
	fill := func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
	return publish(name, fill, func(temporary, name string) error {
		err := os.Link(temporary, name)
		if err == nil || sameFile(temporary, name) { // NFS can report a link that it made as failed.
			return nil
		}
		if errors.Is(err, fs.ErrExist) {
			return ErrExists
		}
		return fmt.Errorf("%w (a safe commit needs a file system with hard links)", err)
	})
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// publish fills and syncs a temporary file, gives it its name, and syncs the folder.
func publish(name string, fill func(io.Writer) error, move func(temporary, name string) error) error {
	folder := filepath.Dir(name)
	f, err := createTemporary(folder)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	buffered := bufio.NewWriterSize(f, 64<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := errors.Join(buffered.Flush(), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := move(f.Name(), name); err != nil {
		return err
	}
	return syncFolder(folder)
}

var temporaryName = regexp.MustCompile(`^\.[A-Z2-7]{26,}\.tmp$`)

// IsTemporary reports whether a location is that of a write to a folder that has not finished.
func IsTemporary(location string) bool { return temporaryName.MatchString(path.Base(location)) }

func createTemporary(folder string) (f *os.File, err error) {
	// More than two rounds are needed only if a Delete prunes the folder as it is being made.
	for range 5 {
		f, err = os.OpenFile(filepath.Join(folder, "."+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
		if err := makeFolder(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return nil, err
}

// makeFolder is os.MkdirAll, but syncs each parent so that the new folders survive a power cut.
func makeFolder(folder string) error {
	parent := filepath.Dir(folder)
	err := os.Mkdir(folder, 0o777)
	if errors.Is(err, fs.ErrNotExist) && parent != folder {
		if err := makeFolder(parent); err != nil {
			return err
		}
		err = os.Mkdir(folder, 0o777)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(folder string) error {
	f, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer f.Close()
	// Some network file systems cannot sync a folder, and do not need to.
	if err := f.Sync(); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}

func (disk) Delete(_ context.Context, name string) error {
	if err := os.Remove(name); err != nil {
		return withoutPath(err)
	}
	// As in a bucket, a folder goes with its last object. This fails if others remain.
	_ = syscall.Rmdir(filepath.Dir(name))
	return nil
}

// List does not follow links to folders, so that what collects orphans stays inside its folder.
func (disk) List(_ context.Context, folder string) ([]Object, error) {
	var objects []Object
	for pending := []string{""}; len(pending) > 0; pending = pending[1:] {
		entries, err := readFolder(filepath.Join(folder, pending[0]), "", os.Lstat)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			entry.Location = path.Join(pending[0], entry.Location)
			if entry.Folder {
				pending = append(pending, entry.Location)
			} else {
				objects = append(objects, entry)
			}
		}
	}
	return objects, nil
}

func (disk) Children(_ context.Context, folder, prefix string) ([]Object, error) {
	return readFolder(folder, prefix, os.Stat)
}

// readFolder lists one folder. What is missing, or vanishes meanwhile, is left out.
func readFolder(folder, prefix string, stat func(string) (fs.FileInfo, error)) ([]Object, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var objects []Object
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		info, err := stat(filepath.Join(folder, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case info.IsDir():
			objects = append(objects, Object{Location: entry.Name(), Folder: true})
		default:
			objects = append(objects, Object{Location: entry.Name(), Size: info.Size(), Modified: info.ModTime()})
		}
	}
	return objects, nil
}

// withoutPath drops the path from an error, since the Router names the location.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
