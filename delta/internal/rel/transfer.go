package rel

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/sq"
)

// opener starts a stream of batches. A nil stream is an empty one.
type opener func() (array.RecordReader, error)

// Columns names the columns of a stream.
func (w *Workspace) Columns(cols []ir.ID) (columns []kernel.Column) {
	for _, id := range cols {
		columns = append(columns, kernel.Column{Name: id.SQL(), Type: w.Plan.Type(id)})
	}
	return columns
}

func (w *Workspace) weighted(cols []ir.ID) []kernel.Column {
	return append(w.Columns(cols), kernel.Column{Name: "w", Type: sq.BigInt})
}

// Load reads a stream into a table. See kernel.Load for shape.
func (w *Workspace) Load(
	open opener,
	columns []kernel.Column,
	shape func(stream sq.SQL) sq.SQL,
) (table sq.SQL, size int64) {
	if table = w.newTable(); w.Err != nil {
		return table, 0
	}
	rows, err := open()
	if !w.Check(err) || rows == nil {
		return table, 0
	}
	defer rows.Release()
	rows = &weighed{RecordReader: rows, into: w.session}
	if size, err = w.kernel.Load(w.Ctx, table, columns, rows, shape); !w.Check(err) {
		return table, 0
	}
	if len(columns) == 0 {
		table = sq.F("range(%s)", sq.Int(size))
	}
	return table, size
}

// RowsOf gives each row of a table the weight 1, without storing that.
func (w *Workspace) RowsOf(table sq.SQL, cols []ir.ID, size int64) Set {
	if size == 0 {
		return w.Empty(cols)
	}
	z := Select(sq.Select{From: table}, cols, WeightOne)
	z.Size = size
	return z
}

// LoadRows reads a stream without weights.
func (w *Workspace) LoadRows(open opener, cols []ir.ID) Set {
	table, size := w.Load(open, w.Columns(cols), nil)
	return w.RowsOf(table, cols, size)
}

// LoadWeighted reads a stream with weights, as it is.
func (w *Workspace) LoadWeighted(open opener, cols []ir.ID) Set {
	table, size := w.Load(open, w.weighted(cols), nil)
	if size == 0 {
		return w.Empty(cols)
	}
	return Set{Query: table, isTable: true, Cols: cols, Size: size}
}

// LoadZSet reads a stream with weights, and consolidates it on the way.
func (w *Workspace) LoadZSet(open opener, cols []ir.ID) Set {
	if w.frugal {
		return w.Consolidate(w.LoadWeighted(open, cols))
	}
	table, size := w.Load(open, w.weighted(cols), func(stream sq.SQL) sq.SQL {
		return w.sumByValue(Set{Query: stream, Cols: cols, Size: UnknownSize}).Query
	})
	if size == 0 {
		return w.Empty(cols)
	}
	return Set{Query: table, isTable: true, Cols: cols, Size: size, Distinct: true}
}

// encoding says in what type a place stores the values of a column.
type encoding func(sq.Type) sq.Type

// InTable is for sources and targets, whose types all have an Arrow type.
func InTable(t sq.Type) sq.Type {
	return t.Map(func(t sq.Type) sq.Type {
		if t == sq.UUID {
			return sq.Blob
		}
		return t
	})
}

// InState is for arrangements. What Parquet could not give back exactly, such as
// a 128-bit integer or an interval, is kept as text.
func InState(t sq.Type) sq.Type {
	return t.Map(func(t sq.Type) sq.Type {
		if t.IsInteger() && t != sq.HugeInt && t != "UHUGEINT" || !ir.Lacking(t) && t != sq.UUID {
			return t
		}
		return sq.Varchar
	})
}

// Filter turns the terms of p that statistics can serve into a storage filter.
// names has the storage's name for each of cols.
func (w *Workspace) Filter(p Probe, cols []ir.ID, names []string, encode encoding) (where zset.Filter) {
	var keys []sq.SQL
	var keyed []ir.ID
	for _, t := range p.Terms {
		own, name := w.Plan.Type(t.Col), names[slices.Index(cols, t.Col)]
		stored := encode(own)
		// Equal 128-bit integers have equal text, but equal intervals need not.
		if !ir.Prunable(stored) && !stored.IsInteger() || own != stored && own != sq.UUID && !own.IsInteger() {
			continue
		}
		if t.Op == ir.Same && !slices.Contains(keyed, t.Col) {
			key := sq.Cast(t.Key, own)
			if stored != own {
				key = sq.Cast(key, stored)
			}
			keys, keyed = append(keys, sq.As(key, sq.Ident(name))), append(keyed, t.Col)
		} else if t.Op != ir.Same && own == stored {
			where.Ranges = append(where.Ranges, zset.Range{Column: name, Bounds: w.bounds(p, t)})
		}
	}
	if len(keys) > 0 && w.Err == nil {
		query := sq.Select{List: keys, From: p.Keys}.SQL()
		byKeys, err := parquetio.ByKeys(func() (array.RecordReader, error) { return w.Open(w.Ctx, query) })
		w.Check(err)
		where.Keys, where.ManyKeys = byKeys.Keys, byKeys.ManyKeys
	}
	return where
}

// bounds is the range that holds a term's rows for all of p's keys.
func (w *Workspace) bounds(p Probe, t Term) (bounds arrow.Array) {
	ends := []sq.SQL{sq.F("CASE WHEN count(%s) = count(*) THEN %s(%s) END", t.Key, Loosest(t.Op), t.Key), "NULL"}
	if t.Op == ir.LessEqual {
		slices.Reverse(ends)
	}
	pair := sq.Cast("["+sq.List(ends...)+"]", sq.Nest(sq.ListOf, sq.Member{Type: w.Plan.Type(t.Col)}))
	query := sq.Select{List: []sq.SQL{"unnest(" + pair + ")"}, From: p.Keys}
	w.Stream(query.SQL(), func(rows array.RecordReader) error {
		batch, err := parquetio.Collect(rows)
		if err == nil {
			bounds = batch.Column(0)
		}
		return err
	})
	return bounds
}

// Stream hands the rows of a query to read.
func (w *Workspace) Stream(query sq.SQL, read func(array.RecordReader) error) {
	w.read(func() (array.RecordReader, error) { return w.kernel.Stream(w.Ctx, query) }, read)
}

// StreamSorted is Stream for a query that suits OpenSorted.
func (w *Workspace) StreamSorted(query sq.Select, read func(array.RecordReader) error) {
	w.read(func() (array.RecordReader, error) { return w.OpenSorted(w.Ctx, query) }, read)
}

func (w *Workspace) read(open opener, read func(array.RecordReader) error) {
	if w.Err != nil {
		return
	}
	rows, err := open()
	if w.Check(err) {
		defer rows.Release()
		err = read(rows)
		w.Check(errors.Join(rows.Err(), err))
	}
}

// EachRow calls visit for each row of a query whose columns are all text.
func (w *Workspace) EachRow(query sq.SQL, visit func(values []*string) error) {
	w.Stream(query, eachRow(visit))
}

func eachRow(visit func(values []*string) error) func(array.RecordReader) error {
	return func(rows array.RecordReader) error {
		for rows.Next() {
			batch := rows.RecordBatch()
			for i := range int(batch.NumRows()) {
				values := make([]*string, batch.NumCols())
				for j, column := range batch.Columns() {
					if column.IsValid(i) {
						values[j] = new(strings.Clone(column.ValueStr(i)))
					}
				}
				if err := visit(values); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// Open starts a stream of a query's rows, which the caller must release.
func (w *Workspace) Open(ctx context.Context, query sq.SQL) (array.RecordReader, error) {
	return w.kernel.Stream(ctx, query)
}
