package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake/internal/scan"
	"github.com/refresher/refresher/lake/internal/write"
)

// ErrNoBranch reports that a table lacks the branch or tag that is to be read.
var ErrNoBranch = errors.New("the table has no branch or tag")

// origin is one version of a table's metadata, and the way to its files.
type origin struct {
	files    *scan.Files
	metadata table.Metadata
	location string
	// ref is the branch or tag that is read.
	ref string
	// inEnvironment is that of each [Snapshot].
	inEnvironment *Name
}

// Pin returns the table as it was loaded, under its current schema. It makes no
// request.
func (t *Table) Pin() (*Snapshot, error) {
	s, err := t.PinBranch(table.MainBranch)
	if move, copied := t.copiedFrom(); copied && err == nil {
		s.moment = movedMoment{s.moment, move, t.positionOf(move.First)}
	}
	return s, err
}

// PinBranch is [Table.Pin] for a branch, or for a tag, which is read under the schema of its snapshot. The error
// is ErrNoBranch if the table has neither by that name.
func (t *Table) PinBranch(branch string) (*Snapshot, error) {
	inEnvironment := (*Name)(t.entry.StoredAs())
	return origin{t.scanFiles(), t.entry.Metadata, t.entry.MetadataLocation, branch, inEnvironment}.pin()
}

// PinIceberg returns an Iceberg table that is in no catalog. The location is a
// metadata file, or a table's folder, in which case the metadata file with the
// highest version is taken. The folder may be a copy: files recorded under the
// table's old location are then read from it.
func (c *Catalog) PinIceberg(ctx context.Context, location string) (*Snapshot, error) {
	return c.PinIcebergBranch(ctx, location, table.MainBranch)
}

// PinIcebergBranch is [Catalog.PinIceberg] for a branch or a tag: see [Table.PinBranch].
func (c *Catalog) PinIcebergBranch(ctx context.Context, location, branch string) (*Snapshot, error) {
	external, err := c.filesIn(c.store).OpenExternal(ctx, location)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	if err != nil {
		return nil, err
	}
	return origin{external.Files, external.Metadata, external.Location, branch, nil}.pin()
}

// scanFiles returns the cache of manifests and footers that the table shares
// with every other table of the catalog in the same store.
func (t *Table) scanFiles() *scan.Files { return t.catalog.filesIn(t.entry.Store) }

func (o origin) pin() (*Snapshot, error) {
	encrypted := o.metadata.Properties()["encryption.key-id"] != ""
	for range o.metadata.EncryptionKeys() {
		encrypted = true
	}
	if encrypted {
		return nil, fmt.Errorf("table %s: %w", o.metadata.Location(), scan.ErrEncrypted)
	}
	if o.ref == table.MainBranch {
		return o.at(o.metadata.CurrentSnapshot(), o.metadata.CurrentSchema())
	}
	return o.atRef()
}

func (o origin) atRef() (*Snapshot, error) {
	refs := maps.Collect(o.metadata.Refs())
	ref, found := refs[o.ref]
	head, fields := o.metadata.SnapshotByID(ref.SnapshotID), o.metadata.CurrentSchema()
	if !found || head == nil {
		refs[table.MainBranch] = ref // An empty table has it too.
		return nil, fmt.Errorf("%w %q, only %s", ErrNoBranch, o.ref, strings.Join(slices.Sorted(maps.Keys(refs)), ", "))
	}
	for _, schema := range o.metadata.Schemas() {
		if ref.SnapshotRefType == table.TagRef && head.SchemaID != nil && schema.ID == *head.SchemaID {
			fields = schema
		}
	}
	return o.at(head, fields)
}

func (o origin) at(head *table.Snapshot, fields *iceberg.Schema) (*Snapshot, error) {
	m := icebergMoment{o, head, fields}
	s, err := newSnapshot(m, m.newScan())
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", o.metadata.Location(), err)
	}
	s.inEnvironment = o.inEnvironment
	return s, nil
}

// icebergMoment is a snapshot of an Iceberg table, under one schema.
type icebergMoment struct {
	origin
	head   *table.Snapshot // nil if the table has none
	fields *iceberg.Schema
}

func (s icebergMoment) newScan() *scan.Table {
	rows := scan.NewTable(s.files, s.metadata, s.head, s.fields)
	rows.MetadataLocation = s.location
	return rows
}

func (s icebergMoment) position() sourcePosition {
	p := sourcePosition{Type: icebergPosition, Table: s.metadata.TableUUID().String(), Schema: s.fields.ID}
	if s.head != nil {
		p.Snapshot, p.trail = &s.head.SnapshotID, trailOf(s.head)
	}
	return p
}

func (s icebergMoment) unchanged(position []byte) bool {
	from, _, err := s.locate(position)
	return err == nil && scan.Unchanged(s.metadata, from, s.head)
}

func (s icebergMoment) since(ctx context.Context, position []byte) (*scan.Source, error) {
	from := s.head
	if position != nil {
		var err error
		if from, _, err = s.locate(position); err != nil {
			return nil, err
		}
	}
	source, err := s.newScan().Since(ctx, from)
	if !s.unlisted(from) {
		return source, err
	} else if err != nil {
		return nil, lostIfGone(from, err)
	}
	source.Explain(func(err error) error { return lostIfGone(from, err) })
	return source, nil
}

func (s icebergMoment) snapshotAt(position []byte) (*Snapshot, error) {
	head, fields, err := s.locate(position)
	if err != nil {
		return nil, err
	}
	return s.at(head, fields)
}

// locate returns a snapshot with the rows of a position, and its schema.
func (s icebergMoment) locate(position []byte) (*table.Snapshot, *iceberg.Schema, error) {
	p, err := parseOwnPosition(position, icebergPosition, s.metadata.TableUUID().String())
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := s.find(p)
	if p.Schema == ownSchema && snapshot != nil && snapshot.SchemaID != nil {
		p.Schema = *snapshot.SchemaID
	}
	fields := s.fields
	for _, schema := range s.metadata.Schemas() {
		if schema.ID == p.Schema {
			fields = schema
		}
	}
	return snapshot, fields, err
}

// find returns a snapshot with the rows of a position, or nil if that is of a table without any.
func (s icebergMoment) find(p sourcePosition) (*table.Snapshot, error) {
	if p.Snapshot == nil {
		return nil, nil
	}
	metadata := s.metadata
	if snapshot := metadata.SnapshotByID(*p.Snapshot); snapshot != nil {
		return snapshot, nil
	}
	for _, child := range metadata.Snapshots() {
		if child.ParentSnapshotID != nil && *child.ParentSnapshotID == *p.Snapshot && scan.IsCompaction(&child) {
			return &child, nil
		}
	}
	// Nessie names no parents, but our own compactions say what they follow.
	if last, known := write.LastChange(metadata); known && last == *p.Snapshot {
		return metadata.CurrentSnapshot(), nil
	}
	if p.ManifestList == "" {
		return nil, expired(*p.Snapshot)
	}
	return p.snapshot(*p.Snapshot), nil
}
