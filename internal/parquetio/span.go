package parquetio

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/refresher/refresher/internal/parquetio/flat"
)

// cheapBytes is so little that fetching it in vain beats a second request.
const cheapBytes = 16 << 10

// spanReader reads a few row groups: first the filter's columns, then the other
// columns of the row groups in which a row passed.
type spanReader struct {
	*readPlan
	held *sparseFile
	// flats has the chunks that were brought in, with nil for those that decoder reads from held.
	flats   map[chunkID]*flat.Chunk
	decoder func() (*pqarrow.FileReader, error)
	memory  decoderMemory
	scratch []int32
	// starts has each row group's batches, and entryBytes the mean length of each chunk's longer values.
	starts     map[int][]int64
	entryBytes map[chunkID]int64
	// spilled has the columns of a large row group that were decoded ahead.
	spilled map[int]*columnDecoder
}

func (s *Sink) readSpan(ctx context.Context, plan *readPlan, groups []int, use func(Batch) error) error {
	weight := min(plan.weight(groups, slices.Concat(plan.keys, plan.rest)), 2*bandBytes())
	if err := s.buffers.Acquire(ctx, weight); err != nil {
		return err
	}
	defer s.buffers.Release(weight)
	r, selected := newSpanReader(plan), map[int][]selection{}
	defer r.close()
	if len(plan.keys) > 0 {
		var err error
		if groups, err = r.fetchKeys(ctx, groups); err != nil {
			return err
		}
		if err := s.onCore(ctx, groups, func(group int) (err error) {
			selected[group], err = r.selectRows(ctx, group)
			return err
		}); err != nil {
			return err
		}
		groups = slices.DeleteFunc(groups, func(group int) bool { return len(selected[group]) == 0 })
	}
	if len(groups) == 1 && plan.weight(groups, plan.rest) > bandBytes() {
		return r.readInBands(ctx, groups[0], selected[groups[0]], use)
	}
	if err := r.fetch(ctx, groups, plan.rest); err != nil {
		return err
	}
	return s.onCore(ctx, groups, func(group int) error { return r.readGroup(ctx, group, selected[group], use) })
}

func newSpanReader(plan *readPlan) *spanReader {
	f := plan.file
	r := &spanReader{
		readPlan: plan,
		held:     &sparseFile{file: f, extents: []extent{f.tail}},
		flats:    map[chunkID]*flat.Chunk{},
		starts:   map[int][]int64{}, entryBytes: map[chunkID]int64{},
	}
	r.decoder = sync.OnceValues(func() (decoder *pqarrow.FileReader, _ error) {
		pages, err := file.NewParquetReader(io.NewSectionReader(r.held, 0, f.meta.GetSourceFileSize()),
			file.WithMetadata(f.meta), file.WithReadProps(r.memory.properties()))
		if err == nil {
			decoder, err = pqarrow.NewFileReader(pages, pqarrow.ArrowReadProperties{BatchSize: batchRows},
				allocator(r.memory.forValues))
		}
		if err != nil {
			return nil, corrupt(err)
		}
		return decoder, nil
	})
	return r
}

func (r *spanReader) close() {
	r.file.reader.chunks.weigh(r.flats)
	r.memory.paged.Close()
	for _, e := range r.held.local {
		e.file.Close()
	}
}

// fetchKeys fetches the filter's columns in the row groups that bloom filters
// do not rule out, and returns those.
func (r *spanReader) fetchKeys(ctx context.Context, groups []int) ([]int, error) {
	groups, err := r.askBloomFilters(ctx, groups)
	if err != nil {
		return nil, err
	}
	columns := r.keys
	if r.size(groups, r.rest) <= max(cheapBytes, r.size(groups, r.keys)/4) &&
		r.weight(groups, r.rest) <= bandBytes() {
		columns = slices.Concat(r.keys, r.rest)
	}
	return groups, r.fetch(ctx, groups, columns)
}

func (r *spanReader) askBloomFilters(ctx context.Context, groups []int) ([]int, error) {
	if r.Check != nil {
		return groups, nil
	}
	var keys []Column
	for _, c := range r.keys {
		keys = append(keys, r.Columns[c])
	}
	var probes []probe
	var ranges []byteRange
	for _, group := range groups {
		for _, p := range r.file.probes(group, keys, r.Filter) {
			probes, ranges = append(probes, p), append(ranges, p.at)
		}
	}
	if err := r.held.fetch(ctx, ranges); err != nil {
		return nil, err
	}
	for _, p := range probes {
		decoder, err := r.decoder()
		if err != nil {
			return nil, err
		}
		if !p.mayHold(decoder.ParquetReader()) {
			groups = slices.DeleteFunc(groups, func(group int) bool { return group == p.group })
		}
	}
	return groups, nil
}

// fetch brings in and checks columns, unless another scan has them or is about to.
func (r *spanReader) fetch(ctx context.Context, groups, columns []int) error {
	var own, missed []chunkID
	var claimed, awaited []*sharedChunk
	for group, leaf := range r.chunks(groups, columns) {
		id := chunkID{r.file.location, group, leaf}
		if _, has := r.flats[id]; has {
			continue
		}
		if r.flats[id] = nil; r.file.isFlat(group, leaf) {
			shared, mine := r.file.reader.chunks.claim(id,
				max(r.file.meta.RowGroups[group].Columns[leaf].MetaData.TotalCompressedSize, 0)+chunkOverhead)
			if !mine {
				awaited = append(awaited, shared)
				continue
			}
			claimed = append(claimed, shared)
		}
		own = append(own, id)
	}
	err := guard(func() error { return r.bring(ctx, own) })
	for _, shared := range claimed {
		r.file.reader.chunks.fill(shared, r.flats[shared.id])
	}
	if err != nil {
		return err
	}
	for _, shared := range awaited {
		if r.flats[shared.id] = shared.wait(ctx); r.flats[shared.id] == nil {
			missed = append(missed, shared.id)
		}
	}
	if err := r.bring(ctx, missed); err != nil {
		return err
	}
	for group, leaf := range r.chunks(groups, columns) {
		if err := r.noteEntries(chunkID{r.file.location, group, leaf}); err != nil {
			return err
		}
	}
	return nil
}

func (r *spanReader) bring(ctx context.Context, chunks []chunkID) (err error) {
	var ranges []byteRange
	for _, id := range chunks {
		whole := r.file.paddedRange(id.group, id.leaf)
		if whole.end-whole.start <= bandBytes() || r.Check != nil || r.file.isFlat(id.group, id.leaf) {
			ranges = append(ranges, whole)
		} else if err := r.held.fetchLocally(ctx, whole); err != nil {
			return err
		}
	}
	if err := r.held.fetch(ctx, ranges); err != nil {
		return err
	}
	for _, id := range chunks {
		if r.Check != nil {
			err = r.Check(id.group, id.leaf, r.held.bytes(r.file.chunkRange(id.group, id.leaf)))
		} else {
			err = r.file.checkChunk(id.group, id.leaf, r.held.read())
		}
		if err == nil && r.file.isFlat(id.group, id.leaf) {
			r.flats[id], err = r.file.openFlat(id.group, id.leaf, r.held.bytes(r.file.paddedRange(id.group, id.leaf)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// selectRows runs the filter over a row group. The result has an element for
// each batch up to the last in which a row passed.
func (r *spanReader) selectRows(ctx context.Context, group int) ([]selection, error) {
	decoders, err := r.columnDecoders(ctx, group, r.keys)
	if err != nil {
		return nil, err
	}
	starts := r.batches(group)
	selected := make([]selection, len(starts)-1)
	last := -1
	for b := range selected {
		n := int(starts[b+1] - starts[b])
		r.examine(n)
		if selected[b], err = r.selectBatch(decoders, starts[b], n); err != nil {
			return nil, err
		}
		if len(selected[b].rows) > 0 {
			last = b
		}
	}
	return selected[:last+1], ctx.Err()
}

// selectBatch decodes the filter's columns only for the rows that a first, cheap test leaves.
func (r *spanReader) selectBatch(decoders []*columnDecoder, start int64, n int) (s selection, err error) {
	rows, err := r.likely(decoders, start, n)
	if err != nil || len(rows) == 0 {
		for _, d := range decoders {
			err = cmp.Or(err, d.skip(n))
		}
		return s, err
	}
	s.columns = make([]arrow.Array, len(r.Columns))
	for i, c := range r.keys {
		if s.columns[c], err = decoders[i].next(n, rows); err != nil {
			return s, err
		}
	}
	s.rows = r.Filter.Select(slices.Clone(everyRow()[:len(rows)]),
		func(name string) arrow.Array { return s.columns[r.columnIndex(name)] })
	for _, c := range r.keys {
		s.columns[c] = Take(s.columns[c], s.rows)
	}
	s.rows = slices.Clone(s.rows)
	for i, passed := range s.rows {
		s.rows[i] = rows[passed]
	}
	return s, nil
}

// likely returns the candidates, less those whose key the pages themselves rule out.
func (r *spanReader) likely(decoders []*columnDecoder, start int64, n int) (_ []int32, err error) {
	name, least, set := r.Filter.Bits()
	at := slices.IndexFunc(decoders, func(d *columnDecoder) bool {
		return d.column.Name == name && d.chunk != nil && arrow.TypeEqual(d.stored, d.column.Type)
	})
	if set == nil || at < 0 || r.Only != nil {
		return r.candidates(&r.scratch, start, n), nil
	}
	if r.scratch, err = decoders[at].chunk.Match(r.scratch[:0], decoders[at].at, n, least, set); err != nil {
		return nil, corrupt(fmt.Errorf("column %q: %w", name, err))
	}
	return r.withoutSkipped(r.scratch, start, n), nil
}

// readGroup decodes the columns that the filter does not test. selected is nil
// if it tests none.
func (r *spanReader) readGroup(ctx context.Context, group int, selected []selection, use func(Batch) error) error {
	decoders, err := r.columnDecoders(ctx, group, r.rest)
	if err != nil {
		return err
	}
	if starts := r.batches(group); selected == nil {
		r.examine(int(starts[len(starts)-1] - starts[0]))
	}
	for p := range r.pieces(group, selected) {
		if err := r.finishPiece(decoders, p, use); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *spanReader) finishPiece(decoders []*columnDecoder, p piece, use func(Batch) error) (err error) {
	if len(p.rows) == 0 {
		for _, d := range decoders {
			if err := d.skip(p.length); err != nil {
				return err
			}
		}
		return nil
	}
	columns := make([]arrow.Array, len(r.Columns))
	copy(columns, p.columns)
	for i, c := range r.rest {
		if columns[c], err = decoders[i].next(p.length, p.rows); err != nil {
			return err
		}
	}
	positions := make([]int64, len(p.rows))
	for i, row := range p.rows {
		positions[i] = p.start + int64(row)
	}
	return use(Batch{Columns: columns, Rows: len(p.rows), Positions: positions})
}

func (r *spanReader) examine(rows int) {
	if r.Examined != nil {
		r.Examined.Add(int64(rows))
	}
}
