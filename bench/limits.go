package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/refresher/refresher/internal/sq"
)

const limitsWorkload = "limits"

// leastPromised is the lowest limit for which the bound holds.
const leastPromised = "512MiB"

// hardShape is data that is hard on memory, with queries over it.
type hardShape struct {
	name string
	// limit, if set, is one to run under besides leastPromised.
	limit   string
	rows    int64
	queries string
	change  func(round int64) change
	tables  []sourceTable
}

const (
	copyItems = "-- name: copy\nSELECT * FROM items"
	// Each of these carries a long value through an operator that holds rows.
	documentQueries = `
-- name: latest
SELECT * FROM items QUALIFY row_number() OVER (PARTITION BY doc ORDER BY id DESC) = 1
-- name: joined
SELECT a.id, upper(b.body) AS body FROM items a JOIN items b ON b.id = a.doc WHERE b.body LIKE '%a%'
-- name: windowed
SELECT *, lag(id) OVER (PARTITION BY folder ORDER BY id) AS previous FROM items
-- name: distinct_rows
SELECT DISTINCT doc, body FROM items
-- name: first_rows
SELECT * FROM items ORDER BY doc, id LIMIT 2500
-- name: collected
SELECT folder, string_agg(body, ',' ORDER BY id) AS bodies, max(body) AS last FROM items GROUP BY folder`
	skewedQueries = `
-- name: joined
SELECT i.*, o.owner FROM items i JOIN owners o ON o.id = i.owner_id
-- name: windowed
SELECT *, row_number() OVER (PARTITION BY owner_id ORDER BY body, id) AS nth FROM items
-- name: grouped
SELECT owner_id, count(DISTINCT body) AS bodies, median(id) AS middle FROM items GROUP BY owner_id`
)

func hardShapes() []hardShape {
	of := func(name string, columns ...sq.SQL) sourceTable {
		return sourceTable{name, "id", once(sq.List(append([]sq.SQL{"i AS id"}, columns...)...))}
	}
	items := func(columns ...sq.SQL) []sourceTable { return []sourceTable{of("items", columns...)} }
	body := func(kilobytes int) sq.SQL {
		return sq.F("repeat(%s, %s) AS body", randomText(125), sq.Int(kilobytes/4))
	}
	// The change is to the one partner of the key that nine rows in ten have, and to some of those rows.
	skewedChange := func(round int64) change {
		owner := edit{"owners", "id = 0", "SELECT id, owner || '+' AS owner FROM gone"}
		return change{edits: append(thinItems(round).edits, owner)}
	}
	return []hardShape{
		{"long", "1GiB", 40_000, copyItems, thinItems, items(randomText(313) + " AS body")},
		{"longer", "2GiB", 12_000, copyItems, thinItems, items(body(100))},
		{"longest", "", 400, copyItems, thinItems, items(body(1000))},
		{"documents", "", 3000, documentQueries, thinItems, items("i % 2700 AS doc", "i % 150 AS folder", body(100))},
		{"wide", "", 12_000, copyItems, thinItems, items(manyColumns(999)...)},
		{"skewed", "", 2_500_000, skewedQueries, skewedChange, []sourceTable{
			of("items", "CASE WHEN roll(i, 1, 10) = 0 THEN i ELSE 0 END AS owner_id", randomText(2)+" AS body"),
			of("owners", "'Owner ' || i AS owner"),
		}},
	}
}

// limitsTrials has each shape under each of its limits. A scale above 1 changes nothing.
func limitsTrials(o *options) (trials []trial) {
	scale := min(o.scale, 1)
	for _, s := range hardShapes() {
		if len(o.tables) > 0 && !slices.Contains(o.tables, s.name) {
			continue
		}
		for i, t := range s.tables {
			s.tables[i].rows = once(sq.F("SELECT %s FROM range(%s) t(i)", t.rows(0, 1), sq.Int(portion(s.rows, scale))))
		}
		limits := []string{cmp.Or(o.memoryLimit, leastPromised)}
		if s.limit != "" && o.memoryLimit == "" {
			limits = append(limits, s.limit)
		}
		for _, limit := range limits {
			trials = append(trials, trial{
				name: s.name, store: o.store, memoryLimit: limit, modes: []string{"auto"}, mostRounds: 1,
				data:    dataset{name: s.name, scale: scale, macros: randomMacros, tables: s.tables},
				queries: queriesIn(s.queries), phases: []phase{{0.07, s.change}}, everyCommand: true, chosenByName: true,
			})
		}
	}
	return trials
}

// randomText has 32 characters for each part.
func randomText(parts int) sq.SQL {
	return sq.F("array_to_string(list_transform(range(%s), lambda j: md5(i || ' ' || j)), '')", sq.Int(parts))
}

func manyColumns(count int) (columns []sq.SQL) {
	for c := range count {
		value := sq.F("roll(i, %s, 1000000)", sq.Int(c))
		if c%4 == 0 {
			value = "'value ' || " + value
		}
		columns = append(columns, sq.As(value, "c"+sq.Int(c)))
	}
	return columns
}

// thinItems deletes so many rows of every file that maintain rewrites it, and inserts some again.
func thinItems(round int64) change {
	return change{edits: []edit{
		{"items", drawn("id", round, 0.07), "SELECT * REPLACE (-id - 1 AS id) FROM gone WHERE id % 4 = 0"},
	}}
}

// measureCommands runs the other commands that handle a table's rows.
func (r *rig) measureCommands(ctx context.Context, s *series) error {
	s.Commands = map[string]*process{}
	for _, args := range [][]string{{"maintain"}, {"verify"}, {"query", "FROM " + s.Mode + "." + r.tables[0].Name}} {
		p, err := timeProcess(ctx, r.path("scratch"),
			slices.Concat([]string{silently, r.options.binary, "--config", r.path(s.Mode + ".yaml")}, args)...)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		log.Printf("%s: %s: %.2f s, %.2f s of CPU", r.title(), args[0], p.Seconds, p.CPUSeconds)
		s.Commands[args[0]] = p
	}
	return nil
}
