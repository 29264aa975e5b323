package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/lake/internal/catalog"
	"github.com/refresher/refresher/lake/internal/write"
)

// ErrOtherBase reports that a table, or its layout, is not what a [Site] was made for.
var ErrOtherBase = errors.New("the table has changed since the work was split")

// Site lets attempts in several processes write the data files of one snapshot. Its JSON is a stored format.
type Site struct {
	// Basis is a digest of the table's head, and of how files are written to it.
	Basis string `json:"basis"`
	// Staged is the metadata of a table that is yet to be created. It has the table's UUID and folder.
	Staged json.RawMessage `json:"staged,omitempty"`
}

// Part is the data files that an attempt has written for another to commit. Its JSON is a stored format.
type Part [][]byte

// NewSite prepares for attempts on current, or on a new table if that is nil. In a REST catalog a new table
// gets a placeholder, since only that gives each process the same folder, and the credentials for it.
func (c *Catalog) NewSite(ctx context.Context, name Name, current *Table, layout Layout) (site Site, err error) {
	a, err := c.beginShared(ctx, name, current, layout, nil)
	if err != nil {
		return site, err
	}
	if a.base.Staged() {
		if site.Staged, err = json.Marshal(a.base.Metadata); err != nil {
			return site, err
		}
	}
	site.Basis, err = a.draft.Basis()
	return site, err
}

// BeginAt is [Catalog.Begin] for one of the attempts of a site. It fails with [ErrOtherBase].
func (c *Catalog) BeginAt(ctx context.Context, site Site, name Name, current *Table, layout Layout) (*Attempt, error) {
	a, err := c.beginShared(ctx, name, current, layout, site.Staged)
	if err != nil {
		return nil, err
	}
	basis, err := a.draft.Basis()
	if err == nil && basis != site.Basis {
		err = ErrOtherBase
	}
	return a, err
}

func (c *Catalog) beginShared(
	ctx context.Context, name Name, current *Table, layout Layout, staged []byte,
) (*Attempt, error) {
	if current != nil {
		return c.Begin(ctx, name, current, layout)
	}
	definition, err := write.Layout(layout).Definition()
	if err != nil {
		return nil, err
	}
	definition.Shared = true
	base, err := c.tables.Stage(ctx, catalog.Name(name), definition)
	if err != nil {
		return nil, err
	}
	if staged != nil && !base.HasPlaceholder() {
		if base.Metadata, err = table.ParseMetadataBytes(staged); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrOtherBase, err)
		}
	}
	return c.Begin(ctx, name, &Table{catalog: c, entry: base}, layout)
}

// WritePart stores rows, for another attempt of the same site to adopt. This one is never committed.
func (a *Attempt) WritePart(ctx context.Context, inserts array.RecordReader) (Part, error) {
	a.written, a.failure = true, errors.New("the attempt has written a part of another")
	if err := a.draft.Insert(ctx, inserts); err != nil {
		return nil, fmt.Errorf("insert rows: %w", err)
	}
	return a.draft.Part()
}

// Adopt has the commit add the files of a part, which [Attempt.Abort] leaves alone.
func (a *Attempt) Adopt(part Part) error { return a.draft.Adopt(part) }

// CheckAdopted fails with [io/fs.ErrNotExist] if an adopted file is gone.
func (a *Attempt) CheckAdopted(ctx context.Context) error { return a.draft.CheckAdopted(ctx) }

// Adopted streams some columns of the rows in the adopted files.
func (a *Attempt) Adopted(ctx context.Context, columns []string) (array.RecordReader, error) {
	return a.draft.Adopted(ctx, columns)
}

// DeletePart removes the files of a part that is certain never to be committed.
func (a *Attempt) DeletePart(ctx context.Context, part Part) error {
	return a.draft.DeletePart(ctx, part)
}

// StoredAt streams some columns of the stored rows at the positions that [Attempt.Write] would delete.
func (a *Attempt) StoredAt(
	ctx context.Context, columns []string, positions array.RecordReader,
) (array.RecordReader, error) {
	return a.draft.StoredAt(ctx, columns, positions)
}

// Sample streams some columns of a few thousand rows from all over the snapshot. Deleted rows may be among them.
func (s *Snapshot) Sample(ctx context.Context, columns []string) (array.RecordReader, error) {
	return s.rows.Sample(ctx, columns)
}

// RowsInFiles counts the rows of the files that may have some which pass a filter, from metadata.
func (s *Snapshot) RowsInFiles(ctx context.Context, where zset.Filter) (int64, error) {
	return s.rows.RowsInFiles(ctx, where)
}

// Piece returns one of count pieces of the rows, numbered from 0. Together they have each row once.
func (s *Snapshot) Piece(number, count int) zset.Table { return s.rows.Piece(number, count) }

// PositionPrecedes reports whether one position is sure to be no later than another of the same table.
func PositionPrecedes(earlier, later []byte) bool {
	a, errA := parsePosition(earlier)
	b, errB := parsePosition(later)
	switch {
	case errA != nil || errB != nil || a.Table != b.Table:
		return false
	case a.Snapshot == nil || b.Snapshot == nil:
		return a.Snapshot == nil
	case a.Type == deltaPosition:
		return *a.Snapshot <= *b.Snapshot
	}
	return *a.Snapshot == *b.Snapshot || a.TimestampMs < b.TimestampMs
}
