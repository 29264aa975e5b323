package adhoc

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/planner"
)

// Row has the values of a row as text, and as JSON. NULL is nil in both.
type Row struct{ Text, JSON []*string }

// Visit takes the rows of a result, one at a time.
type Visit func(Row) error

// Rows runs a plan's SQL over tables, in the order of Plan.Inputs, and visits the rows of the result in order.
func Rows(
	ctx context.Context, engine *delta.Engine, plan *planner.Plan, tables []zset.Table, now time.Time, visit Visit,
) error {
	var sources []zset.Source
	for _, table := range tables {
		sources = append(sources, zset.Unchanged(table))
	}
	w, result, err := computed(ctx, engine, plan, func(w *rel.Workspace) rel.Set { return w.Whole(sources, now) })
	if err != nil {
		return err
	}
	defer w.Close()
	eachRow(w, result.Query, visit)
	return w.Err
}

// computed returns a result in a workspace, which the caller closes unless there is an error. The result is complete
// before its first row is handed on, so it can be computed again if memory runs out.
func computed(
	ctx context.Context, engine *delta.Engine, plan *planner.Plan, compute func(*rel.Workspace) rel.Set,
) (w *rel.Workspace, result rel.Set, err error) {
	err = delta.WithinMemory(ctx, func(ctx context.Context) error {
		w = engine.Workspace(ctx, plan)
		if result = compute(w); w.Err != nil {
			w.Close()
		}
		return w.Err
	})
	return w, result, err
}

// eachRow visits a relation that has the columns of the plan's output.
func eachRow(w *rel.Workspace, from sq.SQL, visit Visit) {
	list := sq.Each(w.Plan.Output, func(id ir.ID) sq.SQL { return sq.Cast(id.SQL(), sq.Varchar) })
	for _, id := range w.Plan.Output {
		list = append(list, sq.Cast("to_json("+id.SQL()+")", sq.Varchar))
	}
	width := len(w.Plan.Output)
	w.EachRow(sq.Select{List: list, From: from}.SQL(), func(values []*string) error {
		return visit(Row{values[:width], values[width:]})
	})
}

// Object returns a function that makes one JSON object of a Row's JSON, with the given names.
func Object(names []string) func(values []*string) string {
	keys := make([]string, len(names))
	for i, name := range names {
		key, _ := json.Marshal(name) // a string always encodes
		keys[i] = string(key) + ":"
	}
	return func(values []*string) string {
		members := make([]string, len(keys))
		for i, key := range keys {
			if members[i] = key + "null"; values[i] != nil {
				members[i] = key + quoteNonFinite(*values[i])
			}
		}
		return "{" + strings.Join(members, ",") + "}"
	}
}

// stringOrNonFinite matches strings too, so that nothing inside one is matched.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// quoteNonFinite makes strings of the kernel's NaN and Infinity, which JSON lacks.
func quoteNonFinite(value string) string {
	if !strings.Contains(value, "NaN") && !strings.Contains(value, "Infinity") {
		return value
	}
	return stringOrNonFinite.ReplaceAllStringFunc(value, func(token string) string {
		if strings.HasPrefix(token, `"`) {
			return token
		}
		return `"` + token + `"`
	})
}
