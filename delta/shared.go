package delta

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/ir"
)

// sharer is a state that also has arrangements of whole sources, which all
// tables share. Such an arrangement may be of another snapshot than the pinned one:
//
//	source = arrangement + change since its snapshot
type sharer interface {
	// Shared returns what Engine.Arrange stored of a source by some keys, the
	// names of its columns, which include those asked for, and the source with
	// its change since. The state is nil if there is none to use.
	Shared(ctx context.Context, source int, keys, columns []string) (stored zset.State, has []string, since zset.Source)
	// Served reports the rows that a lookup in it saved, or why the lookup failed.
	Served(source int, keys []string, saved int64, err error)
	// Missed reports the rows that it would have saved a lookup in the source.
	Missed(source int, keys, columns []string, saved int64)
}

// Arrange stores columns of a source in a state of their own, sorted by the first
// keys of them. If the state has them already, it adds the source's change. A
// refresh looks rows up there if its own State has the methods Shared, Served and Missed.
func (e *Engine) Arrange(ctx context.Context, source zset.Source, columns []arrow.Field, keys int, into zset.State) error {
	plan, layout := &ir.Plan{Columns: []ir.Column{{}}}, sharedLayout(len(columns), keys)
	var names []string
	for _, field := range columns {
		names = append(names, field.Name)
		plan.Columns = append(plan.Columns, ir.Column{Name: field.Name, Type: ir.KernelType(ir.FromArrow(field.Type))})
	}
	first, size := into.Size(layout.name) == 0, source.ChangeSize()
	if first {
		size = source.Size()
	}
	c := newCircuit(e.admit(ctx, plan, size, source.Size()), Refresh{State: into}, notes{})
	defer c.close()
	var rows rel
	if first {
		table, size := c.readMost(source, names, c.columns(layout.cols), zset.Filter{})
		rows = c.rowsOf(table, layout.cols, size)
	} else {
		rows = c.loadZSet(func() (array.RecordReader, error) { return source.Change(ctx, names) }, layout.cols)
	}
	if !rows.isEmpty() {
		c.additions = []addition{{layout, rows}}
		c.write()
	}
	return c.err
}

// sharedLayout numbers the columns by their places, since it belongs to no plan.
func sharedLayout(columns, keys int) arrangement {
	layout := arrangement{name: "source", keys: keys}
	for i := range columns {
		layout.cols = append(layout.cols, ir.ID(i+1))
	}
	return layout
}

// keyed has at least the rows that p asks for: from a shared arrangement if
// there is one, and otherwise from the source.
func (s scan) keyed(p probe, fromSource func() rel) rel {
	source, keys := s.job.Sources[s.n.Source], s.keyNames(p)
	shares, ok := s.job.State.(sharer)
	if !ok || len(keys) == 0 || p.size*rowsPerKey >= source.Size() || s.err != nil {
		return fromSource()
	}
	if stored, has, since := shares.Shared(s.ctx, s.n.Source, keys, s.n.Fields); stored != nil {
		before := s.examined()
		found := s.corrected(p, stored, has, since)
		if shares.Served(s.n.Source, keys, source.Size()-(s.examined()-before), s.err); s.err == nil || s.ctx.Err() != nil {
			return found
		}
		s.err = nil // it is only a cache
	}
	before := source.RowsRead()
	found := fromSource()
	if saved := source.RowsRead() - before - p.size*rowsPerKey - found.size; saved > 0 {
		shares.Missed(s.n.Source, keys, s.n.Fields, saved)
	}
	return found
}

// keyNames lists the columns that p has keys for, and that storage can prune by.
// A filter's constants, which are in parentheses, differ from table to table.
func (s scan) keyNames(p probe) (names []string) {
	for _, t := range p.equalities().terms {
		if !strings.HasPrefix(string(t.key), "(") && ir.Prunable(s.plan.Type(t.col)) {
			names = append(names, s.n.Fields[slices.Index(s.n.Cols, t.col)])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// corrected has exactly the rows that p asks for. Storage may return a row and not
// the one that cancels it, so the others go before weights are added up.
func (s scan) corrected(p probe, stored zset.State, has []string, since zset.Source) rel {
	layout := sharedLayout(len(has), 0)
	var names []string
	for _, field := range s.n.Fields {
		names = append(names, layout.fields()[slices.Index(has, field)])
	}
	where := s.filter(p, s.n.Cols, names, inState)
	rows := s.loadWeighted(func() (array.RecordReader, error) {
		all, err := stored.Rows(s.ctx, layout.name, where)
		if all == nil || err != nil {
			return nil, err
		}
		return project(all, append(names, zset.Weight)), nil
	}, s.n.Cols)
	if since.ChangeSize() > 0 {
		rows = s.plus(rows, s.loadWeighted(func() (array.RecordReader, error) { return since.Change(s.ctx, s.n.Fields) }, s.n.Cols))
	}
	return s.contents(s.inside(rows, p))
}

// projection is some columns of a stream.
type projection struct {
	array.RecordReader
	schema *arrow.Schema
	places []int
}

func project(rows array.RecordReader, names []string) projection {
	p := projection{RecordReader: rows}
	var fields []arrow.Field
	for _, name := range names {
		for _, place := range rows.Schema().FieldIndices(name) {
			p.places, fields = append(p.places, place), append(fields, rows.Schema().Field(place))
		}
	}
	p.schema = arrow.NewSchema(fields, nil)
	return p
}

func (p projection) Schema() *arrow.Schema     { return p.schema }
func (p projection) Record() arrow.RecordBatch { return p.RecordBatch() }

func (p projection) RecordBatch() arrow.RecordBatch {
	batch := p.RecordReader.RecordBatch()
	columns := make([]arrow.Array, len(p.places))
	for i, place := range p.places {
		columns[i] = batch.Column(place)
	}
	return array.NewRecordBatch(p.schema, columns, batch.NumRows())
}
