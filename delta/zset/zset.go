// Package zset declares how Z-sets move between the lake, the operators and
// the state: as streams of Arrow record batches.
//
// A Z-set is a set of rows, each with an integer weight: +1 is an inserted row,
// -1 a deleted one, and an update is both. A stream need not be consolidated:
// the same row may come several times, and its weights add up.
//
// The package is apart from delta so that storage code can implement its interfaces
// without linking the SQL kernel. The caller releases every reader it is given.
package zset

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Names of the columns that are not part of a row.
const (
	// Weight is the last column of a Z-set stream, an int64.
	Weight = "__refresher_weight"
	// File is the location of the data file that holds a row, a string.
	File = "__refresher_file"
	// Position is a row's ordinal in its data file, an int64 counted from 0.
	Position = "__refresher_position"
)

// ErrDamagedState reports state that is missing, fails its checksum or
// contradicts the change applied to it. The cure is a rebuild.
var ErrDamagedState = errors.New("state is damaged")

// Filter says which rows a reader needs. It is a hint for pruning: a reader
// must return every row that passes, and may return others. The zero Filter
// passes every row.
//
// Its columns are top-level booleans, integers, decimals, dates, times,
// timestamps, strings or binaries (which stand for UUID and fixed too).
type Filter struct {
	// Keys passes the rows that equal one of its rows in the columns it names.
	// NULL equals NULL. It is nil when there is no such condition.
	Keys arrow.RecordBatch
	// ManyKeys takes the place of Keys where those would not fit in memory.
	ManyKeys *KeyStream
	// Ranges must all hold. A NULL is in no range.
	Ranges []Range
}

// KeyFields returns the columns of Keys or ManyKeys.
func (f Filter) KeyFields() []arrow.Field {
	switch {
	case f.Keys != nil:
		return f.Keys.Schema().Fields()
	case f.ManyKeys != nil:
		return f.ManyKeys.Schema.Fields()
	}
	return nil
}

// KeyStream is keys that can be read any number of times.
type KeyStream struct {
	Schema *arrow.Schema
	// Each hands use the columns of one batch after another. They last until it returns.
	Each func(use func(columns []arrow.Array)) error
}

// Range bounds one column.
type Range struct {
	Column string
	// Bounds has the column's type and two elements, the least and the greatest
	// value that pass. A null element leaves that side open.
	Bounds arrow.Array
}

// Table is a table pinned at one snapshot.
type Table interface {
	// Rows streams the named columns, in that order, with no weight column.
	// With no columns, the batches still carry their row counts. A table that
	// can be written to also knows the columns File and Position.
	Rows(ctx context.Context, columns []string, where Filter) (array.RecordReader, error)
	// Size estimates the number of rows, from metadata.
	Size() int64
	// RowsRead counts the rows that were examined so far, returned or not.
	RowsRead() int64
}

// Versioned is a Table that can compare itself with another snapshot, from metadata.
type Versioned interface {
	// SameFiles is true only if both would read the same data and delete files for a filter.
	SameFiles(ctx context.Context, other Table, where Filter) (bool, error)
}

// Source is a Table together with its change since the previous refresh.
type Source interface {
	Table
	// Change streams the named columns, then Weight. The pinned rows minus the
	// change are the rows that the previous refresh saw.
	Change(ctx context.Context, columns []string) (array.RecordReader, error)
	// ChangeSize estimates the number of rows in the change, from metadata.
	// It is 0 only if the change is certainly empty.
	ChangeSize() int64
	// Rewritten is false only if no row is in the change merely because it was
	// copied from one file to another, or because it came and went.
	Rewritten() bool
	// CopiedRows estimates the rows that were taken from one file and put in another, from
	// metadata. ChangeSize counts each twice, although most may be as they were.
	CopiedRows() int64
	// AppendOnly is true only if every weight in the change is 1.
	AppendOnly() bool
	// Stage is Rows for a reader that wants most of the table, and reads Parquet
	// faster itself. It may copy any of its files into a local folder, and streams
	// the rows of the others.
	Stage(ctx context.Context, folder string, columns []string, where Filter) ([]Staged, array.RecordReader, error)
}

// Staged is a local copy of some columns of a Parquet file, for a reader that can
// only open local files. The other columns are holes in it.
type Staged struct {
	Location, Path string
	// Columns has the file's name for each column that was asked for.
	Columns []string
	// Deleted returns the positions of the rows that are gone. It is nil if none are.
	Deleted func(context.Context) ([]int64, error)
	Rows    int64
}

// State holds the arrangements of one dynamic table. An arrangement is a named
// Z-set, kept as a few runs that are sorted by its leading columns.
//
// Columns may have any flat or nested Arrow type that Parquet stores exactly.
// Nothing written through State is visible to later refreshes before the
// table's commit.
type State interface {
	// Rows streams an arrangement's columns, Weight last. The reader is nil if
	// the arrangement has no runs.
	Rows(ctx context.Context, name string, where Filter) (array.RecordReader, error)
	// Size is the number of rows in an arrangement's runs.
	Size(name string) int64
	// RowsRead counts the rows that were examined so far, returned or not.
	RowsRead() int64
	// Take removes the newest runs that are worth merging with a new run of the
	// given size, and streams their rows, which the caller must hand to Add.
	// The reader is nil if no run is worth merging.
	Take(ctx context.Context, name string, incoming int64) (array.RecordReader, error)
	// Add stores a run, sorted by its first keys columns. It may be empty.
	Add(ctx context.Context, name string, keys int, rows array.RecordReader) error
	// Drop forgets an arrangement.
	Drop(name string)
}
