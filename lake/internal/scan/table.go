package scan

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/parquetio"
)

// unknownSize stands in for the row count of a snapshot that records none.
const unknownSize = 1 << 20

// Table is one snapshot of a table, read under one schema. It implements
// [zset.Table], with the columns [zset.File] and [zset.Position].
type Table struct {
	// MetadataLocation, if set before reading, lets defaults beyond 2^53 be read.
	MetadataLocation string

	files    *Files
	fields   []iceberg.NestedField
	format   format
	examined atomic.Int64

	// The rest is set for Iceberg tables only.
	metadata table.Metadata
	snapshot *table.Snapshot
	specs    func() map[int32]spec
	mapping  func() iceberg.NameMapping
	keys     cache[*equalityKey]
}

// format is what differs between Iceberg and Delta tables.
type format interface {
	size() int64
	// label says how a field is told from others of the same name.
	label(field iceberg.NestedField) string
	// plan returns the data files that may hold wanted rows.
	plan(ctx context.Context, wanted condition) ([]Task, error)
	// bind says where each column is in a file.
	bind(ctx context.Context, file *File, opened *parquetio.File, columns []column) ([]parquetio.Column, error)
}

// icebergFormat finds a table's files in its manifests.
type icebergFormat struct{ *Table }

func (icebergFormat) label(field iceberg.NestedField) string { return strconv.Itoa(field.ID) }

// NewTable returns a snapshot's rows; a nil snapshot has none. The schema need
// not be one of the table's: its fields are matched by id, so those with new ids
// read as their default or as NULL.
func NewTable(files *Files, metadata table.Metadata, snapshot *table.Snapshot, schema *iceberg.Schema) *Table {
	t := &Table{files: files, metadata: metadata, snapshot: snapshot, fields: schema.Fields()}
	t.format = icebergFormat{t}
	t.specs, t.mapping = sync.OnceValue(t.resolveSpecs), sync.OnceValue(t.nameMapping)
	return t
}

// Size estimates the number of rows from metadata.
func (t *Table) Size() int64 { return t.format.size() }

func (t icebergFormat) size() int64 {
	if t.snapshot == nil {
		return 0
	}
	if t.snapshot.Summary == nil {
		return unknownSize
	}
	totals := t.snapshot.Summary.Properties
	rows, err := strconv.ParseInt(totals["total-records"], 10, 64)
	if err != nil {
		return unknownSize
	}
	// Deletes can outlive their rows, so they are never taken to leave none.
	deleted, _ := strconv.ParseInt(totals["total-position-deletes"], 10, 64)
	return max(rows-deleted, min(rows, 1))
}

// RowsRead counts the rows of data files that were decoded so far.
func (t *Table) RowsRead() int64 { return t.examined.Load() }

// Rows streams the named columns of the rows that may pass where, in no order.
func (t *Table) Rows(ctx context.Context, columns []string, where zset.Filter) (array.RecordReader, error) {
	return t.rowsIn(ctx, columns, where, nil)
}

// rowsIn is Rows within some stripes, or without any in the whole table.
func (t *Table) rowsIn(ctx context.Context, columns []string, where zset.Filter, s *stripes) (array.RecordReader, error) {
	out, err := t.output(columns, false)
	if err != nil {
		return nil, err
	}
	wanted := newCondition(where, t.columnsIn(where))
	tasks, err := t.format.plan(ctx, wanted)
	if err != nil {
		return nil, err
	}
	if wanted.stripes = s; s != nil {
		tasks = only(tasks, func(task Task) bool { return s.reach(task.Data) })
	}
	return t.stream(ctx, out, tasks, wanted, false), nil
}

// columnsIn returns the readable columns that where names. The bounds of a variant are not those of its text.
func (t *Table) columnsIn(where zset.Filter) []column {
	var names []string
	for _, field := range where.KeyFields() {
		names = append(names, field.Name)
	}
	for _, r := range where.Ranges {
		names = append(names, r.Column)
	}
	slices.Sort(names)
	var columns []column
	for _, name := range slices.Compact(names) {
		if c, err := t.column(name); err == nil && !isVariant(c.Type) {
			columns = append(columns, c)
		}
	}
	return columns
}

// Live returns every data file of the snapshot.
func (t *Table) Live(ctx context.Context) ([]Task, error) {
	return t.format.plan(ctx, condition{})
}

// Read streams the live rows of some data files, in the order of tasks and rows.
func (t *Table) Read(ctx context.Context, tasks []Task, columns []string) (array.RecordReader, error) {
	out, err := t.output(columns, false)
	if err != nil {
		return nil, err
	}
	return t.stream(ctx, out, tasks, condition{}, true), nil
}

func (t icebergFormat) plan(ctx context.Context, wanted condition) ([]Task, error) {
	manifests, err := t.files.Manifests(ctx, t.metadata, t.snapshot)
	if err != nil {
		return nil, err
	}
	data, err := t.dataFiles(ctx, manifests, wanted)
	if err != nil {
		return nil, err
	}
	return t.withDeletes(ctx, manifests, data)
}

func (t *Table) stream(
	ctx context.Context, out *output, tasks []Task, wanted condition, ordered bool,
) array.RecordReader {
	return parquetio.Stream(ctx, out.schema, ordered, func(ctx context.Context, sink *parquetio.Sink) error {
		var positions budget.Account
		return sink.Each(ctx, len(tasks), func(ctx context.Context, i int) error {
			return withRoomForPositions(ctx, &positions, tasks[i].Data, tasks[i].Deletes,
				func() error { return t.readLive(ctx, sink, out, tasks[i], wanted, after) })
		})
	})
}

// readLive emits the live rows of a file that is on one side only.
func (t *Table) readLive(
	ctx context.Context, sink *parquetio.Sink, out *output, task Task, wanted condition, side sides,
) error {
	deleted, err := t.Deleted(ctx, task)
	if err != nil {
		return err
	}
	p := pass{data: task.Data, wanted: wanted, skip: deleted, absent: func(int64) sides { return both &^ side }}
	for _, d := range only(task.Deletes, (*File).isEquality) {
		p.equalities = append(p.equalities, sidedFile{d, side})
	}
	return t.read(ctx, sink, out, p)
}
