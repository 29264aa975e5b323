package parquetio

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/refresher/refresher/internal/budget"
)

// A lookup of one key costs one footer and one row group. Both are the same
// size for every output of up to steadyRows rows. Beyond that they grow with
// the fifth root of the rows written, 1.6 times for ten times the data, so that
// large outputs get large files while a lookup stays nearly as cheap.
const (
	baseGroupRows  = 4096
	baseFileGroups = 6
	steadyRows     = 250_000
	// smallGroups is how many small row groups take the place of one.
	smallGroups = 8
	// footerPerChunk is about what one column of one row group adds to a footer.
	footerPerChunk = 100
	// pieceOverhead is about what an array takes in memory besides its values.
	pieceOverhead = 256
	// Encoding is slower than the kernel, so several files are under way at once.
	encodedAtOnce = 3
)

// WriteOptions configure a Writer. Only Done is required.
type WriteOptions struct {
	// Done receives each finished file, in order, from within Write or Flush.
	Done func(Written) error
	// Observe sees each row group, with the Number of its file.
	Observe func(file int, group arrow.RecordBatch)
	// Codec is zstd when nil.
	Codec *compress.Compression
	// FileBytes ends a file once it is this large. The default is the budget's, and the most is twice that,
	// or a 32nd of the limit.
	FileBytes int64
	// Single writes one file in large row groups, for data that is read whole.
	Single bool
	// Scattered writes small row groups, for data that is looked up by many keys at once.
	Scattered bool
	// Scratch, if set, is the number of rows in a row group of data that is read once, in long stretches. Its files
	// are large, and quick to write rather than small.
	Scratch int64
	// Portable keeps to plain and dictionary encoding, for files that other engines read.
	Portable bool
}

// Written is a finished Parquet file.
type Written struct {
	// Number counts a Writer's files from 0.
	Number   int
	Data     []byte
	Metadata *metadata.FileMetaData
}

// Writer turns a stream of batches into Parquet files, keeping the rows' order.
// A file is built in memory, so that storing it is one request that can be
// repeated.
type Writer struct {
	schema  *arrow.Schema
	options WriteOptions

	pending      [][]arrow.Array // by column: the pieces of the next row group
	pendingRows  int64
	pendingBytes int64

	// file takes row groups. Those that are full may still be being encoded.
	file  *encoder
	full  []*encoder
	files int
	// backlog is in bytes of row groups that wait to be encoded.
	backlog budget.Account
	written int64
}

// NewWriter returns a Writer of files with the given schema.
func NewWriter(schema *arrow.Schema, options WriteOptions) *Writer {
	shares := budget.Current()
	if options.FileBytes <= 0 {
		options.FileBytes = shares.File
	}
	options.FileBytes = min(options.FileBytes, max(2*shares.File, shares.Limit/32))
	return &Writer{schema: schema, options: options, pending: make([][]arrow.Array, schema.NumFields())}
}

// Copy converts a batch to schema, column by column, and moves it to the Go
// heap. The result stays valid after the original is released.
func Copy(batch arrow.RecordBatch, schema *arrow.Schema) (arrow.RecordBatch, error) {
	if int(batch.NumCols()) != schema.NumFields() {
		return nil, fmt.Errorf("got %d columns, want %d", batch.NumCols(), schema.NumFields())
	}
	columns := make([]arrow.Array, schema.NumFields())
	for i, column := range batch.Columns() {
		field := schema.Field(i)
		copied, err := array.Concatenate([]arrow.Array{column}, memory.DefaultAllocator)
		if err == nil {
			columns[i], err = Convert(copied, field.Type)
		}
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
	}
	return array.NewRecordBatch(schema, columns, batch.NumRows()), nil
}

// Gather returns the given rows of a batch, in the given order.
func Gather(batch arrow.RecordBatch, rows []int32) arrow.RecordBatch {
	if int64(len(rows)) == batch.NumRows() && slices.IsSorted(rows) {
		return batch
	}
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		columns[i] = array.MakeFromData(gather(column.Data(), rows))
	}
	return array.NewRecordBatch(batch.Schema(), columns, int64(len(rows)))
}

// Write adds rows. The batch must have the Writer's types and be on the Go
// heap, as the result of Copy is.
func (w *Writer) Write(batch arrow.RecordBatch) error {
	for piece := range Pieces(batch, budget.Current().Batch/2) {
		if err := w.add(piece); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) add(batch arrow.RecordBatch) error {
	size, rows := Bytes(batch.Columns()), batch.NumRows()
	for from := int64(0); from < rows; {
		to := min(rows, from+w.groupRows()-w.pendingRows)
		for i, column := range batch.Columns() {
			w.pending[i] = append(w.pending[i], array.NewSlice(column, from, to))
		}
		w.pendingRows += to - from
		w.pendingBytes += size*(to-from)/rows + pieceOverhead*batch.NumCols()
		from = to
		if w.pendingRows < w.groupRows() && w.pendingBytes < w.groupBytes() {
			continue
		}
		if err := w.writeGroup(); err != nil {
			return err
		}
		if w.fileIsFull() {
			if err := w.endFile(encodedAtOnce - 1); err != nil {
				return err
			}
		}
	}
	return nil
}

// Buffered estimates the memory that Flush would free.
func (w *Writer) Buffered() int64 {
	bytes := w.pendingBytes + w.file.held()
	for _, file := range w.full {
		bytes += file.held()
	}
	return bytes
}

// Flush finishes the current file, if it has rows. Later rows start another.
func (w *Writer) Flush() error {
	if err := w.writeGroup(); err != nil {
		return err
	}
	return w.endFile(0)
}

// endFile hands on the full files, but for the newest few.
func (w *Writer) endFile(few int) error {
	if w.file != nil {
		w.file, w.full = nil, append(w.full, w.file)
	}
	for len(w.full) > few {
		file, err := w.full[0].finish()
		if w.full = slices.Delete(w.full, 0, 1); err != nil {
			return fmt.Errorf("write Parquet file: %w", err)
		}
		if err := w.options.Done(file); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) growth() float64 {
	return math.Pow(max(1, float64(w.written)/steadyRows), 0.2)
}

func (w *Writer) groupRows() int64 {
	if w.options.Single {
		return 1 << 20
	}
	return cmp.Or(w.options.Scratch, int64(baseGroupRows*w.growth()/w.split()))
}

// groupBytes is a batch, or more where many columns would make each one's chunk too short to repay its header,
// its statistics and its compression.
func (w *Writer) groupBytes() int64 {
	const leastChunk, most = 16 << 10, 16 << 20
	shares := budget.Current()
	return max(shares.Batch, min(leastChunk*int64(w.schema.NumFields()), most, 4*shares.Batch))
}

// split is the number of row groups that hold the rows of an ordinary one.
func (w *Writer) split() float64 {
	if w.options.Scattered {
		return smallGroups
	}
	return 1
}

// fileIsFull ends a file before its footer costs more than half a row group.
func (w *Writer) fileIsFull() bool {
	if w.options.Single {
		return false
	}
	size, groups := w.file.size(), w.file.groups
	footer := int64(groups * w.schema.NumFields() * footerPerChunk)
	enoughGroups := w.options.Scratch == 0 && float64(groups) >= baseFileGroups*w.growth()*w.split()
	return size >= w.options.FileBytes || enoughGroups && 2*footer > size/int64(groups)
}

func (w *Writer) writeGroup() error {
	if w.pendingRows == 0 {
		return nil
	}
	group, err := w.takePending()
	if err != nil {
		return err
	}
	// Before the background has the group: an array counts its NULLs when first asked, with no lock.
	if number := w.files; w.options.Observe != nil {
		if w.file != nil {
			number = w.file.number
		}
		w.options.Observe(number, group)
	}
	if w.file != nil {
		w.file.add(group, &w.backlog)
	} else if w.file, err = newEncoder(w.files, group, w.options); err != nil {
		return fmt.Errorf("start Parquet file: %w", err)
	} else {
		w.files++
	}
	w.written += group.NumRows()
	return nil
}

func (w *Writer) takePending() (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, len(w.pending))
	for i, pieces := range w.pending {
		column, err := array.Concatenate(pieces, memory.DefaultAllocator)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", w.schema.Field(i).Name, err)
		}
		columns[i], w.pending[i] = column, nil
	}
	group := array.NewRecordBatch(w.schema, columns, w.pendingRows)
	w.pendingRows, w.pendingBytes = 0, 0
	return group, nil
}
