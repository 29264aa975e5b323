package delta

import (
	"slices"

	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// linear is filter, project and unnest, which work on each row by itself:
//
//	ΔQ(I) = Q(ΔI)
//
// They keep nothing. Under WHERE x > 1, deleting x = 2 and x = 0 deletes x = 2.
type linear struct{ at }

func (l linear) change() rel { return l.apply(l.circuit.change(l.input())) }

func (l linear) rows(p probe) rel {
	below := p.on(l.input().Out)
	for _, t := range p.terms {
		if at := slices.IndexFunc(l.n.Defs, func(d ir.Def) bool { return d.ID == t.col }); at >= 0 {
			below.terms = append(below.terms, l.through(l.n.Defs[at].Expr, p, t)...)
		}
	}
	if l.input().Op == ir.Scan {
		below = withConstants(below, l.n.Where)
	}
	return l.apply(l.fetch(l.input(), below))
}

func (l linear) apply(z rel) rel {
	if z.isEmpty() {
		return l.empty(l.n.Out)
	}
	query := sq.Select{From: z.query, Where: sq.Each(l.n.Where, (*ir.Expr).SQL)}
	if l.n.Function != nil {
		query.From += sq.F(" AS z, %s AS f(%s)", l.n.Function.SQL(), sq.List(ir.Names(l.n.Cols)...))
	}
	passed := slices.DeleteFunc(slices.Clone(l.n.Out), func(id ir.ID) bool {
		return slices.ContainsFunc(l.n.Defs, func(d ir.Def) bool { return d.ID == id })
	})
	query.List = append(ir.Names(passed), z.weight())
	for _, def := range l.n.Defs {
		query.List, passed = append(query.List, sq.As(def.Expr.SQL(), def.ID.SQL())), append(passed, def.Expr.Col)
	}
	out := rel{query: query.SQL(), cols: l.n.Out, size: unknown, unit: z.unit}
	if l.n.Op == ir.Unnest {
		// It may compute columns for their number of rows alone.
		return selectRel(sq.Select{From: out.query}, l.n.Out, z.weight())
	}
	// Rows stay apart if every column is passed on, under whatever name.
	out.distinct = z.distinct && !slices.ContainsFunc(z.cols, func(id ir.ID) bool { return !slices.Contains(passed, id) })
	if l.n.Op == ir.Project && !slices.Contains(passed, 0) {
		out.size = z.size // it only renames, which costs nothing to repeat
	}
	return out
}

// noKeys is the key table of a probe whose terms are all constants.
const noKeys = "(SELECT 1)"

// withConstants adds a term for each comparison of a column with a constant, so
// that a filter prunes files too.
func withConstants(p probe, conditions []*ir.Expr) probe {
	for _, e := range conditions {
		if e.Tag.Mirror() == "" || e.Args[0].Col == 0 || len(ir.Columns(e.Args[1])) > 0 {
			continue
		}
		op := bound(e.Tag)
		if e.Tag.IsEquality() {
			op = ir.Same
		}
		if op != "" {
			if p.isAll() {
				p.keys, p.size = noKeys, 1
			}
			p.terms = append(p.terms, term{e.Args[0].Col, op, "(" + e.Args[1].SQL() + ")"})
		}
	}
	return p
}

// union is UNION ALL: Δ(A + B) = ΔA + ΔB. It keeps nothing.
type union struct{ at }

func (u union) change() rel {
	return u.concatenate(func(i int) rel { return u.circuit.change(u.n.Inputs[i]) })
}

func (u union) rows(p probe) rel {
	return u.concatenate(func(i int) rel {
		below := p
		below.terms = slices.Clone(p.terms)
		for j, t := range p.terms {
			below.terms[j].col = u.n.Branches[i][slices.Index(u.n.Cols, t.col)]
		}
		return u.fetch(u.n.Inputs[i], below)
	})
}

func (u union) concatenate(branch func(i int) rel) rel {
	terms := []rel{u.empty(u.n.Cols)}
	for i, cols := range u.n.Branches {
		if z := branch(i); !z.isEmpty() {
			list := []sq.SQL{}
			for j, id := range cols {
				list = append(list, sq.As("z."+id.SQL(), u.n.Cols[j].SQL()))
			}
			query := sq.Select{List: append(list, z.weight()), From: sq.As(z.query, "z")}
			terms = append(terms, rel{query: query.SQL(), cols: u.n.Cols, size: unknown, unit: z.unit})
		}
	}
	return u.plus(terms...)
}
