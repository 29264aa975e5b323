package parquetio

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/internal/parquetio/filter"
)

const (
	batchRows = 64 << 10
	// spanBytes is how much of a file is fetched as one piece of work. Less is, if it takes more than
	// spanGrowth times that in memory.
	spanBytes  = 4 << 20
	spanGrowth = 4
)

// Scan says what to read from a file.
type Scan struct {
	Columns []Column
	// Filter drops rows. It was compiled for the names and types of Columns,
	// which hold every column that it tests.
	Filter *filter.Filter
	// Only, unless it is nil, holds the positions to read, and Skip those to
	// leave out. Both are sorted.
	Only, Skip []int64
	// Groups, if set, passes the row groups to read, by the position of their first row.
	Groups func(start int64) bool
	// Check, if set, sees each column chunk before it is decoded, in place of the
	// usual checks. Bloom filters are then not used, since nothing vouches for them.
	Check func(group, leaf int, data []byte) error
	// Examined, if set, counts the rows that were decoded, returned or not.
	Examined *atomic.Int64
}

// Batch is some rows of a file, in their order.
type Batch struct {
	Columns   []arrow.Array
	Rows      int
	Positions []int64
}

// Read hands the rows that scan selects to use, in their order.
func (f *File) Read(ctx context.Context, scan Scan, use func(Batch) error) error {
	return newSink(nil, true).Read(ctx, f, scan, use)
}

// Read hands the rows that scan selects to use. Unless the stream is ordered, it
// calls use from several goroutines.
func (s *Sink) Read(ctx context.Context, f *File, scan Scan, use func(Batch) error) error {
	err := guard(func() error {
		plan, err := planRead(f, scan)
		if err != nil {
			return err
		}
		spans := plan.spans()
		return s.Each(ctx, len(spans), func(ctx context.Context, i int) error {
			return guard(func() error { return s.readSpan(ctx, plan, spans[i], use) })
		})
	})
	if err != nil {
		return f.reader.failed(f.location, err)
	}
	return nil
}

// readPlan is a Scan bound to a file.
type readPlan struct {
	Scan
	file *File
	// keys indexes the Columns that the filter tests, and rest the others.
	keys, rest []int
}

func planRead(f *File, scan Scan) (*readPlan, error) {
	p := &readPlan{Scan: scan, file: f}
	for _, name := range scan.Filter.Columns() {
		i := p.columnIndex(name)
		if i < 0 {
			return nil, fmt.Errorf("the filter tests column %q, which is not read", name)
		}
		p.keys = append(p.keys, i)
	}
	for i := range scan.Columns {
		if !slices.Contains(p.keys, i) {
			p.rest = append(p.rest, i)
		}
	}
	return p, nil
}

func (p *readPlan) columnIndex(name string) int {
	return slices.IndexFunc(p.Columns, func(c Column) bool { return c.Name == name })
}

// spans splits the row groups that may hold wanted rows into pieces of work.
func (p *readPlan) spans() [][]int {
	var spans [][]int
	size, all := int64(spanBytes), slices.Concat(p.keys, p.rest)
	for group := range p.file.meta.RowGroups {
		if !p.mayHold(group) {
			continue
		}
		own := max(p.size([]int{group}, all), p.weight([]int{group}, all)/spanGrowth)
		if size >= spanBytes || own >= spanBytes {
			spans, size = append(spans, nil), 0
		}
		spans[len(spans)-1] = append(spans[len(spans)-1], group)
		size += own
	}
	return spans
}

func (p *readPlan) mayHold(group int) bool {
	start, end := p.file.starts[group], p.file.starts[group+1]
	if int64(len(positionsIn(p.Skip, start, end))) == end-start || p.Groups != nil && !p.Groups(start) ||
		(p.Only != nil && len(positionsIn(p.Only, start, end)) == 0) {
		return false
	}
	return p.Filter.MayMatch(func(name string) filter.Stats {
		return p.file.stats(group, p.Columns[p.columnIndex(name)])
	})
}

// chunks yields the row group and leaf of each chunk that holds the columns.
func (p *readPlan) chunks(groups, columns []int) func(func(group, leaf int) bool) {
	return func(yield func(group, leaf int) bool) {
		for _, group := range groups {
			for _, c := range columns {
				if p.Columns[c].Index == Absent {
					continue
				}
				for _, leaf := range p.file.leaves[p.Columns[c].Index] {
					if !yield(group, leaf) {
						return
					}
				}
			}
		}
	}
}

func (p *readPlan) size(groups, columns []int) (bytes int64) {
	for group, leaf := range p.chunks(groups, columns) {
		r := p.file.chunkRange(group, leaf)
		bytes += r.end - r.start
	}
	return bytes
}

// weight is what chunks take in memory, as they are fetched and decompressed.
func (p *readPlan) weight(groups, columns []int) (bytes int64) {
	for group, leaf := range p.chunks(groups, columns) {
		chunk := p.file.meta.RowGroups[group].Columns[leaf].MetaData
		bytes += max(chunk.TotalCompressedSize, 0) + max(chunk.TotalUncompressedSize, 0)
	}
	return bytes
}

// positionsIn returns the part of a sorted list that lies in [start, end).
func positionsIn(sorted []int64, start, end int64) []int64 {
	from, _ := slices.BinarySearch(sorted, start)
	to, _ := slices.BinarySearch(sorted, end)
	return sorted[from:to]
}

// candidates returns which of the n rows from start on Only and Skip leave.
// It overwrites scratch.
func (p *readPlan) candidates(scratch *[]int32, start int64, n int) []int32 {
	rows := (*scratch)[:0]
	if p.Only == nil {
		rows = append(rows, everyRow()[:n]...)
	}
	for _, position := range positionsIn(p.Only, start, start+int64(n)) {
		rows = append(rows, int32(position-start))
	}
	*scratch = rows
	return p.withoutSkipped(rows, start, n)
}

// withoutSkipped drops, in place, those of the n rows from start on that Skip has.
func (p *readPlan) withoutSkipped(rows []int32, start int64, n int) []int32 {
	skip := positionsIn(p.Skip, start, start+int64(n))
	if len(skip) == 0 {
		return rows
	}
	kept := rows[:0]
	for _, row := range rows {
		for len(skip) > 0 && skip[0] < start+int64(row) {
			skip = skip[1:]
		}
		if len(skip) == 0 || skip[0] != start+int64(row) {
			kept = append(kept, row)
		}
	}
	return kept
}

// everyRow counts from 0 through the longest batch. It must not be modified.
var everyRow = sync.OnceValue(func() []int32 {
	rows := make([]int32, batchRows)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
})
