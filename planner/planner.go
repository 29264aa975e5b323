package planner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/internal/budget"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
	"github.com/refresher/refresher/internal/wait"
	"github.com/refresher/refresher/planner/internal/lower"
	"github.com/refresher/refresher/planner/internal/syntax"
)

// Mode says what a plan is for.
type Mode int

const (
	// Auto is incremental wherever there is a rule, and recomputes elsewhere.
	Auto Mode = iota
	// Incremental refuses a query with an operator that has no rule.
	Incremental
	// Full runs the query as it is written. It may be random, and keeps no state.
	Full
	// AdHoc is Full for a result that is shown, not stored in a table.
	AdHoc
)

// Planner plans queries. It is safe for concurrent use, and plans one at a time.
type Planner struct {
	mu       wait.Lock
	kernel   *kernel.Kernel
	timeZone string
	lowerer  *lower.Lowerer
}

// optimizers are those that never look at statistics, which for the planner's
// empty tables would be wrong.
var optimizers = []string{
	"filter_pushdown", "filter_pullup", "cte_filter_pusher", "unused_columns",
	"deliminator", "cte_inlining", "expression_rewriter", "unnest_rewriter",
}

// Open starts a planner for queries that run in a time zone, by default UTC.
func Open(timeZone string) (*Planner, error) {
	timeZone = cmp.Or(timeZone, "UTC")
	k, err := kernel.Open(kernel.Options{
		MemoryLimit: budget.Current().Planner, TimeZone: timeZone, Optimizers: optimizers,
	})
	if err != nil {
		return nil, err
	}
	return &Planner{kernel: k, timeZone: timeZone, lowerer: lower.New(k)}, nil
}

// Close frees the planner. Its plans stay valid.
func (p *Planner) Close() { p.kernel.Close() }

// Plan plans a query, given the schema of each of its References. A fault in
// the SQL is an *Error.
func (p *Planner) Plan(ctx context.Context, q *Query, schemas []*arrow.Schema, mode Mode) (*Plan, error) {
	plan, err := p.plan(ctx, q, schemas, mode)
	if err == nil {
		err = review(plan, mode)
	}
	if err != nil {
		return nil, err
	}
	if plan.Whole != "" {
		plan.NumberResult()
	}
	return newPlan(plan)
}

func (p *Planner) plan(ctx context.Context, q *Query, schemas []*arrow.Schema, mode Mode) (*ir.Plan, error) {
	if err := p.mu.Lock(ctx); err != nil {
		return nil, err
	}
	defer p.mu.Unlock()
	plan, err := p.outline(q, schemas, mode)
	if err == nil {
		err = p.revealHidden(ctx, q, schemas, plan)
	}
	if err != nil {
		return nil, q.parsed.Relocate(err)
	}
	err = p.withTables(ctx, plan, sq.Time(time.Unix(0, 0)), func() error {
		names, types, err := p.kernel.Describe(ctx, plan.SQL)
		if err != nil {
			return q.parsed.Blame(ctx, p.kernel, err)
		}
		plan.Result, err = resultFields(names, types, mode)
		return err
	})
	if err == nil {
		err = p.lower(ctx, q.parsed.Tree, plan, mode)
	}
	return plan, err
}

// outline fills in what is known of a plan before the query is bound.
func (p *Planner) outline(q *Query, schemas []*arrow.Schema, mode Mode) (*ir.Plan, error) {
	random := q.randomError()
	if random != nil && mode != Full && mode != AdHoc {
		return nil, random
	}
	shape, err := json.Marshal(q.parsed.Tree.Clone())
	if err != nil {
		return nil, err
	}
	plan := &ir.Plan{
		Version: ir.Version, Kernel: kernel.Version(), TimeZone: p.timeZone,
		SQL: sq.SQL(q.parsed.Statement()), Shape: fmt.Sprintf("%x", sha256.Sum256(shape)),
		Volatile: random != nil, MentionsClock: q.parsed.Tree.Has(syntax.ReadsClock), Values: q.values,
		Keyed: q.keyed,
	}
	plan.UsesClock = plan.MentionsClock
	references, mentioned := q.parsed.References(), q.parsed.Mentions()
	if len(schemas) != len(references) {
		return nil, fmt.Errorf("the query reads %d tables, but %d schemas were given", len(references), len(schemas))
	}
	var columns []string
	tables := map[string]syntax.Column{}
	for i, reference := range references {
		source, err := sourceOf(reference, schemas[i], mentioned)
		if err != nil {
			return nil, err
		}
		plan.Sources, columns = append(plan.Sources, source), append(columns, source.Mentioned...)
		tables[syntax.NameKey(reference.Name)] = columnOf("", arrow.StructOf(schemas[i].Fields()...))
	}
	return plan, cmp.Or(syntax.CheckExpansion(q.parsed.Tree, columns), syntax.CheckWidth(q.parsed.Tree, tables))
}

func columnOf(name string, t arrow.DataType) syntax.Column {
	var fields []syntax.Column
	switch t := t.(type) {
	case arrow.ListLikeType:
		return columnOf(name, t.Elem())
	case *arrow.StructType:
		for _, field := range t.Fields() {
			fields = append(fields, columnOf(field.Name, field.Type))
		}
	}
	return syntax.NewColumn(name, fields...)
}

// randomError is the fault of a query that gives other rows each time, or nil.
func (q *Query) randomError() error {
	random, offset := syntax.FirstRandom(q.parsed.Tree)
	if random == "" || q.excusesRandom {
		return nil
	}
	hint := "remove it, or set refresh_mode: full"
	if strings.Contains(random, "uuid") {
		hint = "if it is a surrogate key, name its column in identity and use it nowhere else; otherwise " + hint
	}
	return &Error{
		Message: random + " gives other rows each time, so the table could not be refreshed from changes",
		Hint:    hint,
		Offset:  offset,
	}
}

func sourceOf(reference Reference, schema *arrow.Schema, mentioned func(string) bool) (ir.Source, error) {
	source, seen := ir.Source{Name: reference.Name}, map[string]string{}
	for _, field := range schema.Fields() {
		if other, clash := seen[syntax.Fold(field.Name)]; clash {
			return source, &Error{
				Message: fmt.Sprintf("%s has the columns %q and %q, which SQL cannot tell apart",
					strings.Join(reference.Name, "."), other, field.Name),
				Hint:   "rename one of them",
				Offset: reference.Offset,
			}
		}
		seen[syntax.Fold(field.Name)] = field.Name
		source.Fields = append(source.Fields, ir.Field{Name: field.Name, Type: ir.FromArrow(field.Type)})
		if mentioned(field.Name) {
			source.Mentioned = append(source.Mentioned, field.Name)
		}
	}
	return source, nil
}

// withTables calls use while the plan's sources exist as empty tables.
func (p *Planner) withTables(ctx context.Context, plan *ir.Plan, clock sq.SQL, use func() error) error {
	names := kernel.Names{Copy: true}
	if plan.MentionsClock {
		names.Clock = clock
	}
	for _, source := range plan.Sources {
		list := sq.Each(source.Fields, func(f ir.Field) sq.SQL {
			return sq.As(sq.Cast("NULL", ir.KernelType(f.Type)), sq.Ident(f.Name))
		})
		names.Tables = append(
			names.Tables,
			kernel.Named{Name: source.Name, Query: sq.Select{List: list, Limit: "0"}.SQL()},
		)
	}
	err := p.kernel.With(ctx, names, use)
	if err != nil {
		// If the query was too much for the kernel, it must still plan the next.
		return cmp.Or(p.kernel.Revive(ctx), err)
	}
	return nil
}
