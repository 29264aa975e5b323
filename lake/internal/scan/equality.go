package scan

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/lake/internal/damage"
)

// equalityKey is the columns that some equality delete files compare.
type equalityKey struct {
	name    string   // equal for the same fields and types
	columns []column // a field inside structs comes wrapped in them, alone
	flat    []column // those that are not inside structs
}

func (t *Table) equalityKey(deletes *File) (*equalityKey, error) {
	ids := slices.Sorted(slices.Values(deletes.EqualityFieldIDs()))
	key, err := t.keys.get(context.Background(), fmt.Sprint(ids), func() (*equalityKey, error) {
		key := &equalityKey{}
		var name strings.Builder
		for _, id := range ids {
			c, err := t.equalityColumn(id)
			if err != nil {
				return nil, err
			}
			t.describe(&name, c.NestedField)
			if key.columns = append(key.columns, c); c.ID == id {
				key.flat = append(key.flat, c)
			}
		}
		key.name = name.String()
		return key, nil
	})
	if err == nil && len(ids) == 0 {
		err = errors.New("it names no columns")
	}
	if err != nil {
		return nil, fmt.Errorf("equality delete file %s: %w", t.files.locate(deletes.FilePath()), err)
	}
	return key, nil
}

func (t *Table) equalityColumn(id int) (column, error) {
	field, current, found := t.reach(id)
	if !found {
		return column{}, fmt.Errorf("it compares field %d, which no schema of the table has", id)
	}
	if _, nested := leafOf(field, id).Type.(iceberg.NestedType); nested {
		return column{}, fmt.Errorf("it compares field %d, which is not of a primitive type", id)
	}
	if !current || field.ID != id {
		// The name must not be taken for that of a column in the query.
		field.Name, field.Required = fmt.Sprintf("%s (field %d)", field.Name, id), false
	}
	return newColumn(field)
}

// loadEquality adds a file to the index.
func (t *Table) loadEquality(ctx context.Context, deletes *File, key *equalityKey) (equalityFile, error) {
	index := t.files.equalities
	return index.files.get(ctx, t.equalityName(deletes, key), func() (equalityFile, error) {
		file := equalityFile(index.lastFile.Add(1))
		return file, t.eachDeletedKey(ctx, deletes, key,
			func(columns []arrow.Array) error { return index.add(ctx, file, columns) })
	})
}

// equalityName tells a file from others, and from itself as it reads under other types.
func (t *Table) equalityName(deletes *File, key *equalityKey) string {
	return key.name + "\x00" + t.files.locate(deletes.FilePath())
}

// eachDeletedKey hands on the keys of an equality delete file. Those of a small one are cached, and large
// ones are read one at a time.
func (t *Table) eachDeletedKey(
	ctx context.Context, deletes *File, key *equalityKey, use func([]arrow.Array) error,
) error {
	const smallRows, smallBytes = 16 << 10, 256 << 10
	if deletes.Count() > smallRows || deletes.FileSizeBytes() > smallBytes {
		if err := t.files.largeDeletes.Lock(ctx); err != nil {
			return err
		}
		defer t.files.largeDeletes.Unlock()
		return t.readEquality(ctx, deletes, key, use)
	}
	batches, err := t.files.deletedKeys.get(ctx, t.equalityName(deletes, key), func() (all [][]arrow.Array, err error) {
		err = t.readEquality(ctx, deletes, key, func(columns []arrow.Array) error {
			all = append(all, columns)
			return nil
		})
		return all, err
	})
	for i := 0; i < len(batches) && err == nil; i++ {
		err = use(batches[i])
	}
	return err
}

func (t *Table) readEquality(
	ctx context.Context, deletes *File, key *equalityKey, use func([]arrow.Array) error,
) error {
	opened, err := t.files.open(ctx, deletes, true)
	if err != nil {
		return err
	}
	columns, err := t.format.bind(ctx, deletes, opened, key.columns)
	if err != nil {
		return err
	}
	for _, c := range columns {
		name := c.Name
		for len(c.Children) > 0 {
			c = c.Children[0]
		}
		if c.Index == parquetio.Absent && c.Constant == nil {
			return fmt.Errorf("equality delete file %s lacks column %q, which it compares",
				t.files.locate(deletes.FilePath()), name)
		}
	}
	return damage.OfParquet(
		opened.Read(ctx, parquetio.Scan{Columns: columns}, func(b parquetio.Batch) error { return use(b.Columns) }))
}

// eachKey encodes each row, so that equal rows, NULLs alike, have equal bytes.
func eachKey(columns []arrow.Array, use func(row int, key []byte) error) error {
	encoders := make([]encoder, len(columns))
	for i, a := range columns {
		encoders[i] = encoderOf(a)
	}
	var key []byte
	for row := range columns[0].Len() {
		key = key[:0]
		for _, encode := range encoders {
			key = encode(key, row)
		}
		if err := use(row, key); err != nil {
			return err
		}
	}
	return nil
}

type encoder func(key []byte, row int) []byte

func encoderOf(a arrow.Array) encoder {
	var value encoder
	switch a := a.(type) {
	case array.ExtensionArray:
		return encoderOf(a.Storage())
	case *array.Null:
		return func(key []byte, _ int) []byte { return key }
	case *array.Struct:
		value = encoderOf(a.Field(0))
	case *array.Boolean:
		value = func(key []byte, row int) []byte { return append(append(key, 1), a.ValueStr(row)[0]) }
	case *array.String:
		value = func(key []byte, row int) []byte { return appendCounted(key, a.Value(row)) }
	case *array.Binary:
		value = func(key []byte, row int) []byte { return appendCounted(key, a.ValueString(row)) }
	default:
		width := a.DataType().(arrow.FixedWidthDataType).Bytes()
		value = func(key []byte, row int) []byte {
			return append(append(key, 1), a.Data().Buffers()[1].Bytes()[(a.Data().Offset()+row)*width:][:width]...)
		}
	}
	return func(key []byte, row int) []byte {
		if a.IsNull(row) {
			return append(key, 0)
		}
		return value(key, row)
	}
}

func appendCounted(key []byte, value string) []byte {
	return append(binary.AppendUvarint(append(key, 1), uint64(len(value))), value...)
}
