package ir

import (
	"slices"

	"github.com/refresher/refresher/internal/sq"
)

// Op is a relational operator. Each has a file in delta that gives its rule.
type Op string

// The operators, with the fields of Node that each one uses.
const (
	// Scan reads Fields of a Source as Cols.
	Scan Op = "scan"
	// Values is the constant relation SQL, as Cols.
	Values Op = "values"
	// Clock is one row, with the time of the refresh in Cols.
	Clock Op = "clock"
	// Project adds Defs to each row.
	Project Op = "project"
	// Filter keeps the rows that pass Where.
	Filter Op = "filter"
	// Unnest adds Defs that call unnest, or the Cols of a table Function.
	Unnest Op = "unnest"
	// Union concatenates its inputs, with the columns in Branches as Cols.
	Union Op = "union all"
	// Join is the inner join of all its inputs, by On and a Safe Where.
	Join Op = "join"
	// Left, Semi, Anti and Exists join two inputs by On and Where. Exists sets
	// Mark. Left may have a third input: the distinct keys of the second.
	Left   Op = "left join"
	Semi   Op = "semi join"
	Anti   Op = "anti join"
	Exists Op = "exists"
	// AsOf joins two inputs by On, whose last condition is the inequality, and
	// keeps unmatched rows if Outer. Ties choose among equal matches. The third
	// input has the last time of each key of the second.
	AsOf Op = "as-of join"
	// Threshold sets Mark to the one comparison in On, between a column of the
	// first input and the single value of the second, which follows the clock.
	Threshold Op = "clock comparison"
	// Aggregate computes Calls by Keys. The first call counts the rows. A Global
	// one has a row even when its input has none.
	Aggregate Op = "aggregate"
	// TopK keeps the rows whose Rank by Keys, Order and Ties is at most Limit.
	TopK Op = "top-k"
	// Window computes Calls over Keys and Order; Stored if it is not repeatable.
	Window Op = "window"
	// Opaque is SQL, as Cols, over the Branches of its inputs. It has no rule.
	Opaque Op = "opaque"
)

// Node is one operator.
type Node struct {
	Op     Op      `json:"op"`
	Inputs []*Node `json:"-"`
	// Index is the node's place in Plan.Nodes, and In that of its inputs.
	Index int   `json:"-"`
	In    []int `json:"in,omitempty"`
	// Out is what the node passes on.
	Out []ID `json:"out,omitempty"`

	Source   int      `json:"source,omitempty"`
	Fields   []string `json:"fields,omitempty"`
	Cols     []ID     `json:"cols,omitempty"`
	SQL      sq.SQL   `json:"sql,omitempty"`
	Function *Expr    `json:"function,omitempty"`
	Defs     []Def    `json:"defs,omitempty"`
	Where    []*Expr  `json:"where,omitempty"`
	On       []Cond   `json:"on,omitempty"`
	Branches [][]ID   `json:"branches,omitempty"`
	Mark     ID       `json:"mark,omitempty"`
	Keys     []ID     `json:"keys,omitempty"`
	Order    []Order  `json:"order,omitempty"`
	Ties     []Order  `json:"ties,omitempty"`
	Calls    []Call   `json:"calls,omitempty"`
	Rank     string   `json:"rank,omitempty"`
	Limit    int64    `json:"limit,omitempty"`
	Outer    bool     `json:"outer,omitempty"`
	Global   bool     `json:"global,omitempty"`
	Stored   bool     `json:"stored,omitempty"`
	// Recomputes, if set, is why the node goes over all of its input whenever
	// that changes.
	Recomputes string `json:"recomputes,omitempty"`
}

// OpaqueInput is the name by which an Opaque node's SQL reads input i.
func OpaqueInput(i int) sq.SQL { return "refresher_input_" + sq.Int(i) }

// Opaque is an Opaque node's query, given one for each input.
func (n *Node) Opaque(inputs []sq.SQL) sq.SQL {
	with := []sq.SQL{"refresher_result AS (" + n.SQL + ")"}
	for i, input := range slices.Backward(inputs) {
		with = slices.Insert(with, 0, OpaqueInput(i)+" AS "+input)
	}
	return "(WITH " + sq.List(with...) + " FROM refresher_result)"
}

// Def computes a column.
type Def struct {
	ID   ID    `json:"id"`
	Expr *Expr `json:"expr"`
}

// Cond compares columns of two inputs; where there are sides, Left is the first's.
type Cond struct {
	Left  ID  `json:"left"`
	Op    Tag `json:"op"`
	Right ID  `json:"right"`
}

// Mirror swaps the sides.
func (c Cond) Mirror() Cond { return Cond{c.Right, c.Op.Mirror(), c.Left} }

// Expr is the comparison as an expression.
func (c Cond) Expr() *Expr { return Compare(Col(c.Left), c.Op, Col(c.Right)) }

// Order is a sort key.
type Order struct {
	Col        ID   `json:"col"`
	Desc       bool `json:"desc,omitempty"`
	NullsFirst bool `json:"nulls_first,omitempty"`
}

// Direction is what follows the column in ORDER BY.
func (o Order) Direction() sq.SQL {
	return map[bool]sq.SQL{false: "ASC", true: "DESC"}[o.Desc] + map[bool]sq.SQL{false: " NULLS LAST", true: " NULLS FIRST"}[o.NullsFirst]
}

// Reversed sorts the other way round.
func (o Order) Reversed() Order { return Order{o.Col, !o.Desc, !o.NullsFirst} }

// SQL is the item of ORDER BY.
func (o Order) SQL() sq.SQL { return o.Col.SQL() + " " + o.Direction() }

// OrderColumns lists the columns of sort keys.
func OrderColumns(order []Order) (ids []ID) {
	for _, o := range order {
		ids = append(ids, o.Col)
	}
	return ids
}

// Defines lists the columns that the node itself makes.
func (n *Node) Defines() []ID {
	ids := slices.Clone(n.Cols)
	for _, def := range n.Defs {
		ids = append(ids, def.ID)
	}
	for _, call := range n.Calls {
		ids = append(ids, call.ID)
	}
	if n.Mark != 0 {
		ids = append(ids, n.Mark)
	}
	return ids
}

// Conditions is On and Where together.
func (n *Node) Conditions() []*Expr {
	var all []*Expr
	for _, cond := range n.On {
		all = append(all, cond.Expr())
	}
	return append(all, n.Where...)
}

// Linear reports whether the node works on each row by itself.
func (n *Node) Linear() bool {
	return n.Op == Project || n.Op == Filter || n.Op == Unnest || n.Op == Union
}
