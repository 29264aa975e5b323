package lake

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake/internal/scan"
)

// Snapshot is a table pinned at one moment: later commits do not show in it. It
// implements [zset.Table], and is safe for concurrent use.
type Snapshot struct {
	origin origin
	head   *table.Snapshot // nil if the table has none
	fields *iceberg.Schema
	schema *arrow.Schema
	rows   *scan.Table
}

// origin is one version of a table's metadata, and the way to its files.
type origin struct {
	files    *scan.Files
	metadata table.Metadata
	location string
}

// Pin returns the table as it was loaded, under its current schema. It makes no
// request.
func (t *Table) Pin() (*Snapshot, error) {
	return origin{t.scanFiles(), t.entry.Metadata, t.entry.MetadataLocation}.pin()
}

// PinIceberg returns an Iceberg table that is in no catalog. The location is a
// metadata file, or a table's folder, in which case the metadata file with the
// highest version is taken. The folder may be a copy: files recorded under the
// table's old location are then read from it.
func (c *Catalog) PinIceberg(ctx context.Context, location string) (*Snapshot, error) {
	external, err := c.filesIn(c.store).OpenExternal(ctx, location)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	if err != nil {
		return nil, err
	}
	return origin{external.Files, external.Metadata, external.Location}.pin()
}

// scanFiles returns the cache of manifests and footers that the table shares
// with every other table of the catalog in the same store.
func (t *Table) scanFiles() *scan.Files { return t.catalog.filesIn(t.entry.Store) }

func (c *Catalog) filesIn(s store.Store) *scan.Files {
	files, _ := c.files.LoadOrStore(s, scan.NewFiles(s))
	return files.(*scan.Files)
}

func (o origin) pin() (*Snapshot, error) {
	encrypted := o.metadata.Properties()["encryption.key-id"] != ""
	for range o.metadata.EncryptionKeys() {
		encrypted = true
	}
	if encrypted {
		return nil, fmt.Errorf("table %s: %w", o.metadata.Location(), scan.ErrEncrypted)
	}
	return o.at(o.metadata.CurrentSnapshot(), o.metadata.CurrentSchema())
}

func (o origin) at(head *table.Snapshot, fields *iceberg.Schema) (*Snapshot, error) {
	schema, err := scan.ArrowSchema(fields)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", o.metadata.Location(), err)
	}
	s := &Snapshot{origin: o, head: head, fields: fields, schema: schema}
	s.rows = s.newScan()
	return s, nil
}

func (s *Snapshot) newScan() *scan.Table {
	rows := scan.NewTable(s.origin.files, s.origin.metadata, s.head, s.fields)
	rows.MetadataLocation = s.origin.location
	return rows
}

// Schema returns the columns. One of a type that cannot be read, such as variant
// or geometry, is listed as binary, and refused by Identity and Rows.
func (s *Snapshot) Schema() *arrow.Schema { return s.schema }

// Identity describes columns by their field ids, types and defaults, nested
// fields included. While it stays the same, a schema change has not altered
// their values. The error names a column that is missing or cannot be read.
func (s *Snapshot) Identity(columns []string) (string, error) { return s.rows.Identity(columns) }

// Rows implements [zset.Table].
func (s *Snapshot) Rows(ctx context.Context, columns []string, where zset.Filter) (array.RecordReader, error) {
	return s.rows.Rows(ctx, columns, where)
}

// Size implements [zset.Table].
func (s *Snapshot) Size() int64 { return s.rows.Size() }

// RowsRead implements [zset.Table]. What is read through Since is not included.
func (s *Snapshot) RowsRead() int64 { return s.rows.RowsRead() }

// Unchanged reports, with no request, whether the rows are certainly those at an
// earlier position: nothing but compaction has happened since.
func (s *Snapshot) Unchanged(position []byte) bool {
	from, _, err := s.locate(position)
	return err == nil && scan.Unchanged(s.origin.metadata, from, s.head)
}

// Since returns the snapshot together with its change since a position, both
// under the snapshot's schema. With a nil position the change is empty. The
// error is a [*HistoryLostError] if the table no longer has that position.
func (s *Snapshot) Since(ctx context.Context, position []byte) (zset.Source, error) {
	from := s.head
	if position != nil {
		var err error
		if from, _, err = s.locate(position); err != nil {
			return nil, err
		}
	}
	source, err := s.newScan().Since(ctx, from)
	if err != nil {
		return nil, err
	}
	return source, nil
}

// At returns the table as it was at a position, under the schema of that time.
// The error is a [*HistoryLostError] if the table no longer has that position.
func (s *Snapshot) At(position []byte) (*Snapshot, error) {
	head, fields, err := s.locate(position)
	if err != nil {
		return nil, err
	}
	return s.origin.at(head, fields)
}
