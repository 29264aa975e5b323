package planner_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/refresher/refresher/planner"
)

// series joins a format for each number from 1 to n. In it @ is the number, and # the one before.
func series(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.NewReplacer("@", fmt.Sprint(i+1), "#", fmt.Sprint(i)).Replace(format)
	}
	return strings.Join(parts, separator)
}

func nested(n int, format string) string {
	sql := "c0"
	for range n {
		sql = fmt.Sprintf(format, sql)
	}
	return "select " + sql + " as y from t"
}

func doublingCTEs(n int, setting string) string {
	return "with v0 as (select c0 from t), " +
		series(n, "v@ as "+setting+" (select a.c0 from v# a join v# b using (c0))", ", ") + fmt.Sprint(" from v", n)
}

// stacked has n CTEs on top of one another. In step, v# is the one below.
func stacked(n int, step string) string {
	return "with v0 as (select c0, c1 as x from t), " + series(n, "v@ as ("+step+")", ", ") +
		fmt.Sprint(" select count(*) as n from v", n)
}

// Without their limits, most of these would take hours and all memory.
func TestQueriesThatBlowUpAreRefused(t *testing.T) {
	p, columns := open(t), series(41, "c# INTEGER", "; ")
	list := func(n int) string { return "(" + series(n, "c@", ", ") + ")" }
	grouped := func(by string) string { return "select count(*) as n from t group by " + by }
	const sets, copies = "more than 1024 grouping sets", "grows by more than 100000 terms"
	const wide = "more than 10000 columns"
	for _, c := range []struct{ sql, want string }{
		{grouped("cube" + list(15)), sets},
		{grouped("CUBE /* of */ " + list(40)), sets},
		{grouped("c0, cube" + list(6) + ", cube" + list(5) + " having n > 1"), sets},
		{grouped(series(8, "rollup"+list(9), ", ")), sets},
		{grouped("grouping sets (cube" + list(10) + ", (c0, c1))"), sets},
		{grouped("grouping sets (" + series(1025, "(c1)", ", ") + ")"), sets},
		{grouped("cube /* /* nested */ */ " + list(11)), sets},
		{"select (" + grouped("cube"+list(15)) + " limit 1) as n", sets},
		{series(3, grouped("cube"+list(9)), " union all "), sets},
		{"select c0 as a0, " + series(26, "a# + a# as a@", ", ") + " from t", copies},
		{"from (select c0 as a0, " + series(70, "a# + a# as a@", ", ") + " from t) limit 1", copies},
		{nested(40, "nullif(%s, 1)"), copies},
		{nested(40, "(%s between 0 and 1)::int"), copies},
		{nested(40, "case %s when 1 then 2 when 2 then 3 end"), copies},
		{doublingCTEs(30, "not materialized"), copies},
		{doublingCTEs(30, "") + " limit 1", copies},
		{stacked(30, "select *, * from v#"), wide},
		{stacked(30, "from v# a join v# b using (c0)"), wide},
		{stacked(30, "select a.*, b.* from v# a semi join t on true, v# b"), wide},
		{stacked(30, "select columns(*), columns('.*') from v# union all select *, * from v#"), wide},
		{stacked(30, "select {a: x, b: x} as x from v#"), wide},
		{stacked(30, "select row(v, v) as x from v# v"), wide},
		{stacked(30, "select * replace ([{a: x, b: coalesce(x, x)}] as x) from v#"), wide},
		{stacked(30, "select struct_pack(*columns(*)) as x@, * from v#"), wide},
		{stacked(30, "select {a: (select x from v#), b: case when true then x end} as x from v#"), wide},
		{"select exists (" + stacked(30, "select *, * from v#") + ") as found", wide},
		{"with v as (select " + series(240, "*", ", ") + " from t) " + series(110, "from v", " union all "),
			"more than 1000000 columns together"},

		{stacked(20, "from v# a join v# b using (c0, x)"), ""},
		{stacked(20, "from v# a natural join v# b"), ""},
		{stacked(20, "select a.*, b.* exclude (c0, x) from v# a, v# b"), ""},
		{stacked(20, "select columns('c0'), columns('x') from v#"), ""},
		{stacked(20, "select {a: hash(x), b: hash(x)} as x from v#"), ""},
		{stacked(20, "select {a: y.a, b: y['b']}.a as x from (select {a: x, b: x} as y from v#)"), ""},
		{grouped("cube" + list(4) + ", rollup" + list(2) + " order by " + series(20, "n", ", ")), ""},
		{grouped("cube((" + series(20, "c@", ", ") + "), coalesce" + list(20) + ")"), ""},
		{"select 'group by cube" + list(15) + "' as text", ""},
		// These are the table's columns, and not the aliases.
		{"select " + series(40, "c# + c# as c@", ", ") + " from t", ""},
		{"select c0 as a0, " + series(40, "a# + 1 as a@", ", ") + " from t", ""},
		{nested(40, "case when c1 = 1 then 2 when c1 = 2 then 3 else %s end"), ""},
		{doublingCTEs(20, ""), ""},
		{doublingCTEs(20, "materialized") + " limit 1", ""},
		{"with v0 as (from t), " + series(150, "v@ as (select c0 + 1 as c0 from v#)", ", ") + " from v150 limit 1", ""},
	} {
		_, err := plan(p, c.sql, columns, planner.AdHoc)
		fault, refused := errors.AsType[*planner.Error](err)
		if c.want == "" && err != nil || c.want != "" && (!refused || !strings.Contains(fault.Message, c.want)) {
			t.Errorf("%.120s: got %v, want %q", c.sql, err, c.want)
		}
	}
}

func TestLimitsHoldThroughViews(t *testing.T) {
	p := open(t)
	cube := "select count(*) as n from t group by cube(" + series(9, "c@", ", ") + ")"
	_, err := p.ParseWithViews(t.Context(), "from v1, v2, v3", func(name []string) *planner.View {
		if name[0] == "t" {
			return nil
		}
		return &planner.View{Name: name[0], SQL: cube, Offset: 1000}
	})
	if err == nil || !strings.Contains(err.Error(), "grouping sets") {
		t.Errorf("got %v", err)
	}
}
