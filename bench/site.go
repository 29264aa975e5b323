package main

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/refresher/refresher/internal/store"
)

const (
	onFolder = "folder"
	onS3     = "s3"
	onSlowS3 = "s3+20ms"
)

var stores = []string{onFolder, onS3, onSlowS3}

// site is where a lake is stored.
type site struct {
	root  string
	store *store.Router
	// direct is how the benchmark reaches the lake, and timed how refresher does.
	direct, timed map[string]string
	stop          func()
}

func openSite(ctx context.Context, kind, folder string) (*site, error) {
	s := &site{root: folder, stop: func() {}}
	if kind != onFolder {
		if err := s.serveS3(ctx, folder, kind == onSlowS3); err != nil {
			s.stop()
			return nil, err
		}
	}
	s.store = store.Open(s.direct)
	return s, nil
}

func (s *site) close() {
	_ = s.store.Close()
	s.stop()
}

func (s *site) warehouse() string        { return store.Join(s.root, "warehouse") }
func (s *site) state(mode string) string { return store.Join(s.root, "state", mode) }

// put stores a local file. In a folder it is a hard link, so the peer reads the very same file.
func (s *site) put(ctx context.Context, local, location string) error {
	if store.IsLocal(location) {
		if err := os.MkdirAll(filepath.Dir(location), 0o750); err != nil {
			return err
		}
		return os.Link(local, location)
	}
	from, err := os.Open(local)
	if err != nil {
		return err
	}
	defer from.Close()
	return s.store.Write(ctx, location, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}

// fetch returns a local path for an object, downloading it into a folder if need be.
func (s *site) fetch(ctx context.Context, location, folder string) (string, error) {
	if store.IsLocal(location) {
		return store.Canonical(location), nil
	}
	data, err := s.store.Read(ctx, location)
	if err != nil {
		return "", err
	}
	local := filepath.Join(folder, filepath.Base(location))
	return local, os.WriteFile(local, data, 0o600)
}

func (s *site) size(ctx context.Context, folder string) (int64, error) {
	objects, err := s.store.List(ctx, folder)
	return sum(objects, func(o store.Object) int64 { return o.Size }), err
}
