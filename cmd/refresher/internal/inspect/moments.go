package inspect

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/refresher/refresher/cmd/refresher/internal/asof"
	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/journal"
	"github.com/refresher/refresher/cmd/refresher/internal/project"
	"github.com/refresher/refresher/cmd/refresher/internal/source"
)

// moments gives each data test its tables as of one moment, so that a row which has reached one table and not
// yet another is no failure.
//
// If the dynamic tables that a test reads are of one run, it sees their stored rows, and each source as that run
// saw it. Otherwise it sees the sources as they are now, and the query of each table that is behind them.
type moments struct {
	project *project.Project
	graph   *project.Graph
	journal *journal.Journal
	// pins has each dynamic table at its head in graph.
	pins *project.Pins

	// caughtUp is the project with views in place of the tables that are behind. It is made when first needed.
	caughtUp *project.Project
	behind   map[*project.Table]bool
}

func newMoments(ctx context.Context, p *project.Project) (*moments, error) {
	graph, err := p.LoadGraph(ctx, nil)
	if err != nil {
		return nil, err
	}
	m := &moments{project: p, graph: graph, journal: p.Lake.LoadJournal(ctx), pins: p.NewPins(source.AsLanded)}
	for _, t := range graph.Tables {
		if t.Stored != nil {
			m.pins.Keep(t)
		}
	}
	return m, nil
}

// bind also names the tables that are computed.
func (m *moments) bind(ctx context.Context, sql config.SQL) (_ *project.AdHoc, computed []string, _ error) {
	of := m.project.Definitions.Link(sql)
	tables, err := tablesOf(ctx, m.project, of)
	if err != nil {
		return nil, nil, err
	}
	var read []*project.Table
	for _, table := range tables {
		if t := m.graph.Named(table.Name); t != nil && t.Record != nil {
			read = append(read, t)
		}
	}
	if len(read) == 0 || len(tables) == 1 {
		query, err := m.project.BindQuery(ctx, of, m.pins)
		return query, nil, err
	}
	if query, err := m.asStored(ctx, of, tables, read); err == nil {
		return query, nil, nil
	}
	if m.catchUp(ctx); ctx.Err() != nil {
		m.caughtUp = nil // It may have missed tables, and must not serve the next test.
		return nil, nil, ctx.Err()
	}
	for _, t := range read {
		if m.behind[t] {
			computed = append(computed, t.Name.String())
		}
	}
	query, err := m.caughtUp.BindQuery(ctx, m.caughtUp.Definitions.Link(sql), m.pins)
	return query, computed, err
}

var errDifferentRuns = errors.New("the tables are of different runs")

// asStored fails if the tables are of different runs, or if a source no longer has the snapshot of theirs.
//
// A test relates rows of different sources, as an order to its payment. So it reads consistently with all the tables
// of the run, and not only with its own.
func (m *moments) asStored(
	ctx context.Context, of *config.Table, tables []asof.Table, read []*project.Table,
) (*project.AdHoc, error) {
	dataTime := func(t *project.Table) time.Time { return t.DataTime(m.journal.Table(t.Key())) }
	moment := dataTime(read[0])
	ofTheRun := func(t *project.Table) bool { return t.Record != nil && dataTime(t).Equal(moment) }
	if slices.ContainsFunc(read, func(t *project.Table) bool { return !ofTheRun(t) }) {
		return nil, errDifferentRuns
	}
	// The other tables of the run tell how far it had got in a source that the test names.
	if len(read) < len(tables) {
		for _, t := range m.graph.Tables {
			if ofTheRun(t) {
				tables = append(tables, asof.Table{Name: t.Name})
			}
		}
	}
	chosen, err := asof.Choose(ctx, m.project, m.pins, tables, asof.Options{
		Consistent: true, Through: func(t *config.Table) bool { return ofTheRun(m.graph.Named(t.Name)) },
	})
	if err != nil {
		return nil, err
	}
	return bindTo(ctx, m.project, of, tables, chosen)
}

// catchUp finds the tables that are behind their inputs. One that keeps rows of its own cannot be computed, and
// is read as it stands.
func (m *moments) catchUp(ctx context.Context) {
	if m.caughtUp != nil {
		return
	}
	m.behind = map[*project.Table]bool{}
	var views []*config.Table
	for _, t := range m.graph.Tables {
		if t.Record == nil || t.Err != nil || t.Remembers() || t.FrozenWhere.Text != "" {
			continue
		}
		m.behind[t] = slices.ContainsFunc(t.Record.Sources, func(read project.SourceRecord) bool {
			current, err := m.pins.Snapshot(ctx, t.At, read.Name)
			return m.behind[m.graph.Named(read.Name)] || err == nil && !current.Unchanged(read.Position)
		})
		if m.behind[t] {
			views = append(views, t.Table)
		}
	}
	m.caughtUp = m.project.WithViewsFor(views)
}
