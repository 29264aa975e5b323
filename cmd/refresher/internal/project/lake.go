package project

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/owner"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake"
	"github.com/refresher/refresher/state"
)

// Lake is where a configuration keeps things: its catalog and its state folder.
type Lake struct {
	Catalog *lake.Catalog
	// Storage reaches the state folder.
	Storage store.Store

	closeStorage func() error
	around       Surroundings
	config       *config.Config
	// stateRoot is "", and owner zero, if the configuration has no place for state.
	stateRoot string
	owner     owner.Owner
	// production owns the tables that an environment borrows.
	production owner.Owner
}

// OpenCatalog opens the catalog of a configuration. It makes no request.
func OpenCatalog(ctx context.Context, whole *config.Config) (*lake.Catalog, error) {
	return openCatalog(ctx, whole, nil, nil)
}

func openCatalog(
	ctx context.Context, whole *config.Config, fence *store.Fence, inside *lake.Environment,
) (*lake.Catalog, error) {
	c := whole.Catalog
	options := lake.CatalogConfig{
		Type: c.Type, Name: c.Name, URI: c.URI, Warehouse: c.Warehouse, Properties: c.Properties,
		Fence: fence, Environment: inside,
	}
	catalog, err := lake.OpenCatalog(ctx, options)
	if errors.Is(err, lake.ErrConfig) {
		return nil, c.At.Errorf("%v", err)
	}
	if err != nil {
		return nil, fmt.Errorf("open the %s catalog: %w", c.Type, err)
	}
	return catalog, nil
}

func openLake(ctx context.Context, c *config.Config, around Surroundings) (*Lake, error) {
	catalog, err := OpenCatalog(ctx, c)
	if err != nil {
		return nil, err
	}
	l := &Lake{Catalog: catalog, around: around, config: c, stateRoot: c.State}
	if l.stateRoot == "" && catalog.Warehouse() != "" {
		l.stateRoot = store.Join(catalog.Warehouse(), "_refresher")
	}
	if l.stateRoot != "" {
		l.owner = owner.New(c.Catalog, l.stateRoot)
	}
	if around.Scope != nil {
		if err := l.enter(ctx, around.Scope); err != nil {
			return nil, err
		}
	}
	storage := store.Open(c.Catalog.Properties).Behind(l.Catalog.Fence())
	l.Storage, l.closeStorage = storage, storage.Close
	if l.stateRoot != "" {
		l.Catalog.KeepBookkeepingIn(store.Join(l.stateRoot, "_bookkeeping"))
	}
	return l, nil
}

// InState returns a location below the state folder, or with no names that folder.
func (l *Lake) InState(names ...string) (string, error) {
	if l.stateRoot == "" {
		return "", l.config.Catalog.At.Errorf("this catalog has no warehouse location in which to keep state").
			WithFix("add a line such as state: s3://bucket/refresher")
	}
	return store.Join(l.stateRoot, names...), nil
}

// StateFolder is where the state of the named table is written.
func (l *Lake) StateFolder(name lake.Name) (string, error) {
	root, err := l.InState()
	if err != nil {
		return "", err
	}
	return state.Folder(root, ConfigName(name)...), nil
}

// Owner is the configuration's identity.
func (l *Lake) Owner() (owner.Owner, error) {
	_, err := l.InState()
	return l.owner, err
}

// CheckOwner refuses a table, which may be nil, that is another configuration's. It makes no request.
func (l *Lake) CheckOwner(table *lake.Table) error {
	if table == nil {
		return nil
	}
	ours, err := l.Owner()
	if err != nil {
		return err
	}
	if table.Borrowed() {
		ours = l.production
	}
	return ours.Check(table, ConfigName(table.Name()))
}

// Claim refuses a state folder that serves another catalog. A command calls it before it writes anything.
func (l *Lake) Claim(ctx context.Context) error {
	if l.stateRoot == "" {
		return nil // Nothing can be written, and each table says so.
	}
	return l.owner.Claim(ctx, l.Storage, l.Catalog)
}

// StorageTime is the time by storage's own clock, which all hosts share. It writes and removes an object.
func (l *Lake) StorageTime(ctx context.Context) (time.Time, error) {
	root, err := l.InState()
	if err != nil {
		return time.Time{}, err
	}
	name := "_clock-" + rand.Text()
	if err := store.Put(ctx, l.Storage, store.Join(root, name), []byte("\n")); err != nil {
		return time.Time{}, err
	}
	listed, err := l.Storage.Children(ctx, root, name)
	if err = errors.Join(err, l.Storage.Delete(ctx, store.Join(root, name))); err != nil {
		return time.Time{}, err
	}
	if len(listed) == 0 {
		return time.Time{}, fmt.Errorf("%s is missing from the listing of %s", name, root)
	}
	return listed[0].Modified, nil
}
