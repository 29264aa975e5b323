package delta

import (
	"slices"
	"time"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
)

// whole runs the user's own SQL, not the operators. Its rows keep their order.
func (w *workspace) whole(tables []zset.Table, now time.Time) rel {
	var names kernel.Names
	if w.plan.MentionsClock {
		names.Clock = sq.Time(now)
	}
	for i, source := range w.plan.Sources {
		names.Tables = append(names.Tables, kernel.Named{Name: source.Name, Query: w.mentioned(source, tables[i])})
	}
	var table sq.SQL
	var size int64
	if w.err == nil {
		w.engine.naming.Lock()
		defer w.engine.naming.Unlock()
		w.check(w.kernel.With(w.ctx, names, func() error {
			table, size = w.store(w.plan.SQL)
			return nil
		}))
	}
	if size == 0 {
		return w.empty(w.plan.Output)
	}
	list := sq.Each(w.plan.Output, func(id ir.ID) sq.SQL {
		// A collation left on a column would make unequal rows cancel.
		return sq.Cast(id.SQL(), w.plan.Type(id)) + map[bool]sq.SQL{true: " COLLATE C"}[w.plan.Type(id) == sq.Varchar]
	})
	return positional(sq.Select{List: list, From: positional(table, w.plan.Output).query}.SQL(), w.plan.Output)
}

// mentioned loads the columns of a source that the SQL names. The rest are NULL.
func (w *workspace) mentioned(source ir.Source, table zset.Table) sq.SQL {
	var columns []kernel.Column
	for _, field := range fieldsNamed(source, source.Mentioned) {
		columns = append(columns, kernel.Column{Name: sq.Ident(field.Name), Type: ir.KernelType(field.Type)})
	}
	loaded, size := w.readMost(table, source.Mentioned, columns, zset.Filter{})
	query := sq.Select{From: loaded}
	if size == 0 {
		query = sq.Select{Limit: "0"}
	}
	for _, field := range source.Fields {
		value := sq.Ident(field.Name)
		if size == 0 || !slices.Contains(source.Mentioned, field.Name) {
			value = sq.As(sq.Cast("NULL", ir.KernelType(field.Type)), value)
		}
		query.List = append(query.List, value)
	}
	return query.SQL()
}
