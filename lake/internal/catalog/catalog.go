package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/internal/store"
)

var (
	// ErrNotFound reports that the catalog has no table of that name.
	ErrNotFound = errors.New("no such table")
	// ErrConflict reports that a commit was not applied, because another came first.
	ErrConflict = errors.New("another writer changed the table first")
	// ErrUnknownOutcome reports that a commit may have been applied. Its files must be kept.
	ErrUnknownOutcome = errors.New("the outcome of the commit is unknown")
	// ErrExists reports that a table cannot be given a name, because another has it.
	ErrExists = errors.New("a table of that name exists")
	// ErrConfig reports a fault in the catalog's configuration.
	ErrConfig = errors.New("invalid catalog configuration")
)

// Catalog is a set of named tables. It is safe for concurrent use.
type Catalog interface {
	// Load returns the current version of a table, or ErrNotFound.
	Load(ctx context.Context, name Name) (*Table, error)
	// Namespaces lists the namespaces, nested ones too.
	Namespaces(ctx context.Context) ([][]string, error)
	// Tables lists the tables directly in a namespace. A missing namespace has none.
	Tables(ctx context.Context, namespace []string) ([]string, error)
	// Stage prepares a new, empty table, which its first Commit creates. It assigns fresh field ids.
	// If the name is taken, either Stage or that Commit returns ErrConflict.
	Stage(ctx context.Context, name Name, definition Definition) (*Table, error)
	// Commit applies updates to base if base is still current, and returns the new version.
	Commit(ctx context.Context, base *Table, requirements []table.Requirement, updates []table.Update) (*Table, error)
	// Drop removes a table from the catalog. It leaves its data files and manifests, if the catalog can.
	// For a staged table it removes the placeholder, if any. No one else may be creating that table.
	Drop(ctx context.Context, t *Table) error
	// Rename gives a table another name, and sets properties. It keeps the table's UUID, snapshots
	// and files. If it is cut short, the table still has its old name, and Rename can be repeated.
	Rename(ctx context.Context, t *Table, to Name, properties iceberg.Properties) (*Table, error)
	// Relocate returns the updates that give a table a folder in which no other catalog's entry for
	// it has files. It returns none if the table's folder is such a one.
	Relocate(ctx context.Context, t *Table) ([]table.Update, error)
	// LoadMoved is Load, but also finds a table whose warehouse has moved from under its entry.
	LoadMoved(ctx context.Context, name Name) (*Table, error)
	// Close releases the catalog's connections.
	Close() error
}

// Name is a table's exact name.
type Name struct {
	Namespace []string
	Table     string
}

// String joins the parts with dots, quoting as SQL does those that hold a dot or a quote.
func (n Name) String() string {
	parts := n.parts()
	for i, part := range parts {
		if part == "" || strings.ContainsAny(part, `."`) {
			parts[i] = `"` + strings.ReplaceAll(part, `"`, `""`) + `"`
		}
	}
	return strings.Join(parts, ".")
}

func (n Name) parts() []string { return append(slices.Clone(n.Namespace), n.Table) }

func (n Name) check() error {
	if len(n.Namespace) == 0 {
		return errors.New("the name has no namespace: write it as namespace.table")
	}
	for _, part := range n.parts() {
		if part == "" || !utf8.ValidString(part) || strings.ContainsAny(part, "\x00\x1f") {
			return fmt.Errorf("%q cannot be part of a table's name", part)
		}
	}
	return nil
}

// Table is one version of a table.
type Table struct {
	Name     Name
	Metadata table.Metadata
	// MetadataLocation is empty for a staged table.
	MetadataLocation string
	// Store reaches the table's files, with the credentials that the catalog vended, if any.
	Store  store.Store
	Limits Limits

	// listed is this version as a warehouse catalog's listing showed it.
	listed version
	// foundAt is where LoadMoved found the metadata file, if not at MetadataLocation.
	foundAt string
	// follows is the last metadata file of a staged table that is being renamed.
	follows string
	// placeholder is the metadata file of the empty table that stands in for a staged one, if any does.
	placeholder string
	withFiles   bool
	// An [EnvironmentCatalog] sets storedAs on the environment's own tables, and borrowed on production's.
	storedAs *Name
	borrowed bool
}

// WithFiles returns the table for a Drop that also asks the catalog to delete its files.
func (t *Table) WithFiles() *Table {
	doomed := *t
	doomed.withFiles = true
	return &doomed
}

// Staged reports whether the table has yet to be created by a commit.
func (t *Table) Staged() bool { return t.MetadataLocation == "" }

// HasPlaceholder reports whether an empty table stands in for a staged one. Each Stage then gives the same table.
func (t *Table) HasPlaceholder() bool { return t.placeholder != "" }

// Definition describes a new table.
type Definition struct {
	Schema     *iceberg.Schema
	Spec       *iceberg.PartitionSpec // nil: not partitioned
	Order      table.SortOrder        // the zero value: not sorted
	Properties iceberg.Properties     // may hold format-version
	// Shared is set if several processes will stage the table, and write to one folder.
	Shared bool
}

// Config says which catalog to open, with the keys of PyIceberg's configuration.
type Config struct {
	Type, Name, URI, Warehouse string
	Properties                 map[string]string
	// Fence, unless nil, is for the stores that a server grants access to.
	Fence *store.Fence
}

// Open returns the configured catalog, whose tables' files are reached through files. It makes no
// request, so each of its errors is an ErrConfig.
func Open(ctx context.Context, config Config, files store.Store) (Catalog, error) {
	c, _, err := open(ctx, config, files)
	return c, err
}

func open(ctx context.Context, config Config, files store.Store) (Catalog, namespaced, error) {
	secrets := append(store.SecretsIn(config.Properties), passwordsIn(config.URI)...)
	kind, err := openKind(ctx, config, files)
	if err != nil {
		return nil, nil, secrets.Hide(fmt.Errorf("%w: %w", ErrConfig, err))
	}
	return checked{kind, secrets}, kind, nil
}

func openKind(ctx context.Context, config Config, files store.Store) (namespaced, error) {
	// A REST catalog's warehouse is whatever its server says it is, often a plain name.
	if config.Warehouse != "" && config.Type != "rest" {
		if err := store.Check(config.Warehouse); err != nil {
			return nil, fmt.Errorf("warehouse: %w", err)
		}
	}
	switch cmp.Or(config.Type, "warehouse") {
	case "warehouse":
		return openWarehouse(config, files)
	case "sql":
		return openSQL(config, files)
	case "rest":
		return openREST(ctx, config, files)
	case "glue":
		return openGlue(ctx, config, files)
	}
	return nil, fmt.Errorf("unknown type %q: use warehouse, sql, rest or glue", config.Type)
}
