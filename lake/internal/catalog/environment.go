package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/internal/store"
)

// EnvironmentKey marks a table as an environment's, and holds that one's name. The table's name does not tell:
// a_b_c may be a namespace of production, of the environment a, or of a_b.
const EnvironmentKey = "refresher.environment"

// Side says whose table a name stands for in an environment.
type Side int

const (
	// Production is production's table, which is only read.
	Production Side = iota
	// Copy is the environment's table, and until there is one, production's.
	Copy
	// Fresh is the environment's table, or none.
	Fresh
)

// Environment says how a catalog looks from an environment.
type Environment struct {
	Name string
	// Folder is the environment's state folder.
	Folder string
	Side   func(Name) Side
}

// EnvironmentCatalog shows an environment's tables in place of production's, under the same names. It stores
// namespace.table as NAME_namespace.table. It changes only the tables that carry the environment's mark, and opens
// only their folders in the fence.
type EnvironmentCatalog struct {
	Environment
	shared Catalog
	kind   namespaced
	files  store.Store
	fence  *store.Fence
	// staged has the names of the tables that were staged here, and vetted the namespaces that were found free.
	staged, vetted sync.Map
}

// OpenEnvironment is [Open] for an environment. Files must be behind the configuration's Fence.
func OpenEnvironment(
	ctx context.Context, config Config, files store.Store, environment Environment,
) (*EnvironmentCatalog, error) {
	shared, kind, err := open(ctx, config, files)
	if err != nil {
		return nil, err
	}
	config.Fence.Allow(environment.Folder)
	if config.Warehouse != "" {
		config.Fence.Allow(probeIn(config.Warehouse)) // It is only ever created, and only if it is absent.
	}
	return &EnvironmentCatalog{
		Environment: environment, shared: shared, kind: kind, files: files, fence: config.Fence,
	}, nil
}

// Borrowed reports whether an environment has loaded the table from production.
func (t *Table) Borrowed() bool { return t.borrowed }

// Prefix is what the names of an environment's namespaces start with.
func Prefix(environment string) string { return environment + "_" }

// StoredAs is the name in the shared catalog of a table that an environment has loaded as its own. Otherwise it is nil.
func (t *Table) StoredAs() *Name { return t.storedAs }

func (e *EnvironmentCatalog) storedNamespace(namespace []string) []string {
	if len(namespace) == 0 {
		return nil
	}
	return append([]string{Prefix(e.Name) + namespace[0]}, namespace[1:]...)
}

// shownNamespace reverses storedNamespace. It returns nil for a namespace that lacks the prefix.
func (e *EnvironmentCatalog) shownNamespace(stored []string) []string {
	if len(stored) == 0 {
		return nil
	}
	first, prefixed := strings.CutPrefix(stored[0], Prefix(e.Name))
	if !prefixed || first == "" {
		return nil
	}
	return append([]string{first}, stored[1:]...)
}

// storedName is the name under which the shared catalog has a table of the environment.
func (e *EnvironmentCatalog) storedName(name Name) Name {
	return Name{e.storedNamespace(name.Namespace), name.Table}
}

func (e *EnvironmentCatalog) marks(t *Table) bool {
	return t.Metadata.Properties()[EnvironmentKey] == e.Name
}

// show gives a table of the environment its ordinary name, and lets its files be changed.
func (e *EnvironmentCatalog) show(name Name, stored *Table, err error) (*Table, error) {
	if err != nil {
		return nil, err
	}
	if !e.marks(stored) {
		return nil, e.taken(name, stored)
	}
	e.fence.Allow(stored.Metadata.Location())
	e.fence.Allow(stored.CopiedTo())
	// A server may have data files go to a folder that other tables use too.
	e.fence.AllowSigned(signatureOf(stored.Metadata.TableUUID().String()))
	shown := *stored
	shown.Name, shown.storedAs = name, new(e.storedName(name))
	return &shown, nil
}

// signatureOf returns the part of a table's UUID that the names of its files carry.
func signatureOf(uuid string) string { return uuid[strings.LastIndexByte(uuid, '-'):] }

func (e *EnvironmentCatalog) taken(name Name, other *Table) error {
	whose := "no environment's"
	if environment := other.Metadata.Properties()[EnvironmentKey]; environment != "" {
		whose = "of the environment " + environment
	}
	return fmt.Errorf("the environment %s would keep %s in the namespace %s, where the table %s is %s; "+
		"give the environment another name", e.Name, name, dotted(other.Name.Namespace), other.Name.Table, whose)
}

// stored reverses show, and refuses any other table.
func (e *EnvironmentCatalog) stored(t *Table) (*Table, error) {
	if t.storedAs == nil {
		return nil, fmt.Errorf("change %s: %w", t.Name, store.ErrFenced)
	}
	stored := *t
	stored.Name = e.storedName(t.Name)
	return &stored, nil
}

// Load implements Catalog.
func (e *EnvironmentCatalog) Load(ctx context.Context, name Name) (*Table, error) {
	return e.find(ctx, name, e.shared.Load)
}

// LoadMoved implements Catalog.
func (e *EnvironmentCatalog) LoadMoved(ctx context.Context, name Name) (*Table, error) {
	return e.find(ctx, name, e.shared.LoadMoved)
}

func (e *EnvironmentCatalog) find(
	ctx context.Context, name Name, load func(context.Context, Name) (*Table, error),
) (*Table, error) {
	side := e.Side(name)
	if _, staged := e.staged.Load(name.String()); staged || side != Production {
		t, err := load(ctx, e.storedName(name))
		if !errors.Is(err, ErrNotFound) || side == Fresh {
			return e.show(name, t, err)
		}
	}
	t, err := load(ctx, name)
	if err != nil {
		return nil, err
	}
	if !e.marks(t) {
		for _, folder := range t.Folders() {
			e.fence.Protect(folder)
		}
	}
	t.borrowed = true
	return t, nil
}

// Namespaces implements Catalog.
func (e *EnvironmentCatalog) Namespaces(ctx context.Context) ([][]string, error) {
	all, err := e.shared.Namespaces(ctx)
	for _, namespace := range all {
		if shown := e.shownNamespace(namespace); shown != nil {
			all = append(all, shown)
		}
	}
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal), err
}

// Tables implements Catalog.
func (e *EnvironmentCatalog) Tables(ctx context.Context, namespace []string) ([]string, error) {
	all, err := e.shared.Tables(ctx, namespace)
	if err != nil {
		return nil, err
	}
	hidden, err := e.marked(ctx, namespace)
	if err != nil {
		return nil, err
	}
	own, err := e.marked(ctx, e.storedNamespace(namespace))
	all = slices.DeleteFunc(all, func(table string) bool {
		return slices.Contains(hidden, table) || e.Side(Name{namespace, table}) == Fresh
	})
	own = slices.DeleteFunc(own, func(table string) bool { return e.Side(Name{namespace, table}) == Production })
	return slices.Compact(slices.Sorted(slices.Values(append(all, own...)))), err
}

// marked lists the environment's tables in a stored namespace.
func (e *EnvironmentCatalog) marked(ctx context.Context, namespace []string) (own []string, _ error) {
	if e.shownNamespace(namespace) == nil {
		return nil, nil
	}
	names, err := e.shared.Tables(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if t, err := e.shared.Load(ctx, Name{namespace, name}); err == nil && e.marks(t) {
			own = append(own, name)
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return own, nil
}

// Stage implements Catalog. The table is always the environment's.
func (e *EnvironmentCatalog) Stage(ctx context.Context, name Name, definition Definition) (*Table, error) {
	if err := e.checkNamespace(ctx, name); err != nil {
		return nil, err
	}
	definition.Properties = merged(definition.Properties, iceberg.Properties{EnvironmentKey: e.Name})
	t, err := e.shared.Stage(ctx, e.storedName(name), definition)
	if t, err = e.show(name, t, err); err != nil {
		return nil, err
	}
	e.staged.Store(name.String(), true)
	return t, e.register(ctx, t)
}

// checkNamespace keeps the environment out of a namespace that has tables of production.
func (e *EnvironmentCatalog) checkNamespace(ctx context.Context, name Name) error {
	namespace := e.storedNamespace(name.Namespace)
	if _, free := e.vetted.Load(dotted(namespace)); free {
		return nil
	}
	names, err := e.shared.Tables(ctx, namespace)
	if err != nil {
		return err
	}
	for _, other := range names {
		t, err := e.shared.Load(ctx, Name{namespace, other})
		if err == nil && t.Metadata.Properties()[EnvironmentKey] == "" {
			return e.taken(name, t)
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	e.vetted.Store(dotted(namespace), true)
	return nil
}

// Commit implements Catalog.
func (e *EnvironmentCatalog) Commit(
	ctx context.Context, base *Table, requirements []table.Requirement, updates []table.Update,
) (*Table, error) {
	stored, err := e.stored(base)
	if err != nil {
		return nil, err
	}
	next, err := e.shared.Commit(ctx, stored, requirements, updates)
	return e.show(base.Name, next, err)
}

// Drop implements Catalog.
func (e *EnvironmentCatalog) Drop(ctx context.Context, t *Table) error {
	stored, err := e.stored(t)
	if err != nil {
		return err
	}
	return e.shared.Drop(ctx, stored)
}

// Rename refuses, since the table may be production's. A copy under the new name serves for both.
func (e *EnvironmentCatalog) Rename(_ context.Context, t *Table, _ Name, _ iceberg.Properties) (*Table, error) {
	return nil, fmt.Errorf("rename %s in an environment: %w", t.Name, errors.ErrUnsupported)
}

// Relocate implements Catalog.
func (e *EnvironmentCatalog) Relocate(ctx context.Context, t *Table) ([]table.Update, error) {
	stored, err := e.stored(t)
	if err != nil {
		return nil, err
	}
	updates, err := e.shared.Relocate(ctx, stored)
	if err != nil || len(updates) == 0 {
		return nil, err
	}
	moved, err := Preview(t.Metadata, updates)
	if err == nil {
		e.fence.Allow(moved.Location())
	}
	return updates, err
}

// Close implements Catalog.
func (e *EnvironmentCatalog) Close() error { return e.shared.Close() }
