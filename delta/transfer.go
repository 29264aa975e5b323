package delta

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// opener starts a stream of batches. A nil stream is an empty one.
type opener func() (array.RecordReader, error)

// columns names the columns of a stream.
func (w *workspace) columns(cols []ir.ID) (columns []kernel.Column) {
	for _, id := range cols {
		columns = append(columns, kernel.Column{Name: id.SQL(), Type: w.plan.Type(id)})
	}
	return columns
}

func (w *workspace) weighted(cols []ir.ID) []kernel.Column {
	return append(w.columns(cols), kernel.Column{Name: "w", Type: sq.BigInt})
}

// load reads a stream into a table. See kernel.Load for shape.
func (w *workspace) load(open opener, columns []kernel.Column, shape func(stream sq.SQL) sq.SQL) (table sq.SQL, size int64) {
	if table = w.newTable(); w.err != nil {
		return table, 0
	}
	rows, err := open()
	if !w.check(err) || rows == nil {
		return table, 0
	}
	defer rows.Release()
	if size, err = w.kernel.Load(w.ctx, table, columns, rows, shape); !w.check(err) {
		return table, 0
	}
	if len(columns) == 0 {
		table = sq.F("range(%s)", sq.Int(size))
	}
	return table, size
}

// rowsOf gives each row of a table the weight 1, without storing that.
func (w *workspace) rowsOf(table sq.SQL, cols []ir.ID, size int64) rel {
	if size == 0 {
		return w.empty(cols)
	}
	z := selectRel(sq.Select{From: table}, cols, weightOne)
	z.size = size
	return z
}

func (w *workspace) loadRows(open opener, cols []ir.ID) rel {
	table, size := w.load(open, w.columns(cols), nil)
	return w.rowsOf(table, cols, size)
}

// loadWeighted reads a stream with weights, as it is.
func (w *workspace) loadWeighted(open opener, cols []ir.ID) rel {
	table, size := w.load(open, w.weighted(cols), nil)
	if size == 0 {
		return w.empty(cols)
	}
	return rel{query: table, cols: cols, size: size}
}

// loadZSet reads a stream with weights, and consolidates it on the way.
func (w *workspace) loadZSet(open opener, cols []ir.ID) rel {
	table, size := w.load(open, w.weighted(cols), func(stream sq.SQL) sq.SQL {
		return w.sumWeights(rel{query: stream, cols: cols, size: unknown}).query
	})
	if size == 0 {
		return w.empty(cols)
	}
	return rel{query: table, cols: cols, size: size, distinct: true}
}

// encoding says in what type a place stores the values of a column.
type encoding func(sq.Type) sq.Type

// inTable is for sources and targets, whose types all have an Arrow type.
func inTable(t sq.Type) sq.Type {
	return t.Map(func(t sq.Type) sq.Type {
		if t == sq.UUID {
			return sq.Blob
		}
		return t
	})
}

// inState is for arrangements. What Parquet could not give back exactly, such as
// a 128-bit integer or an interval, is kept as text.
func inState(t sq.Type) sq.Type {
	return t.Map(func(t sq.Type) sq.Type {
		if t.IsInteger() && t != sq.HugeInt && t != "UHUGEINT" || !ir.Lacking(t) && t != sq.UUID {
			return t
		}
		return sq.Varchar
	})
}

// filter turns the terms of p that statistics can serve into a storage filter.
// names has the storage's name for each of cols.
func (w *workspace) filter(p probe, cols []ir.ID, names []string, encode encoding) (where zset.Filter) {
	var keys []sq.SQL
	var keyed []ir.ID
	for _, t := range p.terms {
		own, name := w.plan.Type(t.col), names[slices.Index(cols, t.col)]
		stored := encode(own)
		// Equal 128-bit integers have equal text, but equal intervals need not.
		if !ir.Prunable(stored) && !stored.IsInteger() || own != stored && own != sq.UUID && !own.IsInteger() {
			continue
		}
		if t.op == ir.Same && !slices.Contains(keyed, t.col) {
			keys, keyed = append(keys, sq.As(sq.Cast(sq.Cast(t.key, own), stored), sq.Ident(name))), append(keyed, t.col)
		} else if t.op != ir.Same && own == stored {
			where.Ranges = append(where.Ranges, zset.Range{Column: name, Bounds: w.bounds(p, t)})
		}
	}
	if len(keys) > 0 {
		where.Keys = w.batch(sq.Select{List: keys, From: p.keys}.SQL())
	}
	return where
}

// bounds is the range that holds a term's rows for all of p's keys.
func (w *workspace) bounds(p probe, t term) arrow.Array {
	ends := []sq.SQL{sq.F("CASE WHEN count(%s) = count(*) THEN %s(%s) END", t.key, loosest(t.op), t.key), "NULL"}
	if t.op == ir.LessEqual {
		slices.Reverse(ends)
	}
	pair := sq.Cast("["+sq.List(ends...)+"]", sq.Nest(sq.ListOf, sq.Member{Type: w.plan.Type(t.col)}))
	if batch := w.batch(sq.Select{List: []sq.SQL{"unnest(" + pair + ")"}, From: p.keys}.SQL()); batch != nil {
		return batch.Column(0)
	}
	return nil
}

// batch reads a query's rows, of which there is at least one, into Go's memory.
func (w *workspace) batch(query sq.SQL) (batch arrow.RecordBatch) {
	w.stream(query, func(rows array.RecordReader) (err error) {
		parts := make([][]arrow.Array, rows.Schema().NumFields())
		for rows.Next() {
			for i, column := range rows.RecordBatch().Columns() {
				column.Retain()
				defer column.Release()
				parts[i] = append(parts[i], column)
			}
		}
		columns := make([]arrow.Array, len(parts))
		for i := range parts {
			if columns[i], err = array.Concatenate(parts[i], memory.DefaultAllocator); err != nil {
				return err
			}
		}
		batch = array.NewRecordBatch(rows.Schema(), columns, int64(columns[0].Len()))
		return nil
	})
	return batch
}

// stream hands the rows of a query to read.
func (w *workspace) stream(query sq.SQL, read func(array.RecordReader) error) {
	if w.err != nil {
		return
	}
	rows, err := w.kernel.Stream(w.ctx, query)
	if w.check(err) {
		defer rows.Release()
		err = read(rows)
		w.check(errors.Join(rows.Err(), err))
	}
}
