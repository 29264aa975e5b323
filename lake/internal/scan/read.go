package scan

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/lake/internal/damage"
)

// sides is a set of the two snapshots of a change. A plain scan reads rows as
// if they had all been added.
type sides uint8

const (
	before sides = 1 << iota
	after
	both = before | after
)

type sidedFile struct {
	*File
	sides sides
}

// output is the shape of a stream.
type output struct {
	schema  *arrow.Schema
	columns []column // those that come from files
}

func (t *Table) output(names []string, weighted bool) (*output, error) {
	out := &output{}
	var fields []arrow.Field
	for _, name := range names {
		switch name {
		case zset.File:
			fields = append(fields, arrow.Field{Name: name, Type: arrow.BinaryTypes.String})
		case zset.Position:
			fields = append(fields, arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64})
		default:
			c, err := t.column(name)
			if err != nil {
				return nil, err
			}
			fields, out.columns = append(fields, c.field()), including(out.columns, c)
		}
	}
	if weighted {
		fields = append(fields, arrow.Field{Name: zset.Weight, Type: arrow.PrimitiveTypes.Int64})
	}
	out.schema = arrow.NewSchema(fields, nil)
	return out, nil
}

func indexOf(columns []column, name string) int {
	return slices.IndexFunc(columns, func(c column) bool { return c.Name == name })
}

// including returns columns with those of more that it lacks.
func including(columns []column, more ...column) []column {
	for _, c := range more {
		if indexOf(columns, c.Name) < 0 {
			columns = append(slices.Clip(columns), c)
		}
	}
	return columns
}

// pass is one reading of a data file. It emits the rows that are live on exactly
// one side.
type pass struct {
	data       *File
	wanted     condition
	only, skip []int64
	// absent tells on which sides a position is gone, equality deletes aside.
	absent     func(position int64) sides
	equalities []sidedFile
}

func (t *Table) read(ctx context.Context, sink *parquetio.Sink, out *output, p pass) error {
	p.equalities = only(p.equalities, func(d sidedFile) bool { return p.wanted.mayBeDeletedBy(d.File) })
	columns := including(out.columns, p.wanted.columns...)
	var keys []*equalityKey
	for _, d := range p.equalities {
		key, err := t.equalityKey(d.File)
		if err != nil {
			return err
		}
		if !slices.Contains(keys, key) {
			keys, columns = append(keys, key), including(columns, key.columns...)
		}
	}
	allRows := p.wanted.filter == nil && p.wanted.stripes == nil && p.only == nil
	opened, err := t.files.open(ctx, p.data, allRows && p.data.isMostly(columns))
	if err != nil {
		return err
	}
	bound, err := t.format.bind(ctx, p.data, opened, columns)
	if err != nil {
		return err
	}
	// Most lookups find no row in most files, and then need no equality deletes.
	loaded := sync.OnceValues(func() (loadedDeletes, error) { return t.loadSided(ctx, p.equalities) })
	scan := parquetio.Scan{Columns: bound, Filter: p.wanted.filter, Only: p.only, Skip: p.skip, Examined: &t.examined}
	scan.Groups = p.wanted.stripes.groupsOf(p.data, opened.Metadata().NumRows)
	err = sink.Read(ctx, opened, scan, func(b parquetio.Batch) error {
		files, err := loaded()
		if err != nil {
			return err
		}
		named := func(name string) arrow.Array { return b.Columns[indexOf(columns, name)] }
		gone := make([]sides, b.Rows)
		for row, position := range b.Positions {
			gone[row] = p.absent(position)
		}
		for _, key := range keys {
			values := make([]arrow.Array, len(key.columns))
			for i, c := range key.columns {
				values[i] = named(c.Name)
			}
			if err := t.files.equalities.mark(ctx, gone, values, files[key]); err != nil {
				return err
			}
		}
		return out.emit(ctx, sink, p.data, b.Positions, gone, named)
	})
	return damage.OfParquet(err)
}

// loadedDeletes has the sides on which each equality delete file applies, by the key that it compares.
type loadedDeletes map[*equalityKey]map[equalityFile]sides

func (t *Table) loadSided(ctx context.Context, deletes []sidedFile) (loadedDeletes, error) {
	var mu sync.Mutex
	loaded := loadedDeletes{}
	_, err := inParallel(ctx, deletes, func(ctx context.Context, d sidedFile) (equalityFile, error) {
		key, err := t.equalityKey(d.File)
		if err != nil {
			return 0, err
		}
		file, err := t.loadEquality(ctx, d.File, key)
		mu.Lock()
		defer mu.Unlock()
		if loaded[key] == nil {
			loaded[key] = map[equalityFile]sides{}
		}
		loaded[key][file] |= d.sides
		return file, err
	})
	return loaded, err
}

// isMostly reports whether the columns make up most of the file.
func (f *File) isMostly(columns []column) bool {
	sizes := f.ColumnSizes()
	var wanted, all int64
	for _, size := range sizes {
		all += size
	}
	for _, c := range columns {
		wanted += sizes[c.ID]
	}
	return all > 0 && wanted >= all*3/4
}

// emit sends the rows of a batch that are gone on exactly one side.
func (o *output) emit(
	ctx context.Context,
	sink *parquetio.Sink,
	data *File,
	positions []int64,
	gone []sides,
	named func(string) arrow.Array,
) error {
	rows := make([]int32, 0, len(gone))
	for row, side := range gone {
		if side == before || side == after {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == 0 {
		return nil
	}
	columns := make([]arrow.Array, o.schema.NumFields())
	for i := range columns {
		switch name := o.schema.Field(i).Name; name {
		case zset.File:
			location := array.NewStringBuilder(memory.DefaultAllocator)
			location.Append(data.FilePath())
			columns[i] = parquetio.Repeat(location.NewArray(), len(rows))
		case zset.Position:
			columns[i] = parquetio.Take(parquetio.Int64s(positions), rows)
		case zset.Weight:
			weights := make([]int64, len(rows))
			for k, row := range rows {
				if weights[k] = 1; gone[row] == after {
					weights[k] = -1
				}
			}
			columns[i] = parquetio.Int64s(weights)
		default:
			columns[i] = parquetio.Take(named(name), rows)
		}
	}
	return sink.Emit(ctx, columns, len(rows))
}
