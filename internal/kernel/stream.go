package kernel

// #include "capi.h"
import "C"

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/refresher/refresher/internal/sq"
)

// Stream runs a query on a connection of its own, so that the kernel can be
// used, and other streams read, while this one is open. UUIDs come out as text.
func (k *Kernel) Stream(ctx context.Context, query sq.SQL) (array.RecordReader, error) {
	if err := runnable(ctx, query); err != nil {
		return nil, err
	}
	c := &cursor{query: query}
	if mapping.Connect(k.db, &c.conn) != mapping.StateSuccess {
		return nil, errors.New("cannot connect to the kernel")
	}
	s := &stream{ctx: ctx, cursor: c}
	s.refs.Store(1)
	if !s.advance(c.start) {
		s.Release()
		return nil, s.err
	}
	s.schema = c.exporter.schema
	return s, nil
}

type stream struct {
	ctx    context.Context // Next takes none
	refs   atomic.Int64
	schema *arrow.Schema
	// cursor is nil once it is left to an abandoned call.
	cursor *cursor
	err    error
	done   bool
}

// advance makes a call on the cursor, and reports whether it succeeded.
func (s *stream) advance(step func() error) bool {
	var err error
	c := s.cursor
	if !(call{run: func() { err = step() }, interrupt: c.interrupt, free: c.close}).await(s.ctx) {
		s.cursor, s.err = nil, s.ctx.Err()
	} else if err != nil {
		s.err = cmp.Or(s.ctx.Err(), err)
	}
	return s.err == nil
}

func (s *stream) Next() bool {
	if s.done {
		return false
	}
	if s.done = s.ctx.Err() != nil || !s.advance(s.cursor.next) || s.cursor.batch == nil; s.done {
		s.err = cmp.Or(s.ctx.Err(), s.err)
	}
	return !s.done
}

func (s *stream) RecordBatch() arrow.RecordBatch {
	if s.done {
		return nil
	}
	return s.cursor.batch
}

func (s *stream) Schema() *arrow.Schema     { return s.schema }
func (s *stream) Record() arrow.RecordBatch { return s.RecordBatch() }
func (s *stream) Err() error                { return s.err }
func (s *stream) Retain()                   { s.refs.Add(1) }

func (s *stream) Release() {
	if s.refs.Add(-1) != 0 || s.cursor == nil {
		return
	}
	// Closing waits for the threads that compute ahead, and one of them may be inside an expression.
	s.cursor.interrupt()
	call{run: s.cursor.close, interrupt: func() {}, free: func() {}}.await(s.ctx)
}

// cursor is what a stream holds in DuckDB.
type cursor struct {
	query     sq.SQL
	conn      mapping.Connection
	statement mapping.PreparedStatement
	result    mapping.Result
	exporter  exporter
	// batch is nil at the end of the result.
	batch arrow.RecordBatch
}

func (c *cursor) start() (err error) {
	if mapping.Prepare(c.conn, string(c.query), &c.statement) != mapping.StateSuccess {
		return newError(mapping.PrepareError(c.statement), c.query)
	}
	var result mapping.Result // cgo may not be given memory that holds Go pointers
	failed := C.duckdb_execute_prepared_streaming(c.statement.Ptr, cResult(&result)) != 0
	if c.result = result; failed {
		return resultError(&result, c.query)
	}
	c.exporter, err = newExporter(&result)
	return err
}

func (c *cursor) next() (err error) {
	c.drop()
	result := c.result
	if c.batch, err = c.exporter.next(&result); c.batch == nil && err == nil && mapping.ResultError(&result) != "" {
		return resultError(&result, c.query)
	}
	return err
}

func (c *cursor) interrupt() { mapping.Interrupt(c.conn) }

func (c *cursor) drop() {
	if c.batch != nil {
		c.batch.Release()
		c.batch = nil
	}
}

func (c *cursor) close() {
	c.drop()
	c.exporter.close()
	result := c.result
	mapping.DestroyResult(&result)
	mapping.DestroyPrepare(&c.statement)
	mapping.Disconnect(&c.conn)
}

// exporter turns the chunks of a result into Arrow batches.
type exporter struct {
	options unsafe.Pointer
	schema  *arrow.Schema
	// left is the rest of the last chunk.
	left pieces
}

func newExporter(result *mapping.Result) (e exporter, err error) {
	count := mapping.ColumnCount(result)
	types, names := make([]unsafe.Pointer, count), make([]*C.char, count)
	for i := range count {
		logical := mapping.ColumnLogicalType(result, i)
		defer mapping.DestroyLogicalType(&logical)
		types[i], names[i] = logical.Ptr, C.CString(mapping.ColumnName(result, i))
		defer C.free(unsafe.Pointer(names[i]))
	}
	e.options = C.duckdb_result_get_arrow_options(cResult(result))
	var schema cdata.CArrowSchema
	//nolint:gocritic // in cgo's own code
	failure := C.duckdb_to_arrow_schema(e.options, &types[0], &names[0], C.idx_t(count), unsafe.Pointer(&schema))
	if err := takeError(failure); err != nil {
		return e, err
	}
	e.schema, err = cdata.ImportCArrowSchema(&schema)
	return e, err
}

// next returns nil at the end of the result.
func (e *exporter) next(result *mapping.Result) (_ arrow.RecordBatch, err error) {
	if len(e.left.ends) == 0 {
		chunk := fetch(result)
		if chunk.Ptr == nil {
			return nil, nil
		}
		if e.left, err = cut(chunk, func(column int) string { return e.schema.Field(column).Name }); err != nil {
			return nil, err
		}
	}
	var data cdata.CArrowArray
	options := e.options
	e.left.next(func(piece mapping.DataChunk) {
		//nolint:gocritic // in cgo's own code
		err = takeError(C.duckdb_data_chunk_to_arrow(options, piece.Ptr, unsafe.Pointer(&data)))
	})
	if err != nil {
		return nil, err
	}
	return cdata.ImportCRecordBatchWithSchema(&data, e.schema)
}

func (e *exporter) close() {
	e.left.close()
	options := e.options
	C.duckdb_destroy_arrow_options(&options) //nolint:gocritic // in cgo's own code
}

func readText(result *mapping.Result) (rows [][]string, err error) {
	e, err := newExporter(result)
	defer e.close()
	for err == nil {
		var batch arrow.RecordBatch
		if batch, err = e.next(result); batch == nil {
			break
		}
		for i := range int(batch.NumRows()) {
			row := make([]string, batch.NumCols())
			for j, column := range batch.Columns() {
				if column.IsValid(i) {
					row[j] = strings.Clone(column.ValueStr(i))
				}
			}
			rows = append(rows, row)
		}
		batch.Release()
	}
	return rows, err
}

func cResult(result *mapping.Result) *C.duckdb_result {
	return (*C.duckdb_result)(unsafe.Pointer(result))
}

func fetch(result *mapping.Result) mapping.DataChunk {
	return mapping.DataChunk{Ptr: C.duckdb_fetch_chunk(*cResult(result))}
}

func takeError(handle unsafe.Pointer) error {
	data := mapping.ErrorData{Ptr: handle}
	defer mapping.DestroyErrorData(&data)
	if handle == nil || !mapping.ErrorDataHasError(data) {
		return nil
	}
	return newError(mapping.ErrorDataMessage(data), "")
}
