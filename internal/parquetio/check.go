package parquetio

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strings"

	"github.com/refresher/refresher/internal/parquetio/flat"
)

const (
	// Most page headers fit in usualHeader. Statistics of long values make longer ones.
	usualHeader   = 1 << 10
	longestHeader = 16 << 20
	// checkedPiece is how much of a local file is held at once to checksum it.
	checkedPiece = 256 << 10
)

// rangeReader returns a range of a file. The bytes are good until its next call.
type rangeReader func(byteRange) ([]byte, error)

func readerOf(file io.ReaderAt) rangeReader {
	var buffer []byte
	return func(r byteRange) ([]byte, error) {
		if int64(len(buffer)) < r.end-r.start {
			buffer = make([]byte, r.end-r.start)
		}
		n, err := file.ReadAt(buffer[:r.end-r.start], r.start)
		return buffer[:n], err
	}
}

func (read rangeReader) checksum(r byteRange, table *crc32.Table) (sum uint32, err error) {
	for start := r.start; start < r.end; start += checkedPiece {
		data, err := read(byteRange{start, min(start+checkedPiece, r.end)})
		if err != nil {
			return 0, err
		}
		sum = crc32.Update(sum, table, data)
	}
	return sum, nil
}

// countRows holds the footer's counts against each other, and notes where the row groups start.
func (f *File) countRows(leaves int) error {
	f.starts = []int64{0}
	for i, group := range f.meta.RowGroups {
		fits := group.NumRows >= 0 && len(group.Columns) == leaves
		for _, chunk := range group.Columns {
			fits = fits && chunk.MetaData != nil && chunk.MetaData.NumValues >= group.NumRows
		}
		if !fits {
			return fmt.Errorf("%w: row group %d does not fit the schema", ErrCorrupt, i)
		}
		f.starts = append(f.starts, f.starts[i]+group.NumRows)
	}
	// Early versions of parquet-rs left the file's count at 0.
	if f.meta.NumRows != f.rows() && f.meta.NumRows != 0 {
		return fmt.Errorf("%w: its row groups have %d rows, and its footer says %d", ErrCorrupt, f.rows(),
			f.meta.NumRows)
	}
	return nil
}

func (f *File) rows() int64 { return f.starts[len(f.starts)-1] }

// checkRows holds the file against the count that its table records, if it records one.
func (f *File) checkRows(o Object) error {
	if o.Rows != nil && (f.rows() < *o.Rows || f.rows() > *o.Rows && !o.MayHaveMore) {
		return fmt.Errorf("%w: it has %d rows, and %d are recorded", ErrCorrupt, f.rows(), *o.Rows)
	}
	return nil
}

// checkChunk verifies a column chunk before any decoder sees it: neither Arrow's nor DuckDB's checks pages.
func (f *File) checkChunk(group, leaf int, read rangeReader) error {
	if !f.holds(f.paddedRange(group, leaf)) {
		return errOutside
	}
	if f.sums == nil {
		return f.checkPages(group, leaf, read)
	}
	sum, err := read.checksum(f.chunkRange(group, leaf), castagnoli())
	if err != nil {
		return err
	}
	return f.sums.check(group, leaf, sum)
}

// checkPages verifies the checksums of a chunk's pages, and that they hold the values that the footer states.
func (f *File) checkPages(group, leaf int, read rangeReader) error {
	damaged := func(format string, args ...any) error {
		return fmt.Errorf("%w: column %d of row group %d: %s", ErrCorrupt, leaf, group, fmt.Sprintf(format, args...))
	}
	rest, stated := f.paddedRange(group, leaf), f.meta.RowGroups[group].Columns[leaf].MetaData.NumValues
	var values int64
	for values < stated {
		page, err := describePage(rest, read)
		if errors.Is(err, ErrCorrupt) {
			return damaged("no whole page starts at byte %d, after %d of %d values", rest.start, values, stated)
		} else if err != nil {
			return err
		}
		path := f.meta.RowGroups[group].Columns[leaf].MetaData.PathInSchema
		if err := refuseOversized(page, strings.Join(path, ".")); err != nil {
			return err
		}
		body := byteRange{rest.start + page.HeaderBytes, rest.start + page.HeaderBytes + page.BodyBytes}
		if page.CRC != 0 {
			if sum, err := read.checksum(body, crc32.IEEETable); err != nil {
				return err
			} else if sum != page.CRC {
				return damaged("the page at byte %d fails its checksum", rest.start)
			}
		}
		rest.start, values = body.end, values+page.Values
	}
	if values != stated {
		return damaged("its pages have %d values, and the footer says %d", values, stated)
	}
	return nil
}

// describePage reads the header of the page that a range starts with, and holds whole.
func describePage(r byteRange, read rangeReader) (flat.PageInfo, error) {
	for _, length := range []int64{usualHeader, longestHeader} {
		data, err := read(byteRange{r.start, min(r.start+length, r.end)})
		if err != nil {
			return flat.PageInfo{}, err
		}
		if page, err := flat.Describe(data); err == nil && page.HeaderBytes+page.BodyBytes <= r.end-r.start {
			return page, nil
		}
	}
	return flat.PageInfo{}, ErrCorrupt
}

// checkLocal verifies some columns in a local copy of the file.
func (f *File) checkLocal(local io.ReaderAt, wanted func(leaf int) bool) error {
	read := readerOf(local)
	for group, stored := range f.meta.RowGroups {
		for leaf := range stored.Columns {
			if !wanted(leaf) {
				continue
			}
			if err := f.checkChunk(group, leaf, read); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckFile verifies the counts and checksums of a local file that another decoder is to read. It does not
// interpret the schema, so the file may have types that this package cannot read.
func CheckFile(ctx context.Context, path string) error {
	local, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = local.Close() }()
	f := &File{store: openFile{local}}
	return guard(func() error {
		size, err := f.store.Size(ctx, path)
		if err != nil {
			return err
		}
		footer, sealed, err := f.fetchFooter(ctx, Object{Size: size})
		if err != nil {
			return err
		}
		if f.meta, err = parseRawFooter(ctx, footer); err != nil {
			return corrupt(err)
		}
		leaves := 0
		for _, node := range f.meta.GetSchema()[1:] {
			if node.GetNumChildren() == 0 {
				leaves++
			}
		}
		if err := f.acceptFooter(leaves, sealed); err != nil {
			return err
		}
		return f.checkLocal(local, func(int) bool { return true })
	})
}

// openFile is the Storage of one local file.
type openFile struct{ *os.File }

func (f openFile) ReadRange(_ context.Context, _ string, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(f, offset, length), data)
	return data, err
}

func (f openFile) Size(context.Context, string) (int64, error) { return f.Seek(0, io.SeekEnd) }
