package planner

import (
	"slices"
	"strings"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// windows lowers the window functions in outputs, to one operator for each
// partitioning and order.
func (b *builder) windows(in *input, outputs ast) {
	var nodes []*ir.Node
	for _, function := range outputs.find(func(n ast) bool { return n.class() == "WINDOW" }) {
		spec := &ir.Node{Op: ir.Window, Ties: in.order}
		in.node, spec.Keys = b.project(in.node, b.exprs(function.list("partitions"), in.scope)...)
		spec.Keys, spec.Order = addNew(nil, spec.Keys...), b.orderBy(&in.node, function.list("orders"), in.scope)
		at := slices.IndexFunc(nodes, func(n *ir.Node) bool { return slices.Equal(n.Keys, spec.Keys) && slices.Equal(n.Order, spec.Order) })
		if at < 0 {
			at, nodes = len(nodes), append(nodes, spec)
		}
		call := b.windowCall(in, function, spec)
		nodes[at].Calls = append(nodes[at].Calls, call)
		function.become(resolved(ir.Col(call.ID)))
	}
	// Ranks go last, where a filter above can turn them into a top-k.
	for _, ranks := range []bool{false, true} {
		for _, n := range nodes {
			if onlyRanks(n) == ranks {
				n.Inputs, in.node = []*ir.Node{in.node}, n
			}
		}
	}
}

func (b *builder) windowCall(in *input, function ast, spec *ir.Node) ir.Call {
	call := b.call(&in.node, function, function.list("arg_orders"), in.scope)
	call.IgnoreNulls = function.flag("ignore_nulls")
	call.Frame = b.frame(in, function)
	call.TieRule = tieRule(call, function)
	reads := slices.Concat(call.Reads(), spec.Keys, ir.OrderColumns(spec.Order), ir.OrderColumns(spec.Ties))
	call.ID = b.column(call.Function, b.typesOf([]sq.SQL{spec.Over(call, nil)}, reads)[0])
	return call
}

// frame lowers a window's frame from the names of its bounds, such as
// EXPR_PRECEDING_ROWS.
func (b *builder) frame(in *input, function ast) *ir.Expr {
	unit, format := sq.SQL("ROWS"), map[string]sq.SQL{}
	var offsets []*ir.Expr
	for _, end := range []string{"start", "end"} {
		bound := function.text(end)
		for _, other := range []sq.SQL{"RANGE", "GROUPS"} {
			if strings.HasSuffix(bound, string(other)) {
				unit = other
			}
		}
		format[end] = "CURRENT ROW"
		for _, way := range []sq.SQL{"PRECEDING", "FOLLOWING"} {
			if bound == "UNBOUNDED_"+string(way) {
				format[end] = "UNBOUNDED " + way
			} else if strings.HasPrefix(bound, "EXPR_"+string(way)) {
				format[end] = "%s " + way
				offsets = append(offsets, b.argument(&in.node, b.expr(function.child(end+"_expr"), in.scope)))
			}
		}
	}
	exclude := map[string]sq.SQL{"CURRENT_ROW": " EXCLUDE CURRENT ROW", "GROUP": " EXCLUDE GROUP", "TIES": " EXCLUDE TIES"}
	return ir.F(unit+" BETWEEN "+format["start"]+" AND "+format["end"]+exclude[function.text("exclude_clause")], offsets...)
}

var (
	peerRanks     = []string{"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"}
	positionals   = []string{rowNumber, "ntile", "lag", "lead"}
	frameValues   = []string{"first_value", "last_value", "nth_value"}
	exactAnyOrder = []string{"count", "count_star", "count_if", "min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor"}
)

// tieRule makes a function's value depend on the rows alone, not on the order
// in which they arrived, without changing which rows are peers where that counts.
func tieRule(call ir.Call, function ast) ir.TieRule {
	frame := string(call.Frame.SQL())
	byPosition := strings.HasPrefix(frame, "ROWS") && !strings.HasSuffix(frame, "GROUP") && !strings.HasSuffix(frame, "TIES")
	ordered := orderMatters(call) || slices.Contains(frameValues, call.Function)
	switch {
	case slices.Contains(peerRanks, call.Function) || call.Function == "fill":
		return ""
	case len(call.Order) > 0 || call.Distinct && ordered:
		return map[bool]ir.TieRule{true: ir.TiesInBoth, false: ir.TiesInCall}[byPosition]
	case slices.Contains(positionals, call.Function):
		return ir.TiesInWindow
	case call.Function == "first_value" && function.text("start") == "UNBOUNDED_PRECEDING" && function.text("end") == "CURRENT_ROW_RANGE" &&
		!call.IgnoreNulls && !strings.Contains(frame, "EXCLUDE"):
		return ir.TiesInWindow
	case ordered && !byPosition:
		return ir.TiesInCall
	case ordered || byPosition && frame != "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING":
		return ir.TiesInWindow
	}
	return ""
}

// repeatable reports whether a window function gives exactly the same values
// each time it sees the same rows. Then its result need not be stored.
func repeatable(plan *ir.Plan, call ir.Call) bool {
	floats := slices.ContainsFunc(ir.Columns(call.Args...), func(id ir.ID) bool { return plan.Type(id).Contains(sq.Type.IsFloat) })
	switch {
	case slices.Contains(slices.Concat(peerRanks, positionals, frameValues), call.Function):
		return true
	case floats:
		// Sums round by their order, and even min can be 0.0 or -0.0.
		return call.Function == "count"
	default:
		return slices.Contains(append([]string{"sum", "avg", "median"}, exactAnyOrder...), call.Function) && len(ir.Columns(call.Args...)) > 0 ||
			call.Function == "count_star" || call.Function == "count"
	}
}
