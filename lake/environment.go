package lake

import (
	"context"

	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake/internal/catalog"
)

// Side says whose table a name stands for in an environment.
type Side = catalog.Side

const (
	// SideProduction is production's table.
	SideProduction = catalog.Production
	// SideCopy is the environment's table, and until there is one, production's.
	SideCopy = catalog.Copy
	// SideFresh is the environment's table, or none.
	SideFresh = catalog.Fresh
)

// Environment is a set of tables beside production's. A catalog shows them under the ordinary names, stores them in
// namespaces that start with Name and an underscore, and changes no others.
type Environment struct {
	Name string
	// Folder is the environment's state folder.
	Folder string
	Side   func(Name) Side
}

func (e *Environment) inCatalog() catalog.Environment {
	return catalog.Environment{
		Name: e.Name, Folder: e.Folder, Side: func(name catalog.Name) Side { return e.Side(Name(name)) },
	}
}

// Fence returns that of the catalog's configuration.
func (c *Catalog) Fence() *store.Fence { return c.fence }

// Borrowed reports whether an environment has loaded the table from production, and so can only read it. The
// table may be nil.
func (t *Table) Borrowed() bool { return t != nil && t.entry.Borrowed() }

// Environment returns the name of the environment that the table belongs to, or "".
func (t *Table) Environment() string { return t.Property(catalog.EnvironmentKey) }

// EnvironmentPrefix is what the catalog puts before the name of a table to store it for an environment.
func EnvironmentPrefix(environment string) string { return catalog.Prefix(environment) }

// NameInEnvironment returns the name by which other engines know the table, if it is one of the environment that
// loaded it. Otherwise it returns nil.
func (s *Snapshot) NameInEnvironment() *Name { return s.inEnvironment }

// StagedInEnvironment lists the names that the catalog's environment has ever begun a table under. It reads only the
// environment's state folder.
func (c *Catalog) StagedInEnvironment(ctx context.Context) ([]Name, error) {
	return ownNames(c.environment.Staged(ctx))
}

// ListEnvironment lists the tables that the catalog's environment has.
func (c *Catalog) ListEnvironment(ctx context.Context) ([]Name, error) {
	return ownNames(c.environment.Own(ctx))
}

// RemoveRemains deletes what the dropped tables of the catalog's environment have left: files, and empty
// namespaces. It returns the catalog's refusals to drop those, which do no harm.
func (c *Catalog) RemoveRemains(ctx context.Context) (refusals []error, _ error) {
	return c.environment.RemoveRemains(ctx)
}

func ownNames(found []catalog.Name, err error) ([]Name, error) {
	names := make([]Name, len(found))
	for i, name := range found {
		names[i] = Name(name)
	}
	return names, err
}
