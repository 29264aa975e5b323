package state

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/parquetio/filter"
)

// maxKeyBound keeps long keys out of the manifest, which every refresh reads whole.
const maxKeyBound = 256

// writeRun stores rows as a run, and returns once its files can be read.
func (a *Attempt) writeRun(ctx context.Context, keys int, rows array.RecordReader) (run, error) {
	stored, err := storageSchema(rows.Schema())
	if err != nil {
		return run{}, err
	}
	if keys < 0 || keys >= stored.NumFields() {
		return run{}, fmt.Errorf("%d key columns and a weight do not fit in %d columns", keys, stored.NumFields())
	}
	written := run{Through: a.sequence, Prefix: fmt.Sprintf("%s-%d", a.prefix, a.runs.Add(1))}
	ranges := map[int][]filter.Stats{}
	writer := parquetio.NewWriter(stored, parquetio.WriteOptions{
		Scattered: keys > 0, Scratch: a.scratch,
		Observe: func(file int, group arrow.RecordBatch) {
			ranges[file] = widen(ranges[file], group.Columns()[:keys])
		},
		Done: func(file parquetio.Written) error {
			location := written.location(len(written.Files))
			written.Files = append(written.Files, runFile{
				Rows: file.Metadata.NumRows, Size: int64(len(file.Data)), Seal: file.Seal(),
				Keys: withoutLongBounds(ranges[file.Number]),
			})
			return a.uploads.Put(ctx, location, file.Data)
		},
	})
	err = parquetio.CopyEach(rows, rows.Schema(), func(batch arrow.RecordBatch) error {
		return writer.Write(array.NewRecordBatch(stored, relabelAll(batch.Columns(), stored), batch.NumRows()))
	})
	if err != nil {
		return run{}, err
	}
	if err := writer.Flush(); err != nil {
		return run{}, err
	}
	return written, a.uploads.Wait()
}

func widen(ranges []filter.Stats, columns []arrow.Array) []filter.Stats {
	widened := make([]filter.Stats, len(columns))
	for i, column := range columns {
		widened[i] = filter.Measure(column)
		if ranges != nil {
			widened[i] = widened[i].Union(ranges[i])
		}
	}
	return widened
}

func withoutLongBounds(ranges []filter.Stats) []filter.Stats {
	long := func(bound *filter.Value) bool { return bound != nil && len(bound.Bytes) > maxKeyBound }
	for i, stats := range ranges {
		if long(stats.Min) || long(stats.Max) {
			ranges[i].Min, ranges[i].Max = nil, nil
		}
	}
	return ranges
}

type locatedFile struct {
	location string
	runFile
	// schema has the names of the columns in the file.
	schema *arrow.Schema
}

// read streams the rows that may pass where, or returns nil if there are no runs.
func (a *Attempt) read(ctx context.Context, from arrangement, where zset.Filter) (array.RecordReader, error) {
	if len(from.Runs) == 0 {
		return nil, nil
	}
	schema, err := decodeSchema(from.Schema)
	if err != nil {
		return nil, err
	}
	stored, err := storageSchema(schema)
	if err != nil {
		return nil, err
	}
	wanted := compile(where, schema, stored)
	files := from.filesFor(wanted, stored)
	return parquetio.Stream(ctx, schema, false, func(ctx context.Context, sink *parquetio.Sink) error {
		return sink.Each(ctx, len(files), func(ctx context.Context, i int) error {
			return blame(files[i].location,
				a.readFile(ctx, sink, files[i], stored, wanted, func(batch parquetio.Batch) error {
					return sink.Emit(ctx, relabelAll(batch.Columns, schema), batch.Rows)
				}))
		})
	}), nil
}

// filesFor prunes by the key ranges in the manifest.
func (a arrangement) filesFor(wanted *filter.Filter, stored *arrow.Schema) []locatedFile {
	var files []locatedFile
	for _, run := range a.Runs {
		for i, file := range run.Files {
			keyRange := func(column string) filter.Stats {
				if found := stored.FieldIndices(column); len(found) == 1 && found[0] < len(file.Keys) {
					return file.Keys[found[0]]
				}
				return filter.Stats{}
			}
			if wanted.MayMatch(keyRange) {
				files = append(files, locatedFile{run.location(i), file, run.inFiles(stored)})
			}
		}
	}
	return files
}

func (a *Attempt) readFile(ctx context.Context, sink *parquetio.Sink, from locatedFile, stored *arrow.Schema,
	wanted *filter.Filter, use func(parquetio.Batch) error,
) error {
	file, err := a.reader.Open(ctx, parquetio.Object{
		Location: from.location, Size: from.Size, FooterSize: from.FooterSize,
		CheckFooter: from.Check, Whole: wanted == nil,
	})
	if err != nil {
		return err
	}
	scan := parquetio.Scan{Filter: wanted, Examined: &a.rowsRead}
	if scan.Check, err = parquetio.ChunkChecker(file.Metadata()); err != nil {
		return err
	}
	if scan.Columns, err = file.Columns(from.schema); err != nil {
		return err
	}
	for i := range scan.Columns {
		scan.Columns[i].Name = stored.Field(i).Name
	}
	return sink.Read(ctx, file, scan, use)
}

// compile restates a filter in the types of the files.
func compile(where zset.Filter, schema, stored *arrow.Schema) *filter.Filter {
	inFiles := func(name string, t arrow.DataType) arrow.DataType {
		if found := schema.FieldIndices(name); len(found) == 1 && arrow.TypeEqual(t, schema.Field(found[0]).Type) {
			return stored.Field(found[0]).Type
		}
		return t
	}
	var restated zset.Filter
	for _, bound := range where.Ranges {
		bound.Bounds = relabel(bound.Bounds, inFiles(bound.Column, bound.Bounds.DataType()))
		defer bound.Bounds.Release()
		restated.Ranges = append(restated.Ranges, bound)
	}
	fields := where.KeyFields()
	for i, field := range fields {
		fields[i].Type = inFiles(field.Name, field.Type)
	}
	keys := arrow.NewSchema(fields, nil)
	if where.Keys != nil {
		columns := relabelAll(where.Keys.Columns(), keys)
		defer releaseAll(columns)
		restated.Keys = array.NewRecordBatch(keys, columns, where.Keys.NumRows())
		defer restated.Keys.Release()
	}
	if where.ManyKeys != nil {
		restated.ManyKeys = &zset.KeyStream{Schema: keys, Each: func(use func([]arrow.Array)) error {
			return where.ManyKeys.Each(func(columns []arrow.Array) {
				columns = relabelAll(columns, keys)
				defer releaseAll(columns)
				use(columns)
			})
		}}
	}
	return filter.Compile(restated, stored)
}

func releaseAll(columns []arrow.Array) {
	for _, column := range columns {
		column.Release()
	}
}
