package scan

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
)

// stripesPerPiece spreads a piece over the table, so that the pieces stay even where a filter prunes most files.
const stripesPerPiece = 4

// Piece is some of a table's row groups. The pieces of one count share no row, and together have them all, in
// whichever processes they are read. It implements [zset.Table].
//
// The files are laid end to end in the order of their locations, and cut into stripes of equally many bytes. The
// stripes are dealt out in turn. A row group goes with the stripe that it would start in if its file's rows were
// equally long. The files' row counts would not do: a Delta checkpoint may lack those that its commits had, and two
// processes may read one version from either.
type Piece struct {
	table         *Table
	number, count int64
	// readBefore is what the table had read when the piece was made.
	readBefore int64
}

// Piece returns one of count, numbered from 0.
func (t *Table) Piece(number, count int) Piece {
	return Piece{t, int64(number), int64(count), t.RowsRead()}
}

// Size estimates the number of rows.
func (p Piece) Size() int64 { return (p.table.Size() + p.count - 1) / p.count }

// RowsRead counts the rows of the table that were decoded since the piece was made.
func (p Piece) RowsRead() int64 { return p.table.RowsRead() - p.readBefore }

// Rows streams the named columns of the rows that may pass where, in no order.
func (p Piece) Rows(ctx context.Context, columns []string, where zset.Filter) (array.RecordReader, error) {
	all, err := p.table.Live(ctx)
	if err != nil {
		return nil, err
	}
	return p.table.rowsIn(ctx, columns, where, p.stripesOf(all))
}

// stripes are those of one piece.
type stripes struct {
	Piece
	bytes int64
	// starts has the number of bytes before each file.
	starts map[string]int64
}

func (p Piece) stripesOf(tasks []Task) *stripes {
	s := &stripes{Piece: p, starts: map[string]int64{}}
	for _, task := range tasks {
		s.starts[task.Data.FilePath()] = max(s.starts[task.Data.FilePath()], lastByte(task.Data)+1)
	}
	var total int64
	for _, location := range slices.Sorted(maps.Keys(s.starts)) {
		s.starts[location], total = total, total+s.starts[location]
	}
	s.bytes = total/(p.count*stripesPerPiece) + 1
	return s
}

func lastByte(file *File) int64 { return max(file.FileSizeBytes()-1, 0) }

// at is the stripe of the place that has a share of a file before it.
func (s *stripes) at(file *File, share float64) int64 {
	return (s.starts[file.FilePath()] + int64(min(share, 1)*float64(lastByte(file)))) / s.bytes
}

// reach reports whether one of the stripes has a part of a file.
func (s *stripes) reach(file *File) bool {
	first, last := s.at(file, 0), s.at(file, 1)
	return (s.number-first%s.count+s.count)%s.count <= last-first
}

// groupsOf tells which row groups of a file of so many rows are the piece's, by their first rows. Without stripes
// it is nil.
func (s *stripes) groupsOf(file *File, rows int64) func(start int64) bool {
	if s == nil {
		return nil
	}
	return func(start int64) bool { return s.at(file, float64(start)/float64(max(rows, 1)))%s.count == s.number }
}
