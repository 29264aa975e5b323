package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refresher/refresher/cmd/refresher/internal/asof"
	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/source"
	"github.com/refresher/refresher/lake"
)

// TableSnapshot is the snapshot at which a table is to be read.
type TableSnapshot struct {
	Table string `json:"table"`
	// ID is the version of a Delta table. It is nil if the table has no snapshot.
	ID      *int64 `json:"snapshot_id,string"`
	Format  string `json:"format"`
	TableID string `json:"table_id"`
	// Landed is the name under which the catalog has the rows of a landed source.
	Landed string `json:"landed_table,omitempty"`
	// InEnvironment is the name under which the catalog has an environment's own table.
	InEnvironment string `json:"environment_table,omitempty"`
}

// Snapshots returns those that a query of the named tables, sources and views would read. A view stands for the
// tables that it reads. No names means all dynamic tables.
func Snapshots(ctx context.Context, p *project.Project, names []string, options asof.Options) ([]TableSnapshot, error) {
	tables, err := storedTables(ctx, p, names)
	if err != nil {
		return nil, err
	}
	pins := p.NewPins(source.AsLanded)
	defer pins.Close()
	chosen, err := chooseLanded(ctx, p, pins, tables, options)
	if err != nil {
		return nil, err
	}
	var all []TableSnapshot
	for i, snapshot := range chosen {
		v := snapshot.Version()
		s := TableSnapshot{
			Table: p.Definitions.Spelled(tables[i].Name).String(), ID: v.Snapshot, Format: v.Format, TableID: v.Table,
		}
		if outside := p.Definitions.Source(tables[i].Name); outside != nil && outside.IsLanded() {
			s.Landed = outside.Files.LandedTable.String()
		}
		if stored := snapshot.NameInEnvironment(); stored != nil {
			s.InEnvironment = project.ConfigName(*stored).String()
		}
		if !slices.ContainsFunc(all, func(other TableSnapshot) bool { return other.Table == s.Table }) {
			all = append(all, s)
		}
	}
	return all, nil
}

func storedTables(ctx context.Context, p *project.Project, names []string) (tables []asof.Table, _ error) {
	if len(names) == 0 {
		for _, t := range p.Definitions.Tables {
			tables = append(tables, asof.Table{Name: t.Name})
		}
	}
	for _, text := range names {
		name, err := project.ParseName(text)
		if err != nil {
			return nil, err
		}
		read := []asof.Table{{Name: name}}
		if view := p.Definitions.View(name); view != nil {
			if read, err = tablesOf(ctx, p, view); err != nil {
				return nil, err
			}
		}
		tables = append(tables, read...)
	}
	return tables, nil
}

// tablesOf lists the tables and sources that a query reads, directly or through views.
func tablesOf(ctx context.Context, p *project.Project, query *config.Table) (tables []asof.Table, _ error) {
	references, err := p.References(ctx, query)
	for _, reference := range references {
		tables = append(tables, asof.Table{Name: reference.Name, At: query.SQL.At(reference.Offset)})
	}
	return tables, err
}

// chooseLanded is [asof.Choose], and refuses a source that has no snapshots yet.
func chooseLanded(
	ctx context.Context, p *project.Project, pins *project.Pins, tables []asof.Table, options asof.Options,
) ([]*lake.Snapshot, error) {
	for _, t := range tables {
		if err := checkLanded(ctx, p, t.Name); err != nil {
			return nil, err
		}
	}
	return asof.Choose(ctx, p, pins, tables, options)
}

func checkLanded(ctx context.Context, p *project.Project, name []string) error {
	outside := p.Definitions.Source(name)
	if outside == nil || !outside.IsLanded() {
		return nil
	}
	_, err := p.Lake.Catalog.Resolve(ctx, outside.Files.LandedTable)
	if errors.Is(err, lake.ErrNotFound) {
		return fmt.Errorf("source %s has no snapshots yet; refresher run lands it, if a table reads it", outside.Name)
	}
	return err
}

// bindTo binds a query to the snapshots that were chosen for a list of tables, which has all of its own.
func bindTo(
	ctx context.Context, p *project.Project, query *config.Table, tables []asof.Table, chosen []*lake.Snapshot,
) (*project.AdHoc, error) {
	return p.BindQueryTo(ctx, query, func(reference project.Reference) (*lake.Snapshot, error) {
		at := slices.IndexFunc(tables, func(t asof.Table) bool { return slices.Equal(t.Name, reference.Name) })
		return chosen[at], nil
	})
}
