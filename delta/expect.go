package delta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Expectations are what a table must be like after a change. If the stored rows met them, it is
// enough to look at the inserted rows, and at the stored rows with the same keys.
//
// NULL is treated as in SQL's constraints: a key with a NULL equals no other, and a check that
// comes out NULL is met.
type Expectations struct {
	// Unique lists keys. Columns are named as in Plan.Schema.
	Unique  [][]string
	NotNull []string
	Checks  []Check
	// MaxDeleteFraction, unless nil, bounds the part of the stored rows that one change removes.
	// An update removes none: with a key, that is a deleted row whose key is inserted again, and
	// without one, each inserted row stands for one.
	MaxDeleteFraction *float64
}

// Check is a condition on a row, bound by package planner.
type Check struct {
	Text  string
	Bound json.RawMessage
}

// Violation is an expectation that a change does not meet.
type Violation struct {
	// Problem names the expectation, and says by how much it is missed.
	Problem string
	// Samples has a few of the rows at fault, each as column=value pairs.
	Samples []string
	// Deletes is set for MaxDeleteFraction.
	Deletes bool
}

// Violations checks the change against the table that it is for, which is nil if it is new. With
// recheck, the stored rows are not taken to have met the expectations.
func (r *Result) Violations(e Expectations, stored zset.Table, recheck bool, now time.Time) ([]Violation, error) {
	w := r.workspace
	x := &inspection{target: target{workspace: w, stored: stored, names: resultNames(w.plan)}, change: r.change}
	if r.unread != nil && (recheck || len(e.Unique) > 0 || e.MaxDeleteFraction != nil) {
		x.change = w.consolidate(w.minus(r.change, r.unread()))
	}
	if e.MaxDeleteFraction != nil && r.Deleted > 0 {
		x.deletes(*e.MaxDeleteFraction, e.Unique, r.Deleted-r.Inserted)
	}
	if recheck && stored != nil && len(e.Unique)+len(e.NotNull)+len(e.Checks) > 0 {
		x.change, x.stored = x.contents(x.plus(x.storedRows(everything, w.plan.Output), x.change)), nil
	}
	for _, name := range e.NotNull {
		x.rows("not_null: "+name+" is NULL in", x.column(name).SQL()+" IS NULL")
	}
	for _, key := range e.Unique {
		x.unique(key)
	}
	for _, check := range e.Checks {
		if err := x.meets(check, now); err != nil {
			return nil, err
		}
	}
	return x.found, w.err
}

// inspection collects the violations of one change.
type inspection struct {
	target
	change rel
	found  []Violation
}

func (x *inspection) column(name string) ir.ID {
	at := slices.Index(x.names, name)
	if at < 0 {
		x.check(fmt.Errorf("cannot check %q, which is not a column of the result", name))
	}
	return x.plan.Output[max(at, 0)]
}

func (x *inspection) key(names []string) (cols []ir.ID) {
	for _, name := range names {
		if id := x.column(name); !slices.Contains(cols, id) {
			cols = append(cols, id)
		}
	}
	return cols
}

func (x *inspection) storedRows(p probe, cols []ir.ID) rel {
	located, size := x.locate(p, cols)
	return x.inside(x.rowsOf(located, cols, size), p)
}

func (x *inspection) meets(check Check, now time.Time) error {
	var expr ir.Expr
	if x.err != nil || !x.check(json.Unmarshal(check.Bound, &expr)) {
		return x.err
	}
	name := "check: " + strings.Join(strings.Fields(check.Text), " ")
	x.rows(name+" is false for", sq.F("CASE WHEN w > 0 THEN (%s) IS FALSE END", x.frozenAt(&expr, now).SQL()))
	if errors.Is(x.err, ErrEvaluation) {
		// It met rows of the result alone, so a rebuild would not help.
		return fmt.Errorf("%s: %s", name, x.err.Error())
	}
	return x.err
}

// rows reports the inserted rows that are at fault.
func (x *inspection) rows(problem string, fault sq.SQL) {
	if bad := x.keep(x.only(x.change, x.change.cols, "w > 0", fault)); !bad.isEmpty() {
		x.report(Violation{Problem: problem + " " + counted(x.count(bad).positive, "row")}, bad, nil)
	}
}

func (x *inspection) unique(names []string) {
	key := x.key(names)
	known := sq.Each(key, func(id ir.ID) sq.SQL { return id.SQL() + " IS NOT NULL" })
	// A key that the change has no more of than before, as after an update, needs no lookup.
	changed := x.only(x.change, key, known...)
	grown := x.keysAbove(changed, 0)
	if x.stored != nil && !grown.isEmpty() {
		grown = x.plus(grown, x.storedRows(x.sameKeys(grown, key), key))
	}
	repeats := x.keysAbove(grown, 1)
	if repeats.isEmpty() {
		return
	}
	few := x.sameKeys(selectRel(sq.Select{From: repeats.query, OrderBy: ir.Names(key), Limit: sq.Int(maxExpectSamples)}, key, "w"), key)
	x.report(Violation{Problem: fmt.Sprintf("unique: (%s) is repeated for %s", strings.Join(names, ", "), counted(repeats.size, "key"))},
		x.contents(x.plus(x.storedRows(few, x.plan.Output), x.inside(x.change, few))), key)
}

// keysAbove has the rows of z, equal as SQL says, whose weights add up to more than a number.
func (x *inspection) keysAbove(z rel, least int) rel {
	if z.isEmpty() {
		return z
	}
	grouped := sq.Select{From: z.query, GroupBy: ir.Names(z.cols), Having: "sum(w) > " + sq.Int(least)}
	return x.keep(selectRel(grouped, z.cols, "CAST(sum(w) AS BIGINT) AS w"))
}

func (x *inspection) deletes(limit float64, keys [][]string, shrink int64) {
	removed, lost := x.only(x.change, x.change.cols, "w < 0"), shrink
	if len(keys) > 0 {
		removed = x.keep(x.outside(removed, x.sameKeys(x.only(x.change, x.change.cols, "w > 0"), x.key(keys[0]))))
		lost = max(lost, x.count(removed).negative)
	}
	// The estimate can only be too low, so rows are counted just before a refusal.
	if lost <= 0 || float64(lost)/float64(x.stored.Size()) <= limit {
		return
	}
	_, size := x.load(func() (array.RecordReader, error) { return x.stored.Rows(x.ctx, nil, zset.Filter{}) }, nil, nil)
	if fraction := float64(lost) / float64(size); fraction > limit {
		problem := fmt.Sprintf("max_delete_fraction: %d of %s would be removed (%.3g%%), and the limit is %.3g%%",
			lost, counted(size, "row"), 100*fraction, 100*limit)
		x.report(Violation{Problem: problem, Deletes: true}, selectRel(sq.Select{From: removed.query}, removed.cols, "-w AS w"), nil)
	}
}
