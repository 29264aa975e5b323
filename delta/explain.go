package delta

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// Operator describes one operator of a plan.
type Operator struct {
	// ID is the same wherever an operator that feeds several others appears.
	ID int `json:"id"`
	// Depth is the distance from the root; an operator's inputs follow it.
	Depth  int    `json:"depth"`
	Name   string `json:"name"`
	Detail string `json:"detail"`
	Rule   string `json:"rule"`
	State  string `json:"state"`
	// Recomputes, if set, is why the operator goes over all of its input.
	Recomputes string `json:"recomputes,omitempty"`
}

const noRule = "none: recompute"

// Operators lists the plan's operators, root first. The inputs of one that
// appears more than once are listed only the first time.
func (p *Plan) Operators() (operators []Operator) {
	if p.tree.Whole != "" {
		return []Operator{{Name: wholeQuery, Rule: noRule, State: "nothing", Recomputes: p.tree.Whole}}
	}
	names, seen := newLabels(p.tree), map[*ir.Node]bool{}
	var visit func(n *ir.Node, depth int)
	visit = func(n *ir.Node, depth int) {
		if n.Op == ir.Project && !slices.ContainsFunc(n.Defs, func(d ir.Def) bool { return d.Expr.Col == 0 }) && (depth > 0 || len(n.Inputs[0].Inputs) > 0) {
			visit(n.Inputs[0], depth) // it only renames
			return
		}
		rule, state := ruleOf(n)
		operators = append(operators, Operator{
			ID: n.Index, Depth: depth, Name: string(n.Op), Detail: names.detail(n), Rule: rule, State: state, Recomputes: n.Recomputes,
		})
		if !seen[n] {
			seen[n] = true
			for _, input := range n.Inputs {
				visit(input, depth+1)
			}
		}
	}
	visit(p.tree.Root(), 0)
	return operators
}

func operatorName(n *ir.Node) string { return fmt.Sprintf("%s #%d", n.Op, n.Index) }

func ruleOf(n *ir.Node) (rule, state string) {
	switch n.Op {
	case ir.Scan:
		return "changes between snapshots", "nothing"
	case ir.Values, ir.Clock:
		return "constant within a run", "nothing"
	case ir.Join:
		return "delta join", "nothing"
	case ir.Left, ir.Semi, ir.Anti, ir.Exists, ir.AsOf:
		return "left-linear join", "nothing"
	case ir.Threshold:
		return "look up the rows that cross the bound", "nothing"
	case ir.Aggregate:
		return aggregateRule(aggregate{at{n: n}}), "one row per group"
	case ir.TopK:
		return "compare with the winners; look up a partition that loses one", "the winners"
	case ir.Window:
		return "keyed recompute", map[bool]string{true: "its result", false: "nothing"}[n.Stored]
	case ir.Opaque:
		return noRule, "its result"
	default:
		return "linear", "nothing"
	}
}

func aggregateRule(a aggregate) string {
	switch {
	case a.has(ir.Reread):
		return "keyed recompute"
	case a.has(ir.Merge):
		return "accumulate; look up a group that loses a row"
	case a.has(ir.Extreme):
		return "accumulate; look up a group that loses its extreme"
	}
	return "accumulate"
}

// labels puts a plan's columns into the user's words.
type labels struct {
	plan *ir.Plan
	// made has the SQL that makes each computed column.
	made map[ir.ID]sq.SQL
}

func newLabels(plan *ir.Plan) labels {
	l := labels{plan, map[ir.ID]sq.SQL{}}
	for _, n := range plan.Nodes {
		for _, def := range n.Defs {
			l.made[def.ID] = def.Expr.SQL()
		}
		for _, call := range n.Calls {
			l.made[call.ID] = callText(call)
		}
		if n.Op == ir.Threshold {
			l.made[n.Mark] = n.On[0].Expr().SQL()
		}
		for i, id := range n.Cols {
			if n.Op == ir.Union && n.Branches[0][i] != id {
				l.made[id] = n.Branches[0][i].SQL()
			}
		}
	}
	return l
}

func callText(call ir.Call) sq.SQL {
	call.Function, call.Ties = cmp.Or(call.Function, string(call.Fold)), nil
	if call.Fold == ir.Count && len(call.Args) == 0 {
		call.Args = []*ir.Expr{ir.Literal("*")}
	}
	return sq.SQL(strings.Replace(string(call.SQL()), string(sq.Ident(call.Function)), call.Function, 1))
}

var (
	columnName   = regexp.MustCompile(`"#(\d+)"|\B#(\d+)\b`)
	constantCast = regexp.MustCompile(`CAST\((-?[\d.]+|'[^']*'|NULL|TRUE|FALSE) AS [A-Z_ ]+(?:\(\d+, ?\d+\))?\)`)
)

// in replaces the plan's names for columns in a text.
func (l labels) in(text string) string { return l.expand(text, 4) }

func (l labels) expand(text string, depth int) string {
	return columnName.ReplaceAllStringFunc(text, func(name string) string {
		id, err := strconv.Atoi(strings.Trim(name, `"#`))
		switch {
		case err != nil || id <= 0 || id >= len(l.plan.Columns):
			return name
		case l.plan.Columns[id].Name != "":
			return l.plan.Columns[id].Name
		case depth == 0 || l.made[ir.ID(id)] == "":
			return "…"
		}
		return l.expand(string(l.made[ir.ID(id)]), depth-1)
	})
}

func (l labels) detail(n *ir.Node) string {
	var parts []sq.SQL
	add := func(before sq.SQL, items []sq.SQL, separator sq.SQL) {
		if len(items) > 0 {
			parts = append(parts, before+sq.Join(items, separator))
		}
	}
	if n.Op == ir.Scan {
		return strings.Join(l.plan.Sources[n.Source].Name, ".") + " (" + strings.Join(n.Fields, ", ") + ")"
	}
	if n.Op == ir.TopK {
		parts = append(parts, sq.SQL(n.Rank)+" <= "+sq.Int(n.Limit))
	}
	if n.Function != nil {
		parts = append(parts, n.Function.SQL())
	}
	computed := slices.DeleteFunc(slices.Clone(n.Defs), func(d ir.Def) bool { return d.Expr.Col != 0 })
	add("", sq.Each(computed, func(d ir.Def) sq.SQL { return d.Expr.SQL() }), ", ")
	add("", sq.Each(n.Conditions(), (*ir.Expr).SQL), " AND ")
	add("", sq.Each(n.Calls, callText), ", ")
	add("by ", ir.Names(n.Keys), ", ")
	add("in order of ", sq.Each(n.Order, func(o ir.Order) sq.SQL { return o.Col.SQL() + map[bool]sq.SQL{true: " DESC"}[o.Desc] }), ", ")
	text := []rune(constantCast.ReplaceAllString(l.in(strings.Join(strings.Fields(string(sq.Join(parts, " "))), " ")), "$1"))
	if most := 160; len(text) > most {
		return string(text[:most-1]) + "…"
	}
	return string(text)
}
