package parquetio

import (
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/refresher/refresher/internal/budget"
)

// selection is the rows of one batch that passed the filter.
type selection struct {
	rows    []int32
	columns []arrow.Array // the filter's columns are set, and hold those rows only
}

// piece is consecutive rows that are decoded together. Its selection counts from its start.
type piece struct {
	start  int64
	length int
	selection
}

// noteEntries records the length of the values in a chunk's dictionary. The footer counts each of them once,
// however many rows have it. Long values among short ones show in the large pages that they make.
func (r *spanReader) noteEntries(id chunkID) error {
	if r.file.meta.Schema.Column(id.leaf).PhysicalType() != parquet.Types.ByteArray {
		return nil
	}
	if chunk := r.flats[id]; chunk != nil {
		r.entryBytes[id] = chunk.EntryBytes()
		return nil
	}
	if r.file.meta.RowGroups[id.group].NumRows == 0 {
		return nil
	}
	rest, read := r.file.paddedRange(id.group, id.leaf), r.held.read()
	chunk, batch := r.file.meta.RowGroups[id.group].Columns[id.leaf].MetaData, budget.Current().Batch
	for values := int64(0); values < chunk.NumValues; {
		page, err := describePage(rest, read)
		if err != nil {
			return err
		}
		if page.Values == 0 || page.OpenBytes > batch {
			r.entryBytes[id] = max(r.entryBytes[id], valueBytes(page))
		}
		if chunk.TotalUncompressedSize <= batch {
			break
		}
		rest.start, values = rest.start+page.HeaderBytes+page.BodyBytes, values+page.Values
	}
	return nil
}

// rowsPerBatch goes by the footer, and by the chunks that were fetched so far.
func (r *spanReader) rowsPerBatch(group int) int64 {
	stored, bytes := r.file.meta.RowGroups[group], int64(0)
	for _, leaf := range r.chunks([]int{group}, slices.Concat(r.keys, r.rest)) {
		chunk := stored.Columns[leaf].MetaData
		bytes += max(chunk.TotalUncompressedSize, chunk.NumValues*r.entryBytes[chunkID{r.file.location, group, leaf}])
	}
	return min(batchRows, max(budget.Current().Batch/max(bytes/stored.NumRows, 1), 1))
}

// batches returns the first position of each batch of a row group, up to the last that holds a wanted
// position, and then the end of that. It gives the same answer each time.
func (r *spanReader) batches(group int) []int64 {
	if r.starts[group] == nil {
		start, end := r.file.starts[group], r.file.starts[group+1]
		if only := positionsIn(r.Only, start, end); len(only) > 0 {
			end = only[len(only)-1] + 1
		}
		for rows := r.rowsPerBatch(group); start < end; start += rows {
			r.starts[group] = append(r.starts[group], start)
		}
		r.starts[group] = append(r.starts[group], end)
	}
	return r.starts[group]
}

// pieces yields a row group's batches, up to its last wanted row. It cuts those whose values have turned out
// to be longer than was known. selected is nil if the filter tests no column. A piece is good until the next.
func (r *spanReader) pieces(group int, selected []selection) iter.Seq[piece] {
	starts, most := r.batches(group), int(r.rowsPerBatch(group))
	if selected != nil {
		starts = starts[:len(selected)+1]
	}
	return func(yield func(piece) bool) {
		for b, start := range starts[:len(starts)-1] {
			whole := piece{start: start, length: int(starts[b+1] - start)}
			if selected != nil {
				whole.selection = selected[b]
			} else {
				whole.rows = r.candidates(&r.scratch, start, whole.length)
			}
			if b == len(starts)-2 && len(whole.rows) > 0 {
				whole.length = int(whole.rows[len(whole.rows)-1]) + 1
			}
			for from := 0; from < whole.length; from += most {
				if !yield(whole.between(from, min(from+most, whole.length))) {
					return
				}
			}
		}
	}
}

func (p piece) between(from, to int) piece {
	if to-from == p.length {
		return p
	}
	first, _ := slices.BinarySearch(p.rows, int32(from))
	end, _ := slices.BinarySearch(p.rows, int32(to))
	part := piece{p.start + int64(from), to - from, selection{slices.Clone(p.rows[first:end]), slices.Clone(p.columns)}}
	for i := range part.rows {
		part.rows[i] -= int32(from)
	}
	for c, column := range part.columns {
		if column != nil {
			part.columns[c] = array.NewSlice(column, int64(first), int64(end))
		}
	}
	return part
}
