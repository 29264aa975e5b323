package landing

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/cmd/refresher/internal/landing/decode"
	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/parquetio"
	"github.com/refresher/refresher/internal/sq"
)

// latest is the arrangement that has, for each key, the rank of its last change.
// An event wins if it outranks that: its key's row is then deleted, and unless
// the event is a delete, its own is inserted.
//
//	latest (7, rank 40)   event (7, rank 35, update)   nothing happens
//	latest (7, rank 40)   event (7, rank 50, delete)   the row goes; latest (7, rank 50)
//	latest (7, rank 50)   event (7, rank 45, update)   nothing happens
const latest = "latest"

// apply writes the events of a batch.
func (a *attempt) apply(ctx context.Context) error {
	if err := a.followWidening(ctx); err != nil {
		return err
	}
	inserts, deletes := sq.Select{From: decode.Events}, sq.SQL("")
	if len(a.spec.Key) > 0 {
		var err error
		if inserts, deletes, err = a.merge(ctx); err != nil {
			return err
		}
	}
	if a.converting {
		inserts, deletes = withConverted(inserts, deletes)
	}
	if inserts.From == "" {
		return nil
	}
	return a.write(ctx, inserts, deletes)
}

// merge brings the bookkeeping up to date, and returns the rows to insert and the places of those to delete.
// Both are empty if no row changes.
func (a *attempt) merge(ctx context.Context) (inserts sq.Select, deletes sq.SQL, err error) {
	count, err := a.kernel.Numbers(ctx, "SELECT count(*) FROM "+decode.Events)
	if err != nil || count[0] == 0 && (!a.empties() || a.arrangements.Size(latest) == 0) {
		return inserts, "", err
	}
	won, err := a.findWinners(ctx)
	if err != nil {
		return inserts, "", err
	}
	filled, err := a.fillOmitted(ctx)
	if err != nil || won+filled == 0 && !a.empties() {
		return inserts, "", err
	}
	if deletes, err = a.outdated(ctx); err != nil {
		return inserts, "", err
	}
	return sq.Select{From: "winners", Where: []sq.SQL{"NOT deleted"}}, deletes, a.remember(ctx, won)
}

// empties reports whether this commit has a truncate or a reload, which concerns every key.
func (a *attempt) empties() bool {
	was := a.head.record
	return a.next.Truncate != was.Truncate || a.next.Reload.Count != was.Reload.Count
}

// highest is the condition that a row outranks all others of its key.
func highest(keys, ranks []term) sq.SQL {
	// Of the two events of an update that changes a key's spelling, the delete is the earlier.
	return sq.F("row_number() OVER (PARTITION BY %s ORDER BY %s, deleted) = 1", sq.List(termNames(keys, "")...),
		sq.List(descending(ranks)...))
}

var weight = kernel.Column{Name: sq.Ident(zset.Weight), Type: sq.BigInt}

func latestColumns(keys, ranks []term) []kernel.Column {
	return append(termColumns(slices.Concat(keys, ranks)), weight)
}

// findWinners makes three tables: "incoming" of the events, "contest" of their ranks in order with those
// that are known, and "winners" of the events that come out last.
func (a *attempt) findWinners(ctx context.Context) (int64, error) {
	if _, err := a.kernel.Create(ctx, "incoming", a.rankedEvents()); err != nil {
		return 0, err
	}
	if err := a.loadLatest(ctx, "known", a.unlessEmptied("incoming")); err != nil {
		return 0, err
	}
	err := a.order(ctx, "contest", sq.F("(SELECT %[1]s, deleted, rowid AS id FROM incoming UNION ALL "+
		"SELECT %[1]s, false, -1 FROM known)", sq.List(termNames(a.changeTerms(), "")...)))
	if err != nil {
		return 0, err
	}
	if err := a.checkSnapshotRows(ctx); err != nil {
		return 0, err
	}
	return a.kernel.Create(ctx, "winners",
		"FROM incoming WHERE rowid IN (SELECT id FROM contest WHERE turn = 1 AND NOT truncated)")
}

// unlessEmptied returns a relation of keys, or "" for all keys if the commit concerns them all.
func (a *attempt) unlessEmptied(keys sq.SQL) sq.SQL {
	if a.empties() {
		return ""
	}
	return keys
}

// loadLatest makes a table of what latest has for the keys of a relation, or for all keys.
func (a *attempt) loadLatest(ctx context.Context, table, keys sq.SQL) error {
	return a.loadArranged(ctx, table, latest, latestColumns(a.keyTerms(), a.rankTerms()), a.keyTerms(), keys)
}

// loadArranged makes a table of the rows of an arrangement whose first columns are among those of a relation,
// which must have some. Without a relation, it has all rows.
func (a *attempt) loadArranged(
	ctx context.Context, table sq.SQL, name string, columns []kernel.Column, by []term, wanted sq.SQL,
) error {
	return a.loadTable(ctx, table, columns, func() (_ array.RecordReader, err error) {
		var where zset.Filter
		if wanted != "" && a.arrangements.Size(name) > 0 {
			where, err = a.keyFilter(ctx, sq.Select{Distinct: true, List: termNames(by, ""), From: wanted})
		}
		if err != nil {
			return nil, err
		}
		return a.arrangements.Rows(ctx, name, where)
	})
}

var places = []kernel.Column{
	{Name: sq.Ident(zset.File), Type: sq.Varchar}, {Name: sq.Ident(zset.Position), Type: sq.BigInt},
}

// outdated returns the query for the places of the stored rows that winners replace, or that are truncated.
func (a *attempt) outdated(ctx context.Context) (sq.SQL, error) {
	var indexes []int
	for _, name := range a.spec.Key {
		indexes = append(indexes, a.next.Columns.Index(name))
	}
	stored, err := a.loadKeyed(ctx, "replaced", indexes, a.unlessEmptied("winners"))
	switch {
	case err != nil || a.head.table == nil:
		return "", err
	case !a.empties():
		return placesIn(sq.F("%s SEMI JOIN winners USING (%s)", stored, a.key())), nil
	}
	staying := sq.F("(FROM contest ANTI JOIN winners USING (%s) WHERE turn = 1 AND NOT truncated)", a.key())
	return placesIn(sq.F("%s ANTI JOIN %s USING (%s)", stored, staying, a.key())), nil
}

// loadKeyed returns a relation of some columns of the stored rows, with their keyTerms and places. It has at
// least the rows with the keys of another relation, which must have some, or else all rows.
func (a *attempt) loadKeyed(ctx context.Context, table sq.SQL, indexes []int, wanted sq.SQL) (sq.SQL, error) {
	keys := a.keyTerms()
	keyed := sq.Select{List: append([]sq.SQL{"*"}, termValues(keys)...), From: converted}
	if a.converting {
		return keyed.SQL(), nil
	}
	var names []string
	var columns []kernel.Column
	for _, index := range indexes {
		c := a.next.Columns[index]
		names = append(names, c.Name)
		columns = append(columns, kernel.Column{Name: decode.Field(index), Type: c.Stored()})
	}
	filter := sq.Select{From: wanted}
	for i, name := range a.spec.Key {
		c := a.next.Columns[a.next.Columns.Index(name)]
		filter.List = append(filter.List, sq.As(sq.Cast(keys[i].Name, inFiles(c.Stored())), sq.Ident(c.Name)))
	}
	keyed.From = table
	return keyed.SQL(), a.loadTable(ctx, table, append(columns, places...), func() (array.RecordReader, error) {
		var where zset.Filter
		stored, err := a.rows.Stored(ctx)
		if err == nil && stored != nil && wanted != "" {
			where, err = a.keyFilter(ctx, filter)
		}
		if err != nil || stored == nil {
			return nil, err
		}
		return stored.Rows(ctx, append(names, zset.File, zset.Position), where)
	})
}

func placesIn(relation sq.SQL) sq.SQL {
	list := []sq.SQL{places[0].Name, places[1].Name}
	return sq.Select{List: list, From: relation, OrderBy: list}.SQL()
}

// keyFilter passes the rows with the keys of a query.
func (a *attempt) keyFilter(ctx context.Context, keys sq.Select) (zset.Filter, error) {
	return parquetio.ByKeys(func() (array.RecordReader, error) { return a.kernel.Stream(ctx, keys.SQL()) })
}

// remember adds the winners to latest, together with the runs that are worth merging. A truncated change
// needs no entry, since the truncate is remembered.
func (a *attempt) remember(ctx context.Context, won int64) error {
	keys, ranks := a.keyTerms(), a.rankTerms()
	change := sq.List(termNames(a.changeTerms(), "")...)
	last := sq.F("SELECT %s, deleted FROM contest WHERE turn = 1 AND NOT truncated", change)
	if a.empties() {
		a.arrangements.Drop(latest)
		return a.addLatest(ctx, keys, ranks, "("+last+")")
	}
	if won == 0 {
		return nil
	}
	err := a.loadTable(ctx, "taken", latestColumns(keys, ranks), func() (array.RecordReader, error) {
		return a.arrangements.Take(ctx, latest, won)
	})
	if err != nil {
		return err
	}
	others := sq.F("(SELECT %s, false AS deleted, 0 AS id FROM taken ANTI JOIN contest USING (%s))", change, a.key())
	if err := a.order(ctx, "others", others); err != nil {
		return err
	}
	return a.addLatest(ctx, keys, ranks,
		sq.F("(%s UNION ALL SELECT %s, deleted FROM others WHERE turn = 1)", last, change))
}

// addLatest writes a run with the highest row of each key in a relation.
func (a *attempt) addLatest(ctx context.Context, keys, ranks []term, from sq.SQL) error {
	return a.addRun(ctx, latest, keys,
		sq.Select{List: termNames(slices.Concat(keys, ranks), ""), From: from, Qualify: highest(keys, ranks)})
}

// addRun writes a query's rows to an arrangement, sorted by their first columns.
func (a *attempt) addRun(ctx context.Context, name string, by []term, query sq.Select) error {
	query.List, query.OrderBy = append(query.List, sq.As("CAST(1 AS BIGINT)", weight.Name)), termNames(by, "")
	rows, err := a.kernel.Stream(ctx, query.SQL())
	if err != nil {
		return err
	}
	defer rows.Release()
	return a.arrangements.Add(ctx, name, len(by), rows)
}
