package postgres

import (
	"context"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/sq"
)

// workspace is a kernel that starts when the first rows are loaded.
type workspace struct {
	*kernel.Kernel
	options kernel.Options
	names   int
	// made lists the tables that clear drops.
	made []sq.SQL
	// files has the locations of data files. Rows carry a place in it, since a location is longer than most rows.
	files []string
}

func (w *workspace) newName() sq.SQL {
	w.names++
	return "t" + sq.Int(w.names)
}

func (w *workspace) close() {
	if w.Kernel != nil {
		w.Close()
	}
}

// load makes a table of a stream, even of one that is empty.
func (w *workspace) load(
	ctx context.Context, table sq.SQL, columns []kernel.Column, rows array.RecordReader,
) (err error) {
	if w.Kernel == nil {
		if w.Kernel, err = kernel.Open(w.options); err != nil {
			return err
		}
	}
	if count, err := w.Load(ctx, table, columns, rows, nil); err != nil || count > 0 {
		return err
	}
	return w.CreateEmpty(ctx, table, columns)
}

// temporary returns the name for a table that lasts until clear.
func (w *workspace) temporary() sq.SQL {
	w.made = append(w.made, w.newName())
	return w.made[len(w.made)-1]
}

// keep stores the rows of a query until clear, and counts them.
func (w *workspace) keep(ctx context.Context, query sq.SQL) (table sq.SQL, count int64, err error) {
	table = w.temporary()
	count, err = w.Create(ctx, table, query)
	return table, count, err
}

func (w *workspace) clear(ctx context.Context) error {
	made := w.made
	if w.made, w.files = nil, nil; w.Kernel == nil {
		return nil
	}
	return w.Run(ctx, sq.Each(made, func(table sq.SQL) sq.SQL { return "DROP TABLE IF EXISTS " + table })...)
}

// loadStored keeps some columns of the landed rows that may pass a filter, with their file and position.
func (w *workspace) loadStored(
	ctx context.Context, stored zset.Table, table *relation, places []int, where zset.Filter,
) (sq.SQL, error) {
	var names []string
	for _, i := range places {
		names = append(names, table.columns[i].Name)
	}
	rows, err := stored.Rows(ctx, append(names, zset.File, zset.Position), where)
	if err != nil {
		return "", err
	}
	defer rows.Release()
	columns := append(table.fields(places),
		kernel.Column{Name: "file", Type: sq.Integer}, kernel.Column{Name: "pos", Type: sq.BigInt})
	name := w.temporary()
	return name, w.load(ctx, name, columns, w.numberFiles(rows, len(places)))
}

func (w *workspace) numberFiles(rows array.RecordReader, column int) array.RecordReader {
	fields := rows.Schema().Fields()
	fields[column].Type = arrow.PrimitiveTypes.Int32
	schema, numbers := arrow.NewSchema(fields, nil), map[string]int32{}
	return &pulled{schema: schema, next: func() (arrow.RecordBatch, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		batch, out := rows.RecordBatch(), array.NewInt32Builder(memory.DefaultAllocator)
		locations, last := batch.Column(column).(*array.String), ""
		var number int32
		for i := range locations.Len() {
			if location := locations.Value(i); location != last {
				if last, number = location, numbers[location]; number == 0 {
					w.files = append(w.files, strings.Clone(location))
					number = int32(len(w.files))
					numbers[w.files[number-1]] = number
				}
			}
			out.Append(number)
		}
		columns := append([]arrow.Array{}, batch.Columns()...)
		columns[column] = out.NewArray()
		return array.NewRecordBatch(schema, columns, batch.NumRows()), nil
	}}
}

// positions streams the places of some stored rows, as a table's attempt takes them.
func (w *workspace) positions(ctx context.Context, rows sq.SQL) (array.RecordReader, error) {
	sorted := sq.Select{List: []sq.SQL{"file", "pos"}, From: rows, OrderBy: []sq.SQL{"file", "pos"}}
	return w.Stream(ctx, sq.F("SELECT ([%s])[file], pos FROM %s",
		sq.List(sq.Each(w.files, sq.String)...), sorted.SQL()))
}

// filterBy returns a filter that passes the stored rows that agree with some rows in some columns.
func (w *workspace) filterBy(ctx context.Context, table *relation, places []int, rows sq.SQL) (zset.Filter, error) {
	keys := sq.Select{Distinct: true, From: rows}
	for _, i := range table.prunable(places) {
		c := table.columns[i]
		keys.List = append(keys.List, sq.As(sq.Cast("r."+field(i), replacingUUID(c.stored, sq.Blob)), sq.Ident(c.Name)))
	}
	if keys.From += " AS r"; len(keys.List) == 0 {
		return zset.Filter{}, nil
	}
	return parquetio.ByKeys(func() (array.RecordReader, error) { return w.Stream(ctx, keys.SQL()) })
}

// sample shows a few rows of a table that has the relation's columns.
func (w *workspace) sample(ctx context.Context, rows sq.SQL, table *relation) (string, error) {
	found, err := w.Text(ctx, sq.F("SELECT left(CAST(row(%s) AS VARCHAR), 200) FROM %s LIMIT 3",
		sq.List(sq.Each(table.all(), field)...), rows))
	var texts []string
	for _, row := range found {
		texts = append(texts, row[0])
	}
	return strings.Join(texts, "; "), err
}
