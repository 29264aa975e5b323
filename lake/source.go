package lake

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/store"
	"github.com/refresher/refresher/lake/internal/damage"
	"github.com/refresher/refresher/lake/internal/scan"
)

// ErrDamaged reports that a file of a table cannot be decoded, or fails a length, a count or a checksum that
// its format records. The error names the file and the check. It is never a [*HistoryLostError]: a rebuild
// is no cure, and restoring the file is.
var ErrDamaged = damage.Err

// Snapshot is a table pinned at one moment: later commits do not show in it. It
// implements [zset.Table], and is safe for concurrent use.
type Snapshot struct {
	moment moment
	schema *arrow.Schema
	rows   *scan.Table
	// inEnvironment is nil but for an environment's own table.
	inEnvironment *Name
}

// moment is a snapshot's place in the history of an Iceberg or a Delta table.
type moment interface {
	position() sourcePosition
	unchanged(position []byte) bool
	since(ctx context.Context, position []byte) (*scan.Source, error)
	snapshotAt(position []byte) (*Snapshot, error)
	revisions() []Revision
	idAt(time.Time) (int64, error)
	retention() (keeps time.Duration, setting string, oldest time.Time)
}

func newSnapshot(m moment, rows *scan.Table) (*Snapshot, error) {
	schema, err := rows.Schema()
	if err != nil {
		return nil, err
	}
	return &Snapshot{moment: m, schema: schema, rows: rows}, nil
}

func (c *Catalog) filesIn(s store.Store) *scan.Files {
	fresh := scan.NewFiles(c.recent.Over(s))
	fresh.Bounds = &c.bounds
	files, _ := c.files.LoadOrStore(s, fresh)
	return files.(*scan.Files)
}

// Schema returns the columns. A variant is a string of JSON. A column of a type that cannot be read, such as
// geometry, is listed as binary, and refused by Identity and Rows.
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
// earlier position: nothing but compaction has happened since. Of a Delta table's
// compaction only Since can tell.
func (s *Snapshot) Unchanged(position []byte) bool { return s.moment.unchanged(position) }

// Since returns the snapshot together with its change since a position, both
// under the snapshot's schema. With a nil position the change is empty. The
// error is a [*HistoryLostError] if the table no longer has that position.
// Reading the change gives one too, if expiry or a vacuum has deleted a file.
func (s *Snapshot) Since(ctx context.Context, position []byte) (zset.Source, error) {
	source, err := s.moment.since(ctx, position)
	if err != nil {
		return nil, err
	}
	return source, nil
}

// At returns the table as it was at a position, under the schema of that time.
// The error is a [*HistoryLostError] if the table no longer has that position.
// Of an Iceberg snapshot that has expired, only [Snapshot.CheckKept] can tell.
func (s *Snapshot) At(position []byte) (*Snapshot, error) { return s.moment.snapshotAt(position) }
