package extsort

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/spill"
)

// mostRuns is how many runs are merged at once, unless rows are very long. One batch of each is in memory.
const mostRuns = 64

// sorter holds rows, whose last column is their key, until it has enough to sort.
type sorter struct {
	schema *arrow.Schema
	room   int64

	held      [][]arrow.Array
	heldBytes int64
	// longest is the size of the largest batch in a run.
	longest int64
}

// Sort reads all rows, and returns them in the order of their last column, which it leaves out. That column is
// binary and has no NULL. About room bytes are sorted at once.
func Sort(ctx context.Context, rows array.RecordReader, room int64) (array.RecordReader, error) {
	file, err := spill.Create()
	if err != nil {
		return nil, err
	}
	s := &sorter{schema: rows.Schema(), room: room}
	runs, err := s.writeRuns(rows, file)
	fanIn := int(min(max(2*room/max(s.longest, 1), 2), mostRuns))
	for err == nil && len(runs) > fanIn {
		var merged *spill.Run
		merged, err = file.WriteRun(func(add func(arrow.RecordBatch) error) error {
			return s.merge(ctx, runs[:fanIn], add)
		})
		runs = append(slices.Clone(runs[fanIn:]), merged)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	key := s.schema.NumFields() - 1
	schema := arrow.NewSchema(s.schema.Fields()[:key], nil)
	// If the stream is never read, the collector closes the file.
	return parquetio.Stream(ctx, schema, true, func(ctx context.Context, sink *parquetio.Sink) error {
		defer file.Close()
		return s.merge(ctx, runs, func(batch arrow.RecordBatch) error {
			batch.Retain()
			return sink.Emit(ctx, batch.Columns()[:key], int(batch.NumRows()))
		})
	}), nil
}

func (s *sorter) writeRuns(rows array.RecordReader, file *spill.File) (runs []*spill.Run, err error) {
	write := func() error {
		run, err := file.WriteRun(func(add func(arrow.RecordBatch) error) error { return s.giveUpTo(nil, add) })
		runs = append(runs, run)
		return err
	}
	err = parquetio.CopyEach(rows, s.schema, func(batch arrow.RecordBatch) error {
		if s.hold(batch); s.heldBytes < s.room {
			return nil
		}
		return write()
	})
	if err == nil {
		err = write()
	}
	return runs, err
}

func (s *sorter) hold(batch arrow.RecordBatch) {
	s.held, s.heldBytes = append(s.held, batch.Columns()), s.heldBytes+parquetio.Bytes(batch.Columns())
}

func keysOf(columns []arrow.Array) *array.Binary { return columns[len(columns)-1].(*array.Binary) }

// giveUpTo hands on the held rows whose keys are at most bound, in order and in small batches. With no
// bound it hands on all.
func (s *sorter) giveUpTo(bound []byte, give func(arrow.RecordBatch) error) error {
	if len(s.held) == 0 {
		return nil
	}
	columns, err := parquetio.Concatenate(s.held)
	if s.held, s.heldBytes = nil, 0; err != nil {
		return err
	}
	keys := keysOf(columns)
	order := make([]int32, keys.Len())
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(keys.Value(int(a)), keys.Value(int(b))) })
	all := array.NewRecordBatch(s.schema, columns, int64(len(order)))
	ready := sort.Search(len(order), func(i int) bool {
		return bound != nil && bytes.Compare(keys.Value(int(order[i])), bound) > 0
	})
	if ready < len(order) {
		s.hold(parquetio.Gather(all, order[ready:]))
	}
	for piece := range parquetio.Pieces(parquetio.Gather(all, order[:ready]), s.room/mostRuns) {
		s.longest = max(s.longest, parquetio.Bytes(piece.Columns()))
		if err := give(piece); err != nil {
			return err
		}
	}
	return nil
}

// cursor is a run, and the last key that was read from it.
type cursor struct {
	run  *spill.Run
	last []byte
}

// merge always reads on in the run that is furthest behind. No row that is still to be read can come before
// that run's last key, so the rows up to it are ready.
func (s *sorter) merge(ctx context.Context, runs []*spill.Run, give func(arrow.RecordBatch) error) error {
	var open []*cursor
	for _, run := range runs {
		open = append(open, &cursor{run: run})
	}
	for carried := int64(0); len(open) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		behind := slices.MinFunc(open, func(a, b *cursor) int { return bytes.Compare(a.last, b.last) })
		if behind.last != nil && s.heldBytes-carried >= s.room/2 {
			if err := s.giveUpTo(behind.last, give); err != nil {
				return err
			}
			carried = s.heldBytes
		}
		batch, err := behind.run.Next()
		if err != nil {
			return err
		}
		if batch == nil {
			open = slices.DeleteFunc(open, func(c *cursor) bool { return c == behind })
			continue
		}
		s.hold(batch)
		behind.last = append([]byte{}, keysOf(batch.Columns()).Value(int(batch.NumRows())-1)...)
	}
	return s.giveUpTo(nil, give)
}
