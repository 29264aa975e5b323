package scan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/lake/internal/damage"
)

// positionDeletes is the content of a position delete file or a deletion vector,
// by the path of the data file. As bitmaps, the deletes of a whole table take little room.
type positionDeletes map[string][]deletedRows

type deletedRows struct {
	location  string
	positions *roaring64.Bitmap
}

// of returns the bitmap of a data file, to add to.
func (p positionDeletes) of(location string) *roaring64.Bitmap {
	for _, rows := range p[pathOf(location)] {
		if rows.location == location {
			return rows.positions
		}
	}
	rows := deletedRows{strings.Clone(location), roaring64.New()}
	p[pathOf(rows.location)] = append(p[pathOf(rows.location)], rows)
	return rows.positions
}

// add leaves out negative positions, which name no row.
func (p positionDeletes) add(location string, positions []int64) {
	valid := make([]uint64, 0, len(positions))
	for _, position := range positions {
		if position >= 0 {
			valid = append(valid, uint64(position))
		}
	}
	p.of(location).AddMany(valid)
}

// Deleted returns the sorted positions that a task's position delete files or
// deletion vector remove from its data file. They must not be modified.
func (t *Table) Deleted(ctx context.Context, task Task) ([]int64, error) {
	deletes := only(task.Deletes, (*File).isPosition)
	if len(deletes) == 0 {
		return nil, nil
	}
	key := []byte(t.files.locate(task.Data.FilePath()))
	for _, file := range deletes {
		key = fmt.Append(key, "\x00", file.FilePath(), "@", file.id().offset)
	}
	return t.files.deleted.get(ctx, string(key), func() ([]int64, error) {
		all, err := t.deletedBits(ctx, task)
		if err != nil || all.IsEmpty() {
			return nil, err
		}
		return arrow.GetData[int64](arrow.GetBytes(all.ToArray())), nil
	})
}

// deletedBits is Deleted as a bitmap.
func (t *Table) deletedBits(ctx context.Context, task Task) (*roaring64.Bitmap, error) {
	contents, err := inParallel(ctx, only(task.Deletes, (*File).isPosition), t.files.positionDeletes)
	if err != nil {
		return nil, err
	}
	all := roaring64.New()
	for _, content := range contents {
		for _, rows := range content[pathOf(task.Data.FilePath())] {
			if sameFile(rows.location, task.Data.FilePath()) {
				all.Or(rows.positions)
			}
		}
	}
	return all, nil
}

// withRoomForPositions calls read once the account has room for the lists of a data file's deleted positions, so
// that files with very many are read one at a time.
func withRoomForPositions(
	ctx context.Context, account *budget.Account, data *File, deletes []*File, read func() error,
) error {
	// A change has those before and after, and those that differ.
	const positionBytes = 3 * 8
	var positions int64
	for _, d := range only(deletes, (*File).isPosition) {
		positions += max(d.Count(), 0)
	}
	bytes := positionBytes * min(positions, data.Count())
	if bytes <= 0 {
		return read()
	}
	if err := account.Acquire(ctx, bytes); err != nil {
		return err
	}
	defer account.Release(bytes)
	return read()
}

func (f *Files) positionDeletes(ctx context.Context, file *File) (positionDeletes, error) {
	location := f.locate(file.FilePath())
	return f.positions.get(ctx, fmt.Sprint(location, "@", file.id().offset), func() (positionDeletes, error) {
		if file.logged != nil {
			return file.logged.deleted(ctx)
		}
		if !file.isVector() {
			return f.readPositions(ctx, file)
		}
		content, err := f.readVector(ctx, file, location)
		if err != nil {
			return nil, fmt.Errorf("reading the deletion vector of %s: %w", file.target(), err)
		}
		return content, nil
	})
}

// readVector takes one request: the manifest says where the vector lies, and the
// vector carries its own checksum.
func (f *Files) readVector(ctx context.Context, file *File, location string) (positionDeletes, error) {
	if len(file.KeyMetadata()) > 0 {
		return nil, fmt.Errorf("%s: %w", location, ErrEncrypted)
	}
	offset, size := file.ContentOffset(), file.ContentSizeInBytes()
	if offset == nil || size == nil || *offset < 0 || *size < 0 || *size > 1<<31 || file.target() == "" {
		return nil, damage.In(f.locate(file.Manifest.FilePath()), "the entry of %s lacks its offset, size or data file",
			location)
	}
	blob, err := f.store.ReadRange(ctx, location, *offset, *size)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, damage.In(location, "it ends before byte %d", *offset+*size)
	}
	if err != nil {
		return nil, err
	}
	bitmap, err := dv.DeserializeDV(blob, file.Count())
	if err != nil {
		return nil, damage.In(location, "%v", err)
	}
	content := positionDeletes{}
	positions := content.of(file.target())
	for position := range bitmap.Positions() {
		positions.Add(position)
	}
	return content, nil
}

func (f *Files) readPositions(ctx context.Context, file *File) (positionDeletes, error) {
	opened, err := f.open(ctx, file, true)
	if err != nil {
		return nil, err
	}
	columns, err := opened.Columns(arrow.NewSchema([]arrow.Field{
		{Name: "file_path", Type: arrow.BinaryTypes.String}, {Name: "pos", Type: arrow.PrimitiveTypes.Int64},
	}, nil))
	if err != nil {
		return nil, err
	}
	content := positionDeletes{}
	err = opened.Read(ctx, parquetio.Scan{Columns: columns}, func(b parquetio.Batch) error {
		locations, positions := b.Columns[0].(*array.String), b.Columns[1].(*array.Int64)
		if locations.NullN()+positions.NullN() > 0 {
			return fmt.Errorf("%w: a position delete is NULL", parquetio.ErrCorrupt)
		}
		for from, to := 0, 0; from < b.Rows; from = to {
			for to < b.Rows && locations.Value(to) == locations.Value(from) {
				to++
			}
			content.add(locations.Value(from), positions.Int64Values()[from:to])
		}
		return nil
	})
	return content, damage.OfParquet(err)
}

// differing returns the positions that are in exactly one of two sorted lists.
func differing(a, b []int64) []int64 {
	var out []int64
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			out, a = append(out, a[0]), a[1:]
		case a[0] > b[0]:
			out, b = append(out, b[0]), b[1:]
		default:
			a, b = a[1:], b[1:]
		}
	}
	return slices.Concat(out, a, b)
}
