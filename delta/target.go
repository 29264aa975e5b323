package delta

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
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
	// unread, if set, gives the deleted rows, which change then lacks.
	unread func() rel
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
		return t.result(rows, t.count(rows))
	}
	located, size := t.locate(everything, t.plan.Output)
	change := t.consolidate(t.only(t.minus(rows, t.rowsOf(located, t.plan.Output, size)), rows.cols, where...))
	return t.applyWithin(change, located)
}

// applyWithin is apply for a change whose deleted rows are all among some located ones.
func (t target) applyWithin(change rel, located sq.SQL) *Result {
	return t.result(change, t.count(change), t.placesByValue(t.only(change, change.cols, "w < 0"), located))
}

// apply adds a consolidated change to the table.
func (t target) apply(change rel) *Result {
	counts := t.count(change)
	if counts.negative == 0 {
		return t.result(change, counts)
	}
	deleted := t.only(change, change.cols, "w < 0")
	wanted := t.sameKeys(deleted, t.sortBy)
	var found places
	if t.stored != nil && t.stored.Size() >= fewRows && len(t.sortBy) > 0 && len(t.sortBy) < len(t.names) {
		if found, deleted = t.placesByKey(deleted, wanted); found.size == counts.negative {
			return t.result(change, counts, found)
		}
		wanted = t.sameKeys(deleted, t.sortBy)
	}
	located, _ := t.locate(wanted, t.plan.Output)
	return t.result(change, counts, found, t.placesByValue(deleted, located))
}

func (t target) result(change rel, counts weights, deleted ...places) *Result {
	r := &Result{workspace: t.workspace, change: change, Inserted: counts.positive, Deleted: counts.negative}
	inserts := sq.Select{From: sq.As(t.copies(change).query, "z"), OrderBy: sq.Each(t.sortBy, func(id ir.ID) sq.SQL { return "z." + id.SQL() })}
	for i, id := range t.plan.Output {
		inserts.List = append(inserts.List, sq.As(sq.Cast("z."+id.SQL(), inTable(t.plan.Type(id))), sq.Ident(t.names[i])))
	}
	r.inserts = inserts.SQL()

	tables := []sq.SQL{sq.Select{List: []sq.SQL{sq.As("''", fileColumn.Name), sq.As("CAST(0 AS BIGINT)", positionColumn.Name)}, Limit: "0"}.SQL()}
	var found int64
	for _, some := range deleted {
		if found += some.size; some.size > 0 {
			tables = append(tables, "(FROM "+some.table+")")
		}
	}
	r.deletes = sq.Select{List: placeColumns(), From: sq.UnionAllByName(tables...), OrderBy: placeColumns()}.SQL()
	if found != r.Deleted {
		t.check(fmt.Errorf("%w: %d of the %d rows to delete are not in the table", zset.ErrDamagedState, r.Deleted-found, r.Deleted))
	}
	return r
}
