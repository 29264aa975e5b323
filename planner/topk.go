package planner

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

const rowNumber = "row_number"

func topK(n *ir.Node, keys []ir.ID, order []ir.Order, rank string, limit int64) *ir.Node {
	return &ir.Node{Op: ir.TopK, Inputs: []*ir.Node{n}, Keys: keys, Order: order, Rank: rank, Limit: limit}
}

var integerConstant = regexp.MustCompile(`^(?:CAST\()?(\d{1,18})(?: AS \w*INT\w*\))?$`)

func integer(e *ir.Expr) (int64, bool) {
	match := integerConstant.FindStringSubmatch(string(e.SQL()))
	if match == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	return n, err == nil
}

// limit lowers LIMIT and OFFSET: the skipped rows are winners too.
func (b *builder) limit(r relation, modifier ast) *ir.Node {
	count := func(key string, absent int64) int64 {
		if modifier.child(key) == nil {
			return absent
		}
		n, ok := integer(b.expr(modifier.child(key), nil))
		if !ok || modifier.text("limit_type") != "ROW_COUNT" {
			b.fail("a LIMIT or OFFSET that is not a constant number of rows")
		}
		return n
	}
	n, limit, offset := r.node, count("limit", math.MaxInt64), count("offset", 0)
	if limit != math.MaxInt64 {
		n = topK(n, nil, r.order, rowNumber, limit+offset)
	}
	if offset == 0 {
		return n
	}
	place := ir.Call{ID: b.column(rowNumber, sq.BigInt), Function: rowNumber, TieRule: ir.TiesInWindow}
	n = &ir.Node{Op: ir.Window, Inputs: []*ir.Node{n}, Order: r.order, Calls: []ir.Call{place}}
	return b.where(n, []*ir.Expr{ir.Compare(ir.Col(place.ID), ir.Greater, ir.Literal(sq.Int(offset)))})
}

func onlyRanks(window *ir.Node) bool {
	return !slices.ContainsFunc(window.Calls, func(c ir.Call) bool {
		return len(c.Order) > 0 || !slices.Contains([]string{rowNumber, "rank", "dense_rank", "rank_dense"}, c.Function)
	})
}

// limitRanks puts a top-k below a window whose rank the conditions bound, so
// that the window sees only the winners. It returns the conditions that some
// winner may still fail.
func limitRanks(n *ir.Node, conditions []*ir.Expr) (_ *ir.Node, left []*ir.Expr) {
	for _, e := range conditions {
		if left = append(left, e); e.Tag.Mirror() == "" {
			continue
		}
		rank, op, bound := e.Args[0], e.Tag, e.Args[1]
		if rank.Col == 0 {
			rank, op, bound = bound, op.Mirror(), rank
		}
		limit, ok := integer(bound)
		if op == ir.Less {
			limit, op = max(limit-1, 0), ir.LessEqual
		}
		if !ok || rank.Col == 0 || op != ir.LessEqual && !op.IsEquality() {
			continue
		}
		limited := withLimit(n, rank.Col, limit)
		if limited != n && (op == ir.LessEqual || limit == 1) {
			left = left[:len(left)-1]
		}
		n = limited
	}
	return n, left
}

// withLimit copies the nodes down to the window that computes rank, since other
// readers of them may want every row. It returns n if there is no such window.
func withLimit(n *ir.Node, rank ir.ID, limit int64) *ir.Node {
	changed := *n
	switch at := slices.IndexFunc(n.Calls, func(c ir.Call) bool { return c.ID == rank }); {
	case n.Op == ir.Window && at >= 0 && onlyRanks(n):
		winners := topK(n.Inputs[0], n.Keys, n.Order, n.Calls[at].Function, limit)
		winners.Ties = n.Ties
		changed.Inputs = []*ir.Node{winners}
	case n.Op == ir.Project || n.Op == ir.Filter:
		for _, def := range n.Defs {
			if def.ID == rank {
				rank = def.Expr.Col
			}
		}
		if changed.Inputs = []*ir.Node{withLimit(n.Inputs[0], rank, limit)}; changed.Inputs[0] == n.Inputs[0] {
			return n
		}
	default:
		return n
	}
	return &changed
}
