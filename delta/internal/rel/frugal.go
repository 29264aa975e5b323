package rel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/sq"
)

// The kernel spills, but it works on a fixed number of rows at once: when it sorts or groups, each thread holds
// about heldRows. With long rows that is more than any limit. A frugal workspace has the kernel to itself, with
// one thread. It groups and matches whole rows by their digests, and sorts them outside the kernel.
//
// Some work fails even so: a window over long rows, lists that together do not fit, or any work on rows of which one
// chunk is too much. A paged workspace is a frugal one whose kernel has many times the limit, in paged memory.
const heldRows = 122_880

// try says which of WithinMemory's tries a context belongs to.
type try int

const (
	firstTry try = iota + 1
	frugalTry
	pagedTry
)

// errVeryLong says that a frugal try would be in vain.
var errVeryLong = fmt.Errorf("%w", kernel.ErrOutOfMemory)

type tryKey struct{}

func tryOf(ctx context.Context) try {
	t, _ := ctx.Value(tryKey{}).(try)
	return t
}

// WithinMemory calls work. If that runs out of memory, or meets rows with which it would, it calls it again
// with a context whose workspaces are frugal, and then with one whose workspaces are paged.
func WithinMemory(ctx context.Context, work func(context.Context) error) error {
	if tryOf(ctx) != 0 {
		return work(ctx)
	}
	err := work(context.WithValue(ctx, tryKey{}, firstTry))
	if errors.Is(err, kernel.ErrOutOfMemory) && !errors.Is(err, errVeryLong) {
		err = work(context.WithValue(ctx, tryKey{}, frugalTry))
	}
	if errors.Is(err, kernel.ErrOutOfMemory) && kernel.CanPage() {
		err = work(context.WithValue(ctx, tryKey{}, pagedTry))
	}
	return err
}

// weighed is a stream that looks out for long rows on their way into the kernel.
type weighed struct {
	array.RecordReader
	into        *session
	rows, bytes int64
	err         error
}

func (s *weighed) Next() bool {
	if s.err != nil || !s.RecordReader.Next() {
		return false
	}
	batch, limit := s.RecordBatch(), s.into.pool.options.MemoryLimit
	s.rows, s.bytes = s.rows+batch.NumRows(), s.bytes+parquetio.Bytes(batch.Columns())
	width := s.bytes / max(s.rows, 1)
	held := min(s.rows, heldRows*int64(kernel.Threads(limit))) * width
	if limit == 0 || width < parquetio.LongRow || held < limit/8 {
		return true
	}
	// Work that cannot start again goes on as frugally as it can.
	s.into.frugal = true
	switch try := tryOf(s.into.Ctx); {
	case (try == firstTry || try == frugalTry) && kernel.ChunkRows*width > limit/16 && kernel.CanPage():
		s.err = errVeryLong
	case try == firstTry:
		s.err = kernel.ErrOutOfMemory
	}
	return s.err == nil
}

func (s *weighed) Err() error {
	if s.err != nil {
		return s.err
	}
	return s.RecordReader.Err()
}

// hasManyColumns reports whether the kernel could not copy a table of the plan's in memory.
func (w *Workspace) hasManyColumns() bool {
	limit := w.pool.options.MemoryLimit
	return limit > 0 && int64(w.mostColumns())*kernel.ColumnBytes > limit
}

// mostColumns is about the width of the plan's widest table.
func (w *Workspace) mostColumns() int {
	// The plan of a source index has only columns.
	columns := len(w.Plan.Output)
	if columns == 0 {
		columns = len(w.Plan.Columns)
	}
	for _, source := range w.Plan.Sources {
		columns = max(columns, len(source.Mentioned))
	}
	return columns
}

// moveToDisk exchanges the schema, which is empty, for one in a catalog on disk.
func (w *Workspace) moveToDisk() error {
	name := "$" + rand.Text()
	remove, err := w.kernel.OnDisk(w.Ctx, name)
	if err != nil {
		return err
	}
	inMemory := w.schema
	w.schema, w.leaveDisk = sq.Ident(name, "rows"), remove
	return w.kernel.Run(w.Ctx, "DROP SCHEMA "+inMemory, "CREATE SCHEMA "+w.schema)
}

// RowKey is Identity for grouping or matching whole rows. In a frugal workspace it is one SHA-256 of that.
func (w *Workspace) RowKey(qualifier sq.SQL, cols []ir.ID) []sq.SQL {
	if !w.frugal {
		return w.Identity(qualifier, cols)
	}
	return []sq.SQL{sq.F("unhex(sha256(%s))", kernel.SortKey(w.Identity(qualifier, cols)...))}
}

// sumByDigest is SumWeights without a hash table of whole rows. The first of some equal rows stands for all.
func (w *Workspace) sumByDigest(z Set) Set {
	if !z.isTable {
		z.Query, _ = w.Store(z.Query)
	}
	sums, size := w.Store(sq.Select{
		List: []sq.SQL{"min(rowid) AS first", "CAST(sum(w) AS BIGINT) AS total"},
		From: z.Query, GroupBy: w.RowKey("", z.Cols), Having: "sum(w) <> 0",
	}.SQL())
	if size == 0 {
		return w.Empty(z.Cols)
	}
	z = Select(sq.Select{From: sq.F("%s AS z JOIN %s AS s ON s.first = z.rowid", z.Query, sums)}, z.Cols, "total AS w")
	z.Distinct = true
	return z
}

// OpenSorted is Open for a query whose OrderBy has only expressions over its From, with no direction.
func (w *Workspace) OpenSorted(ctx context.Context, query sq.Select) (array.RecordReader, error) {
	if w.frugal {
		return w.kernel.SortedOutside(ctx, query)
	}
	return w.kernel.Sorted(ctx, query)
}

// EachOfFirst is EachRow for the first rows of a query that suits OpenSorted.
func (w *Workspace) EachOfFirst(rows int, query sq.Select, visit func(values []*string) error) {
	if !w.frugal {
		query.Limit = sq.Int(rows)
		w.EachRow(query.SQL(), visit)
		return
	}
	// For a LIMIT the kernel makes room for several chunks of every column, however few rows there are.
	enough := errors.New("enough rows")
	w.StreamSorted(query, func(sorted array.RecordReader) error {
		err := eachRow(func(values []*string) error {
			if rows--; rows < 0 {
				return enough
			}
			return visit(values)
		})(sorted)
		if errors.Is(err, enough) {
			return nil
		}
		return err
	})
}
