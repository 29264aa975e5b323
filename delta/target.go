package delta

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// Result is the change to a table: rows to insert, and places of rows to delete.
type Result struct {
	Inserted, Deleted int64
	// Recomputed names the operators that went over all of their input, although
	// the refresh was not a rebuild, or because the query has no operators.
	Recomputed []string
	// StateChanged is set if runs were written.
	StateChanged bool
	// Notes are to be stored with the state, for the next refresh.
	Notes []byte

	workspace        *workspace
	change           rel
	inserts, deletes sq.SQL
}

// Inserts streams the new rows, sorted. It has the columns of Plan.Schema, but
// UUID and fixed values come as binary, and nested fields may be named otherwise.
func (r *Result) Inserts(ctx context.Context) (array.RecordReader, error) {
	return r.workspace.kernel.Stream(ctx, r.inserts)
}

// Deletes streams zset.File and zset.Position of the rows to delete, sorted.
func (r *Result) Deletes(ctx context.Context) (array.RecordReader, error) {
	return r.workspace.kernel.Stream(ctx, r.deletes)
}

// Close frees the result. Release its streams first.
func (r *Result) Close() { r.workspace.close() }

// target turns a Z-set into the change to a stored table.
type target struct {
	*workspace
	stored zset.Table
	names  []string
	sortBy []ir.ID
}

var (
	fileColumn     = kernel.Column{Name: sq.Ident(zset.File), Type: sq.Varchar}
	positionColumn = kernel.Column{Name: sq.Ident(zset.Position), Type: sq.BigInt}
)

func newTarget(w *workspace, job Refresh) target {
	t := target{workspace: w, stored: job.Target, names: resultNames(w.plan)}
	order := job.SortBy
	if len(order) == 0 {
		order = w.plan.Key
	}
	for _, name := range order {
		if at := slices.Index(t.names, name); at >= 0 {
			t.sortBy = append(t.sortBy, w.plan.Output[at])
		} else {
			w.check(fmt.Errorf("cannot sort by %q, which is not a column of the result", name))
		}
	}
	return t
}

func resultNames(plan *ir.Plan) (names []string) {
	for _, field := range plan.Result {
		names = append(names, field.Name)
	}
	return names
}

// replace makes the table hold the given rows, where the conditions hold. A new
// table gets them all.
func (t target) replace(rows rel, where []sq.SQL) *Result {
	if t.stored == nil {
		return t.result(rows, "", t.count(rows))
	}
	located, size := t.locate(everything, t.plan.Output)
	change := t.consolidate(t.only(t.minus(rows, t.rowsOf(located, t.plan.Output, size)), rows.cols, where...))
	return t.result(change, located, t.count(change))
}

// apply adds a consolidated change to the table.
func (t target) apply(change rel) *Result {
	var located sq.SQL
	counts := t.count(change)
	if counts.negative > 0 {
		located, _ = t.locate(t.sameKeys(t.only(change, change.cols, "w < 0"), t.sortBy), t.plan.Output)
	}
	return t.result(change, located, counts)
}

// locate loads the stored rows that p asks for, with their places. The table is
// "" if there are none.
func (t target) locate(p probe, cols []ir.ID) (table sq.SQL, size int64) {
	if p.none || t.stored == nil {
		return "", 0
	}
	where := t.filter(p, t.plan.Output, t.names, inTable)
	var names []string
	for _, id := range cols {
		names = append(names, t.names[slices.Index(t.plan.Output, id)])
	}
	table, size = t.load(func() (array.RecordReader, error) {
		return t.stored.Rows(t.ctx, append(names, zset.File, zset.Position), where)
	}, append(t.columns(cols), fileColumn, positionColumn), nil)
	if size == 0 {
		return "", 0
	}
	return table, size
}

func (t target) result(change rel, located sq.SQL, counts weights) *Result {
	r := &Result{workspace: t.workspace, change: change, Inserted: counts.positive, Deleted: counts.negative}
	inserts := sq.Select{From: sq.As(t.copies(change).query, "z"), OrderBy: sq.Each(t.sortBy, func(id ir.ID) sq.SQL { return "z." + id.SQL() })}
	for i, id := range t.plan.Output {
		inserts.List = append(inserts.List, sq.As(sq.Cast("z."+id.SQL(), inTable(t.plan.Type(id))), sq.Ident(t.names[i])))
	}
	r.inserts = inserts.SQL()

	places := []sq.SQL{fileColumn.Name, positionColumn.Name}
	r.deletes = sq.Select{List: []sq.SQL{sq.As("''", places[0]), sq.As("CAST(0 AS BIGINT)", places[1])}, Limit: "0"}.SQL()
	var found int64
	if r.Deleted > 0 && located != "" {
		var table sq.SQL
		table, found = t.store(t.places(change, located, places))
		r.deletes = sq.Select{List: places, From: table, OrderBy: places}.SQL()
	}
	if found != r.Deleted {
		t.check(fmt.Errorf("%w: %d of the %d rows to delete are not in the table", zset.ErrDamagedState, r.Deleted-found, r.Deleted))
	}
	return r
}

// places picks, for each deleted row, as many of its stored copies as its weight says.
func (t target) places(change rel, located sq.SQL, places []sq.SQL) sq.SQL {
	deleted := sq.Select{List: []sq.SQL{"*", "row_number() OVER () AS id"}, From: change.query, Where: []sq.SQL{"w < 0"}}
	var on []sq.SQL
	theirs := t.identity("s.", change.cols)
	for i, ours := range t.identity("d.", change.cols) {
		on = append(on, sq.Same(ours, theirs[i]))
	}
	return sq.Select{
		List:    places,
		From:    sq.F("%s AS s JOIN %s AS d ON %s", located, deleted.SQL(), sq.And(on...)),
		Qualify: sq.F("row_number() OVER (PARTITION BY d.id ORDER BY %s) <= -d.w", sq.List(places...)),
	}.SQL()
}
