package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/refresher/refresher/internal/sq"
)

const limitsWorkload = "limits"

// limitsTrials are shapes of data that are hard on memory, each well past its limit. A scale above 1 changes nothing.
func limitsTrials(o *options) (trials []trial) {
	scale := min(o.scale, 1)
	add := func(name, limit string, rows int64, text sq.SQL, change func(int64) change, tables ...sourceTable) {
		for i, t := range tables {
			tables[i].rows = once(sq.F("SELECT %s FROM range(%s) t(i)", t.rows(0, 1), sq.Int(portion(rows, scale))))
		}
		t := trial{
			name: name, store: o.store, memoryLimit: limit, modes: []string{"auto"}, mostRounds: 1, everyCommand: true,
			data:    dataset{name: name, scale: scale, macros: randomMacros, tables: tables},
			queries: oneQuery(name, text), phases: []phase{{0.07, change}},
		}
		if o.memoryLimit != "" {
			t.memoryLimit = o.memoryLimit
		}
		if len(o.tables) == 0 || slices.Contains(o.tables, name) {
			trials = append(trials, t)
		}
	}
	of := func(name string, columns ...sq.SQL) sourceTable {
		return sourceTable{name, "id", once(sq.List(append([]sq.SQL{"i AS id"}, columns...)...))}
	}
	add("long", "1GiB", 40_000, "SELECT * FROM items", thinItems, of("items", randomText(313)+" AS body"))
	add("longer", "2GiB", 12_000, "SELECT * FROM items", thinItems,
		of("items", sq.F("repeat(%s, 25) AS body", randomText(125))))
	add("wide", "512MiB", 12_000, "SELECT * FROM items", thinItems, of("items", manyColumns(999)...))
	// Nine rows in ten have the same key, and the change is to that key's one partner.
	add("skewed", "512MiB", 2_000_000, "SELECT i.*, o.owner FROM items i JOIN owners o ON o.id = i.owner_id",
		func(int64) change {
			return change{edits: []edit{{"owners", "id = 0", "SELECT id, owner || '+' AS owner FROM gone"}}}
		},
		of("items", "CASE WHEN roll(i, 1, 10) = 0 THEN i ELSE 0 END AS owner_id", randomText(2)+" AS body"),
		of("owners", "'Owner ' || i AS owner"))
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
