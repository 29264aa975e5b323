package planner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/delta"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/kernel"
	"github.com/refresher/refresher/internal/sq"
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

// Planner plans queries. It is not for concurrent use.
type Planner struct {
	kernel   *kernel.Kernel
	timeZone string
	// aggregates has the names of the kernel's aggregate functions.
	aggregates map[string]bool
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
	k, err := kernel.Open(kernel.Options{TimeZone: timeZone, Optimizers: optimizers})
	if err != nil {
		return nil, err
	}
	return &Planner{kernel: k, timeZone: timeZone}, nil
}

// Close frees the planner. Its plans stay valid.
func (p *Planner) Close() { p.kernel.Close() }

// Plan plans a query, given the schema of each of its References. A fault in
// the SQL is an *Error.
func (p *Planner) Plan(ctx context.Context, q *Query, schemas []*arrow.Schema, mode Mode) (*delta.Plan, error) {
	plan, err := p.outline(q, schemas, mode)
	if err != nil {
		return nil, err
	}
	var planned error
	err = p.kernel.With(ctx, emptyTables(plan), func() error {
		names, types, err := p.kernel.Describe(ctx, plan.SQL)
		if planned = userError(err, q.sql); planned == nil {
			if plan.Result, planned = resultFields(names, types, mode); planned == nil {
				planned = p.lower(ctx, q, plan, mode)
			}
		}
		return nil
	})
	if err != nil && plan.Whole != "" {
		// The query was too much for the kernel, which must still plan the next.
		err = p.kernel.Revive(ctx)
	}
	if err := cmp.Or(planned, err); err != nil {
		return nil, err
	}
	if err := review(plan, mode); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	finished := new(delta.Plan)
	return finished, finished.UnmarshalJSON(encoded)
}

// outline fills in what is known of a plan before the query is bound.
func (p *Planner) outline(q *Query, schemas []*arrow.Schema, mode Mode) (*ir.Plan, error) {
	random, offset := firstRandom(q.tree)
	if random != "" && mode != Full && mode != AdHoc {
		return nil, &Error{
			Message: random + " gives other rows each time, so the table could not be refreshed from changes",
			Hint:    "remove it, or set refresh_mode: full",
			Offset:  offset,
		}
	}
	shape, err := json.Marshal(q.tree.clone())
	if err != nil {
		return nil, err
	}
	plan := &ir.Plan{
		Version: ir.Version, Kernel: kernel.Version(), TimeZone: p.timeZone,
		SQL: sq.SQL(q.statement()), Shape: fmt.Sprintf("%x", sha256.Sum256(shape)),
		Volatile: random != "", MentionsClock: q.tree.has(readsClock),
	}
	plan.UsesClock = plan.MentionsClock
	references, mentioned := q.References(), q.mentions()
	if len(schemas) != len(references) {
		return nil, fmt.Errorf("the query reads %d tables, but %d schemas were given", len(references), len(schemas))
	}
	for i, reference := range references {
		source, err := sourceOf(reference, schemas[i], mentioned)
		if err != nil {
			return nil, err
		}
		plan.Sources = append(plan.Sources, source)
	}
	return plan, nil
}

func sourceOf(reference Reference, schema *arrow.Schema, mentioned func(string) bool) (ir.Source, error) {
	source, seen := ir.Source{Name: reference.Name}, map[string]string{}
	for _, field := range schema.Fields() {
		if other, clash := seen[fold(field.Name)]; clash {
			return source, &Error{
				Message: fmt.Sprintf("%s has the columns %q and %q, which SQL cannot tell apart", strings.Join(reference.Name, "."), other, field.Name),
				Hint:    "rename one of them",
				Offset:  reference.Offset,
			}
		}
		seen[fold(field.Name)] = field.Name
		source.Fields = append(source.Fields, ir.Field{Name: field.Name, Type: ir.FromArrow(field.Type)})
		if mentioned(field.Name) {
			source.Mentioned = append(source.Mentioned, field.Name)
		}
	}
	return source, nil
}

func emptyTables(plan *ir.Plan) kernel.Names {
	names := kernel.Names{Copy: true}
	if plan.MentionsClock {
		names.Clock = symbolicClock
	}
	for _, source := range plan.Sources {
		list := sq.Each(source.Fields, func(f ir.Field) sq.SQL {
			return sq.As(sq.Cast("NULL", ir.KernelType(f.Type)), sq.Ident(f.Name))
		})
		names.Tables = append(names.Tables, kernel.Named{Name: source.Name, Query: sq.Select{List: list, Limit: "0"}.SQL()})
	}
	return names
}

// lower fills in the plan's operators, or the reason why it has none.
func (p *Planner) lower(ctx context.Context, q *Query, plan *ir.Plan, mode Mode) error {
	if mode == Full || mode == AdHoc {
		plan.Whole = "refresh_mode is full"
		return nil
	}
	if p.aggregates == nil {
		rows, err := p.kernel.Text(ctx, "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
		if err != nil {
			return err
		}
		p.aggregates = map[string]bool{}
		for _, row := range rows {
			p.aggregates[row[0]] = true
		}
	}
	lowered := *plan
	bound, err := p.bind(ctx, q, plan.SQL)
	if err == nil {
		err = newBuilder(ctx, p, q, &lowered).build(bound)
	}
	var failed *kernel.Error
	switch {
	case err == nil:
		*plan = lowered
	case ctx.Err() != nil || errors.As(err, &failed) && failed.Exhausted:
		return err
	default:
		plan.Whole, _, _ = strings.Cut(err.Error(), "\n")
	}
	return nil
}

// bind has the kernel print the query back, bound and simplified.
func (p *Planner) bind(ctx context.Context, q *Query, sql sq.SQL) (ast, error) {
	if q.tree.has(foldsClock) {
		return nil, errors.New("TRY around the clock")
	}
	rows, err := p.kernel.Text(ctx, "EXPLAIN (SQL) "+sql)
	if err != nil {
		return nil, err
	}
	// A constant that was folded from chr(0) is printed raw, inside its quotes.
	return p.syntaxTree(ctx, strings.ReplaceAll(rows[0][1], "\x00", "' || chr(0) || '"))
}

// foldsClock is true of what the kernel would fold to NULL, taking the symbolic
// clock's failing cast for an error to suppress.
func foldsClock(node ast) bool { return node.kind() == "OPERATOR_TRY" && node.has(readsClock) }
