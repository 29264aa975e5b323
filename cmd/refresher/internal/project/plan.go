package project

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/cmd/refresher/internal/config"
	"github.com/refresher/refresher/cmd/refresher/internal/source"
	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/lake"
	"github.com/refresher/refresher/planner"
)

var plannerModes = map[string]planner.Mode{
	config.ModeAuto:        planner.Auto,
	config.ModeIncremental: planner.Incremental,
	config.ModeFull:        planner.Full,
}

// Planned is a table with its plan, and the snapshots that the plan is to read.
type Planned struct {
	*Table
	Plan   *planner.Plan
	Inputs []Input
	Layout lake.Layout
	// Carryover is what can be kept of the last commit. It is nil unless the plan, or a field that it reads, is
	// another than that commit's, and the two can be compared.
	Carryover *delta.Carryover
}

// Input is a table that a query reads.
type Input struct {
	Reference
	// Pinned is zero for a dynamic table whose change is only foreseen.
	source.Pinned
	Schema *arrow.Schema
	// Columns has the field ids and types of the columns that the plan uses.
	Columns string
	// Dynamic is set for a dynamic table of this configuration.
	Dynamic bool
}

// Plan pins a table's inputs, plans its query on them, and checks the rest of its definition against the
// result. It reads metadata only.
func (p *Project) Plan(ctx context.Context, t *Table, pins *Pins) (planned *Planned, err error) {
	planned = &Planned{Table: t}
	for _, reference := range t.References {
		pinned, err := pins.pin(ctx, t.SQL.At(reference.Offset), reference.Name)
		if err != nil {
			return nil, err
		}
		in := Input{Reference: reference, Pinned: pinned.Pinned, Schema: pinned.foreseen}
		if in.Dynamic = p.Definitions.Table(reference.Name) != nil; in.Snapshot != nil {
			in.Schema = in.Snapshot.Schema()
		}
		planned.Inputs = append(planned.Inputs, in)
	}
	if planned.Plan = p.recordedPlan(t, planned.Inputs); planned.Plan == nil {
		if planned.Plan, err = p.newPlan(ctx, t, planned.Inputs); err != nil {
			return nil, err
		}
	}
	if t.Kind == config.KindView {
		return planned, nil
	}
	if planned.Layout, err = layoutOf(t.Table, planned.Plan); err != nil {
		return nil, err
	}
	// Expectations that the last commit has used with the same plan are known to be sound.
	if t.Record == nil || t.Record.Expect != t.Expect.Digest() || t.Record.Fingerprint != planned.Plan.Fingerprint() {
		if _, err := p.Expectations(ctx, planned); err != nil {
			return nil, err
		}
	}
	if err := planned.identifyColumns(); err != nil {
		return planned, err
	}
	p.compareWithLast(planned)
	return planned, nil
}

// Preview is a table's plan, or why it has none.
type Preview struct {
	Table   *Table
	Planned *Planned
	Err     error
	// Blocked is set when Err only says that an upstream table has no plan.
	Blocked bool
}

// PlanAll plans each table of a graph, upstream first, against the columns that the tables it reads would
// have after a refresh. They need not exist yet.
func (p *Project) PlanAll(ctx context.Context, graph *Graph, pins *Pins) (previews []Preview) {
	pins.PinRoots(ctx, graph.Tables)
	failed := map[*Table]bool{}
	for _, t := range graph.Tables {
		preview, upstream := Preview{Table: t, Err: t.Err}, graph.Upstream(t)
		switch at := slices.IndexFunc(upstream, func(other *Table) bool { return failed[other] }); {
		case t.Err != nil:
		case at >= 0:
			preview.Blocked, preview.Err = true, fmt.Errorf("not checked, because it reads %s", upstream[at].Name)
		default:
			if preview.Planned, preview.Err = p.PlanInTime(ctx, t, pins); preview.Err == nil {
				pins.Foresee(t, preview.Planned.Foreseen())
				_, preview.Err = p.Lake.InState()
			}
		}
		failed[t], previews = preview.Err != nil, append(previews, preview)
	}
	return previews
}

// recordedPlan returns the plan of the last commit, or nil if planning again could give another.
func (p *Project) recordedPlan(t *Table, inputs []Input) *planner.Plan {
	sameSchema := func(read SourceRecord, in Input) bool { return read.Schema == Digest(in.Schema.String()) }
	if t.Record == nil || t.HasPrivate() || t.Record.Planner != planner.Version ||
		t.Record.Query != p.Definitions.Query(t.Table) || !slices.EqualFunc(t.Record.Sources, inputs, sameSchema) {
		return nil
	}
	plan, _ := t.Record.DecodePlan() // One that cannot be read is made again.
	return plan
}

// DecodePlan returns the plan that a commit used.
func (r *Record) DecodePlan() (*planner.Plan, error) {
	plan := new(planner.Plan)
	if err := json.Unmarshal(r.Plan, plan); err != nil {
		return nil, err
	}
	return plan, nil
}

func (p *Project) parse(ctx context.Context, definition *config.Table) (*planner.Query, error) {
	sql, err := p.Kernels.Planner()
	if err != nil {
		return nil, err
	}
	query, err := inTime(ctx, definition, func(ctx context.Context) (*planner.Query, error) {
		return sql.ParseWithViews(ctx, definition.SQL.Text, p.Definitions.viewsOf(&definition.SQL))
	})
	if err != nil {
		return nil, locateIn(definition, err, definition.SQL.At, nil)
	}
	query.HideValues(definition.Private())
	return query, nil
}

func (p *Project) newPlan(ctx context.Context, t *Table, inputs []Input) (*planner.Plan, error) {
	p.Progress(t.Name.String(), "planning")
	sql, err := p.Kernels.Planner()
	query := t.parsed
	if err == nil && query == nil {
		query, err = p.parse(ctx, t.Table)
	}
	if err != nil {
		return nil, err
	}
	schemas := make([]*arrow.Schema, len(inputs))
	for i, in := range inputs {
		schemas[i] = in.Schema
	}
	var plan *planner.Plan
	switch {
	case t.Kind == config.KindView:
		plan, err = sql.Plan(ctx, query, schemas, planner.AdHoc)
	case t.Keyed():
		plan, err = planKeyed(ctx, sql, t.Table, query, schemas)
	default:
		plan, err = sql.Plan(ctx, query, schemas, plannerModes[t.RefreshMode])
	}
	if err != nil || t.FrozenWhere.Text == "" {
		return plan, locateIn(t.Table, err, t.SQL.At, inputs)
	}
	plan, err = sql.Freeze(ctx, plan, t.FrozenWhere.Text)
	return plan, locateIn(t.Table, err, t.FrozenWhere.At, inputs)
}

// Locate gives a mistake in SQL its file and line.
func Locate(err error, at func(offset int) config.Position) error {
	if mistake, ok := errors.AsType[*planner.Error](err); ok {
		return &config.Error{At: at(mistake.Offset), Message: mistake.Message, Fix: mistake.Hint}
	}
	return err
}

// identifyColumns refuses a column that the plan uses, and that cannot be read.
func (p *Planned) identifyColumns() (err error) {
	for i, used := range p.Plan.Inputs() {
		in := &p.Inputs[i]
		if in.Snapshot == nil {
			continue
		}
		if in.Columns, err = in.Snapshot.Identity(used.Columns); err != nil {
			return p.SQL.At(in.Offset).Errorf("%s: %v", config.Name(in.Name), err)
		}
	}
	return nil
}

// ColumnNames names the columns of a schema.
func ColumnNames(schema *arrow.Schema) []string {
	var names []string
	for _, field := range schema.Fields() {
		names = append(names, field.Name)
	}
	return names
}
