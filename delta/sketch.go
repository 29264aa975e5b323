package delta

import (
	"cmp"
	"slices"
	"strings"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// The error that Verify allows the sketches whose estimate depends on the order
// of their input. approx_count_distinct does not, and is compared exactly.
const (
	rankError  = "0.02"
	sketchNote = "approx_quantile may lie between the exact quantiles 2% of the rows below and above. " +
		"approx_top_k may list any value whose count is within rows/k of the k-th greatest."
)

// withinSketchError reports whether each row of the table lies between its
// counterparts in two evaluations that put exact bounds in place of the sketches.
func (x excuses) withinSketchError(table rel) bool {
	low, hasSketches := x.variant(boundSketches(false))
	if !hasSketches {
		return false
	}
	high, _ := x.variant(boundSketches(true))
	estimated := estimatedColumns(x.plan)
	var exact []ir.ID
	var onLow, onHigh, within []sq.SQL
	for _, id := range table.cols {
		t, l, h := "t."+id.SQL(), "l."+id.SQL(), "h."+id.SQL()
		shape, _ := x.plan.Type(id).Parts()
		switch function := estimated[id]; {
		case function == "":
			exact = append(exact, id)
			if !x.plan.Type(id).Contains(sq.Type.IsFloat) {
				onLow, onHigh = append(onLow, sq.Same(t, l)), append(onHigh, sq.Same(t, h))
			}
		case function == "approx_top_k" && shape == sq.ListOf:
			within = append(within, sq.Or(sq.Same(t, l), sq.F("len(%s) = len(%s) AND list_has_all(%s, %s)", t, l, h, t)))
		case shape == sq.ListOf:
			within = append(within, sq.Or(sq.Same(t, l), sq.F("list_bool_and(list_transform(%s, lambda x, i: %s))", t, between("x", l+"[i]", h+"[i]"))))
		default:
			within = append(within, between(t, l, h))
		}
	}
	bounded := sq.F("EXISTS (SELECT 1 FROM %s AS l, %s AS h WHERE %s)", low.query, high.query, sq.And(slices.Concat(onLow, onHigh, within)...))
	return x.differ(x.only(low, exact), x.only(table, exact)).isEmpty() && !x.exists(sq.As(table.query, "t"), "NOT "+bounded)
}

func between(value, a, b sq.SQL) sq.SQL {
	return sq.Or(sq.Same(value, a), sq.F("%s BETWEEN least(%s, %s) AND greatest(%s, %s)", value, a, b, a, b))
}

func orderDependent(call ir.Call) bool {
	return call.Revive != "" && call.Function != "approx_count_distinct"
}

// boundSketches makes each sketch collect its values, and give a bound from them.
func boundSketches(upper bool) func(*ir.Plan) bool {
	return func(plan *ir.Plan) bool {
		bounds := map[ir.ID]*ir.Expr{}
		for _, n := range plan.Nodes {
			for i, call := range n.Calls {
				if orderDependent(call) {
					bounds[call.ID] = exactBound(call, upper)
					n.Calls[i] = ir.Call{ID: call.ID, Function: "list", Fold: ir.Reread, Args: call.Args[:1], Filter: call.Filter}
					plan.Columns[call.ID].Type = sq.Nest(sq.ListOf, sq.Member{Type: plan.Type(call.Args[0].Col)})
				}
			}
			eachExpr(n, func(e *ir.Expr) {
				if e.Tag == ir.Sketch && bounds[e.Args[0].Col] != nil {
					*e = *bounds[e.Args[0].Col]
				}
			})
		}
		return len(bounds) > 0
	}
}

func exactBound(call ir.Call, upper bool) *ir.Expr {
	values, parameter := sq.F("list_filter(%s, lambda v: v IS NOT NULL)", call.ID.SQL()), "("+call.Args[1].SQL()+")"
	if call.Function == "approx_top_k" {
		// Each value with its count, most frequent first.
		ranked := sq.F("list_reverse_sort(list_transform(map_entries(list_histogram(%s)), lambda e: {'n': e.value, 'v': e.key}))", values)
		kept := sq.F("r[1:%s]", parameter)
		if upper {
			kept = sq.F("list_filter(r, lambda e: e.n + len(%s) / %s >= coalesce(r[%s].n, 0))", values, parameter, parameter)
		}
		return ir.Literal(sq.F("list_transform([%s], lambda r: list_transform(%s, lambda e: e.v))[1]", ranked, kept))
	}
	// The sketch interpolates, so a bound reaches one value further.
	place := map[bool]sq.SQL{true: "ceil((q + " + rankError + ") * len(s)) + 1", false: "floor((q - " + rankError + ") * len(s))"}[upper]
	at := sq.F("lambda q: s[CAST(greatest(1, least(len(s), %s)) AS BIGINT)]", place)
	quantiles := sq.F("list_transform([%s], %s)[1]", parameter, at)
	if strings.Contains(string(call.Revive), "[]'], [") {
		quantiles = sq.F("list_transform(%s, %s)", parameter, at)
	}
	return ir.Literal(sq.F("list_transform([list_sort(%s)], lambda s: %s)[1]", values, quantiles))
}

// estimatedColumns gives, for each column computed from such a sketch, its function.
func estimatedColumns(plan *ir.Plan) map[ir.ID]string {
	estimated := map[ir.ID]string{}
	derive := func(id ir.ID, from ...ir.ID) {
		for _, source := range from {
			estimated[id] = cmp.Or(estimated[id], estimated[source])
		}
	}
	for _, n := range plan.Nodes {
		for _, call := range n.Calls {
			if derive(call.ID, call.Reads()...); orderDependent(call) {
				estimated[call.ID] = call.Function
			}
		}
		for _, def := range n.Defs {
			derive(def.ID, ir.Columns(def.Expr)...)
		}
		for _, branch := range n.Branches {
			for i, id := range branch {
				if n.Op == ir.Union {
					derive(n.Cols[i], id)
				}
			}
		}
	}
	return estimated
}
