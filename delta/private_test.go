package delta_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/planner"
)

func TestNoIndexHoldsTheValueOfAVariable(t *testing.T) {
	const written = "select count(*) as n from big b join small s on '${SALT}' || b.name = '${SALT}' || s.name"
	for _, values := range [][]string{nil, {"pepper"}} {
		const rows = `create table %s as select i, 'K' || i as name from range(%d) r(i)`
		w := newWorld(t, fmt.Sprintf(rows, "big", 17000), fmt.Sprintf(rows, "small", 100))
		sql := strings.ReplaceAll(written, "${SALT}", "pepper")
		query := must(w.planner.Parse(ctx, sql))
		query.HideValues([]string{written}, values)
		schema := w.source([]string{"big"}).rows.Schema()
		plan := must(w.planner.Plan(ctx, query, []*arrow.Schema{schema, schema}, planner.Auto))
		d := &table{w: w, sql: sql, plan: plan}
		d.step(t)
		if out := d.step(t, "delete from small where i = 7"); len(out.Recomputed) > 0 || d.String() != "99" {
			t.Errorf("the table has %s, and recomputed %v", d, out.Recomputed)
		}
		if indexed := bytes.Contains(d.metadata, []byte(`"built"`)); indexed != (values == nil) {
			t.Errorf("with the values %q, the metadata is %s", values, d.metadata)
		}
	}
}

// A division is stored, and its bounds are keys.
func TestNoBoundHoldsTheValueOfAVariable(t *testing.T) {
	const written = "select a.i from t a join t b on '${SALT}' || a.name = '${SALT}' || b.name"
	w := newWorld(t, "create table t as select i, 'K' || i as name from range(100) r(i)")
	schema, sample := w.source([]string{"t"}).rows.Schema(), w.sample("t")
	for _, values := range [][]string{nil, {"pepper"}} {
		query := must(w.planner.Parse(ctx, strings.ReplaceAll(written, "${SALT}", "pepper")))
		query.HideValues([]string{written}, values)
		plan := must(w.planner.Plan(ctx, query, []*arrow.Schema{schema}, planner.Auto))
		splits, _ := plan.Splits(planner.SplitFor{Rows: []int64{sample.Of}})
		goal := delta.Goal{Few: 3, Many: 3, Build: true}
		division, _, err := w.engine.Divide(ctx, plan, splits[0].Tree, []delta.Sample{sample}, goal)
		stored := fmt.Sprint(splits[0].Key, division.Bounds)
		if err != nil || division.Shards != 3 || strings.Contains(stored, "pepper") != (values == nil) {
			t.Errorf("with the values %q, there are %d shards by %s: %v", values, division.Shards, stored, err)
		}
	}
}
