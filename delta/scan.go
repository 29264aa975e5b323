package delta

import (
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// scan reads a source. It keeps nothing: the source's own files serve lookups, or
// else an arrangement that all tables share.
//
// A rewrite of a file shows up as all of its rows deleted and most of them
// inserted again. Those cancel here, in the columns that the query reads. Other
// changes are consolidated only once filters have thinned them, and appends never.
type scan struct{ at }

func (s scan) change() rel {
	source := s.job.Sources[s.n.Source]
	if source.ChangeSize() == 0 {
		return s.empty(s.n.Cols)
	}
	open := func() (array.RecordReader, error) { return source.Change(s.ctx, s.n.Fields) }
	shape, tells := source.(shaped)
	if !tells || shape.Rewritten() {
		return s.loadZSet(open, s.n.Cols)
	}
	changed := s.loadWeighted(open, s.n.Cols)
	changed.unit = changed.unit || shape.AppendOnly()
	return changed
}

// shaped is a source that can tell from its metadata what its change is like.
type shaped interface {
	// Rewritten is false if no row is in the change merely because it was copied,
	// or because it came and went.
	Rewritten() bool
	// AppendOnly is true if every weight is 1.
	AppendOnly() bool
}

func (s scan) rows(p probe) rel {
	return s.readOnce("scan "+strconv.Itoa(s.n.Index), p, func() rel {
		source := s.job.Sources[s.n.Source]
		if p.isAll() || p.keys == noKeys {
			table, size := s.readMost(source, s.n.Fields, s.columns(s.n.Cols), s.filter(p, s.n.Cols, s.n.Fields, inTable))
			return s.rowsOf(table, s.n.Cols, size)
		}
		return s.keyed(p, func() rel {
			where := s.filter(p, s.n.Cols, s.n.Fields, inTable)
			return s.loadRows(func() (array.RecordReader, error) { return source.Rows(s.ctx, s.n.Fields, where) }, s.n.Cols)
		})
	})
}

// constant is a list of values, or the one row that holds the clock.
type constant struct{ at }

func (c constant) change() rel {
	if c.n.Op == ir.Values {
		return c.empty(c.n.Cols)
	}
	return c.minus(c.values(clock(c.job.Now)), c.values(clock(c.job.Previous)))
}

func (c constant) rows(probe) rel {
	if c.n.Op == ir.Values {
		return c.values(c.n.SQL)
	}
	return c.values(clock(c.job.Now))
}

func clock(t time.Time) sq.SQL { return sq.Select{List: []sq.SQL{sq.Time(t)}}.SQL() }

// values has the rows of a query, as the node's own columns.
func (a at) values(query sq.SQL) rel { return positional(query, a.n.Cols) }

func positional(query sq.SQL, cols []ir.ID) rel {
	return selectRel(sq.Select{From: sq.F("%s AS v(%s)", query, sq.List(ir.Names(cols)...))}, cols, weightOne)
}
