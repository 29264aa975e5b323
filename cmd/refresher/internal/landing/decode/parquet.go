package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/landing/cell"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/lake"
)

// parquetGroup is the files that have one schema.
type parquetGroup struct {
	files []*File
	names []string
	types []sq.Type
}

func parquetQuery(files []*File) sq.SQL {
	return sq.F("read_parquet(%s, hive_partitioning = false)", pathList(files))
}

// parquetGroups sorts the Parquet files by schema, and learns their columns.
func (b *Batch) parquetGroups(ctx context.Context) (groups []parquetGroup, err error) {
	files := slices.DeleteFunc(slices.Clone(b.files), func(f *File) bool { return f.format != config.FormatParquet })
	if len(files) == 0 {
		return nil, nil
	}
	rows, err := b.kernel.Text(ctx, sq.F(`SELECT file_name, md5(CAST(list(
		(name, type, type_length, repetition_type, num_children, converted_type, scale, precision, logical_type)
		ORDER BY column_id) AS VARCHAR)) FROM parquet_schema(%s) GROUP BY 1`, pathList(files)))
	if err != nil {
		return nil, b.blameParquet(ctx, files, err)
	}
	if err := checkParquet(ctx, files); err != nil {
		return nil, err
	}
	schemas := map[string]string{}
	for _, row := range rows {
		schemas[row[0]] = row[1]
	}
	for _, alike := range groupBy(files, func(f *File) string { return schemas[f.path] }) {
		group := parquetGroup{files: alike}
		if group.names, group.types, err = b.kernel.Describe(ctx, "FROM "+parquetQuery(alike[:1])); err != nil {
			return nil, blameFile(alike[0], err)
		}
		if err := b.learnParquet(group); err != nil {
			return nil, alike[0].errorAt(0, err)
		}
		for _, f := range alike {
			if err := b.requireMarker(f, group.names); err != nil {
				return nil, f.errorAt(0, err)
			}
		}
		groups = append(groups, group)
	}
	return groups, nil
}

// checkParquet verifies counts and checksums, which the kernel ignores, and recodes what it cannot read.
func checkParquet(ctx context.Context, files []*File) error {
	for _, f := range files {
		err := parquetio.CheckFile(ctx, f.path)
		if err == nil {
			err = parquetio.Recode(ctx, f.path)
		}
		if errors.Is(err, parquetio.ErrCorrupt) {
			check := strings.TrimPrefix(err.Error(), parquetio.ErrCorrupt.Error()+": ")
			return f.errorAt(0, fmt.Errorf("the file is %w: %s; restore it, and run again", lake.ErrDamaged, check))
		} else if err != nil {
			return f.errorAt(0, err)
		}
	}
	return nil
}

func (b *Batch) learnParquet(group parquetGroup) error {
	for i, name := range group.names {
		if b.isMarker(name) {
			continue
		}
		if strings.EqualFold(name, "file_index") || strings.EqualFold(name, "file_row_number") {
			return fmt.Errorf("a column of a Parquet file cannot be named %s, which the reader uses", name)
		}
		index, err := b.column(name)
		if err != nil {
			return err
		}
		t, ok := tableType(group.types[i])
		if !ok && b.schema[index].Declared == "" {
			return fmt.Errorf("column %s has the type %s, which tables lack; declare it as varchar under columns", name,
				group.types[i])
		}
		if group.types[i] != sq.Null {
			b.widen(index, t)
			b.infer(index, t, true)
		}
	}
	return nil
}

// blameParquet reads files one by one, since not every message of the kernel names one.
func (b *Batch) blameParquet(ctx context.Context, files []*File, failure error) error {
	if errors.Is(failure, kernel.ErrOutOfMemory) {
		return failure // no file is at fault, and a paged kernel may read them
	}
	for i := range files {
		if err := b.kernel.Run(ctx, "SELECT max(hash(COLUMNS(*))) FROM "+parquetQuery(files[i:i+1])); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return blameFile(files[i], err)
		}
	}
	return failure
}

func (b *Batch) loadParquet(ctx context.Context, group parquetGroup) error {
	const staged sq.SQL = "staged"
	stage := sq.Select{From: parquetQuery(group.files) + " AS p"}
	for i, name := range group.names {
		value := sq.Ident("p", name)
		if t, ok := tableType(group.types[i]); ok {
			value, group.types[i] = sq.Cast(value, t), t
		}
		stage.List = append(stage.List, sq.As(value, Field(i)))
	}
	indexes := sq.List(sq.Each(group.files, func(f *File) sq.SQL { return sq.Int(f.index) })...)
	stage.List = append(stage.List, sq.F("[%s][CAST(file_index AS BIGINT) + 1] AS file", indexes),
		"file_row_number + 1 AS ordinal")
	if _, err := b.kernel.Create(ctx, staged, stage.SQL()); err != nil {
		return b.blameParquet(ctx, group.files, err)
	}
	list := []sq.SQL{"file", "ordinal", "'' AS place"}
	deleted, omitted := sq.SQL("FALSE"), sq.SQL("''")
	for i, name := range group.names {
		var err error
		if b.isMarker(name) {
			deleted, err = b.parquetDeletes(ctx, staged, Field(i))
		} else {
			index := b.indexes[name]
			value, item := b.withoutPlaceholder(Field(i), group.types[i], b.schema[index])
			omitted += item
			err = b.checkFit(ctx, staged, value, group.types[i], b.schema[index])
			list = append(list, sq.As(sq.Cast(value, b.schema[index].Stored()), Field(index)))
		}
		if err != nil {
			return err
		}
	}
	insert := sq.Select{List: append(list, sq.As(deleted, "deleted"), sq.As(omitted, "omitted")), From: staged}
	return b.kernel.Run(ctx, sq.F("INSERT INTO %s BY NAME %s", rowsTable, insert.SQL()), "DROP TABLE "+staged)
}

// checkFit lets a value into a column of another type if nothing of it is lost,
// and if the types are of one family or the column's was declared.
func (b *Batch) checkFit(ctx context.Context, table, value sq.SQL, from sq.Type, to Column) error {
	if from == to.Stored() {
		return nil
	}
	numeric := func(t sq.Type) bool { return t.IsInteger() || t.IsFloat() || t.IsDecimal() }
	related := numeric(from) && numeric(to.Type) || from.IsInstant() && to.Type.IsInstant() ||
		isNested(from) && isNested(to.Type)
	unfit := value + " IS NOT NULL"
	if related || to.Declared != "" {
		unfit = sq.F("NOT (%s)", Survives(value, from, to.Type))
	}
	return b.blame(ctx, table, unfit, value, func(text string) error {
		return cell.Conflict(to.cell(), cell.Value{Kind: cell.Typed, Type: from, Text: text})
	})
}

// parquetDeletes returns the condition that a marker means a delete.
func (b *Batch) parquetDeletes(ctx context.Context, table, marker sq.SQL) (sq.SQL, error) {
	text := sq.F("coalesce(%s, '')", sq.Cast(marker, sq.Varchar))
	if slices.Contains(b.spec.DeleteValues, "*") {
		return text + " <> ''", nil
	}
	rows, err := b.kernel.Text(ctx, sq.F("SELECT DISTINCT %s FROM %s", text, table))
	var conditions []sq.SQL
	for _, row := range rows {
		same := text + " = " + sq.String(row[0])
		if deletes, problem := b.deletes(row[0]); problem != nil {
			return "", b.blame(ctx, table, same, "''", func(string) error { return problem })
		} else if deletes {
			conditions = append(conditions, same)
		}
	}
	return sq.Or(conditions...), err
}

// groupBy keeps the order of files, and of groups by their first files.
func groupBy(files []*File, key func(*File) string) (groups [][]*File) {
	places := map[string]int{}
	for _, f := range files {
		k := key(f)
		if _, ok := places[k]; !ok {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], f)
	}
	return groups
}

func pathList(files []*File) sq.SQL {
	return "[" + sq.List(sq.Each(files, func(f *File) sq.SQL { return sq.String(f.path) })...) + "]"
}

// blameFile puts a file's location where the kernel's message has its scratch copy.
func blameFile(f *File, failure error) error {
	return f.errorAt(0, errors.New(strings.ReplaceAll(failure.Error(), f.path, f.Location)))
}
