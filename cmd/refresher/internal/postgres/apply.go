package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/sq"
)

var errNoSuchRow = errors.New("the log changes a row that the landed table lacks")

// change returns what the events do to the stored rows.
func (e *events) change(ctx context.Context, stored zset.Table) (change, error) {
	if err := e.flush(ctx); err != nil {
		return change{}, err
	}
	e.work.made = append(e.work.made, e.name)
	if len(e.table.key) == 0 {
		return e.changeByValue(ctx, stored)
	}
	return e.changeByKey(ctx, stored)
}

// changeByValue cancels inserts against equal deletes, and finds a stored row for each delete that is left.
func (e *events) changeByValue(ctx context.Context, stored zset.Table) (c change, err error) {
	w, table := e.work, e.table
	inserts, deletes := sq.F("(FROM %s WHERE weight > 0)", e.name), sq.F("(FROM %s WHERE weight < 0)", e.name)
	if c.inserts, c.inserted, err = w.keep(ctx, table.match(inserts, "ANTI", deletes, false)); err != nil {
		return c, err
	}
	gone, count, err := w.keep(ctx, table.match(deletes, "ANTI", inserts, false))
	if err != nil || count == 0 {
		return c, err
	}
	old, err := e.lookUp(ctx, stored, table.all(), table.all(), gone)
	if err != nil {
		return c, err
	}
	c.deletes, c.deleted, err = w.keep(ctx, table.match(old, "SEMI", gone, false))
	if err == nil && c.deleted != count {
		err = errNoSuchRow
	}
	return c, err
}

// changeByKey deletes the stored row of each key whose first event is a delete, and inserts each key's last event
// unless that is a delete.
func (e *events) changeByKey(ctx context.Context, stored zset.Table) (c change, err error) {
	w, key := e.work, sq.List(sq.Each(e.table.key, field)...)
	gone, count, err := w.keep(ctx, sq.F("SELECT %s FROM %s GROUP BY ALL HAVING arg_min(weight, seq) < 0", key, e.name))
	if err != nil {
		return c, err
	}
	var gaps []int
	for i, gap := range e.gaps {
		if gap {
			gaps = append(gaps, i)
		}
	}
	read := slices.Concat(gaps, e.table.key)
	if count > 0 {
		old, err := e.lookUp(ctx, stored, read, e.table.key, gone)
		if err != nil {
			return c, err
		}
		c.deletes, c.deleted, err = w.keep(ctx, sq.F("FROM %s SEMI JOIN %s USING (%s)", old, gone, key))
		if err != nil {
			return c, err
		}
		if c.deleted != count {
			return c, errNoSuchRow
		}
	}
	c.inserts, c.inserted, err = w.keep(ctx,
		sq.F("FROM %[1]s WHERE weight > 0 AND seq IN (SELECT max(seq) FROM %[1]s GROUP BY %[2]s)", e.name, key))
	if err != nil || len(gaps) == 0 {
		return c, err
	}
	// The stored rows come before all events.
	columns := sq.List(sq.Each(read, field)...)
	versions := sq.F("SELECT %s, seq, weight FROM %s", columns, e.name)
	if count > 0 {
		versions += sq.F(" UNION ALL SELECT %s, -1 - rowid, 1 FROM %s", columns, c.deletes)
	}
	return c, e.fillGaps(ctx, c.inserts, "("+versions+")", gaps)
}

func (e *events) lookUp(ctx context.Context, stored zset.Table, read, by []int, rows sq.SQL) (sq.SQL, error) {
	where, err := e.work.filterBy(ctx, e.table, by, rows)
	if err != nil {
		return "", err
	}
	return e.work.loadStored(ctx, stored, e.table, read, where)
}

// fillGaps gives the inserts the values that the log left out. An update's earlier version is the one before its
// delete among those of the old key. That version may lack the value too, so each pass links a version to what
// its link is linked to, and halves every chain.
func (e *events) fillGaps(ctx context.Context, inserts, versions sq.SQL, gaps []int) error {
	w, key := e.work, sq.List(sq.Each(e.table.key, field)...)
	earlier, _, err := w.keep(ctx, sq.F(`
		SELECT v.seq + 1 AS seq, lag(v.seq) OVER (PARTITION BY %s ORDER BY v.seq) AS link
		FROM %s AS v QUALIFY weight < 0`, key, versions))
	if err != nil {
		return err
	}
	for _, i := range gaps {
		links, _, err := w.keep(ctx, sq.F("FROM %s WHERE seq IN (SELECT seq FROM %s WHERE unchanged[%s] = '1')",
			earlier, e.name, sq.Int(i+1)))
		for moved := []int64{1}; err == nil && moved[0] > 0; {
			moved, err = w.Numbers(ctx,
				sq.F("UPDATE %[1]s AS a SET link = b.link FROM %[1]s AS b WHERE a.link = b.seq", links))
		}
		if err == nil {
			err = w.Run(ctx, sq.F(`
				UPDATE %[1]s AS i SET %[2]s = v.%[2]s FROM %[3]s AS l JOIN %[4]s AS v ON v.seq = l.link
				WHERE i.seq = l.seq`, inserts, field(i), links, versions))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
