package delta

import (
	"slices"

	"github.com/refresher/refresher/delta/internal/circuit"
	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// The step of a recursion runs in a circuit of its own, by the ordinary rules. It is linear
// in the rows of the CTE, so T(X) is its change when X is theirs.

// argument is what a recursion puts in place of one of its step's parameters.
type argument struct {
	change rel.Set
	// rows has exactly the rows that a probe asks for, after the change.
	rows func(rel.Probe) rel.Set
}

// parameter passes an argument on. It keeps nothing.
type parameter struct {
	circuit.At
	given argument
	guess circuit.Estimate
}

func init() {
	circuit.Register(func(here circuit.At, _ *ir.Parameter) circuit.Rule { return parameter{At: here} })
}

func (parameter) Traits() circuit.Traits     { return circuit.Traits{RawChange: true} }
func (p parameter) Size() circuit.Estimate   { return p.guess }
func (p parameter) Change() rel.Set          { return p.given.change }
func (p parameter) Rows(q rel.Probe) rel.Set { return p.given.rows(q) }

// stepCircuit is the step, with an argument for the CTE, which is 0, and for each other input.
func (r recursion) stepCircuit(given func(input int) argument) *circuit.Circuit {
	plan := *r.Plan
	plan.Nodes, plan.Output, plan.Frozen = r.op.Step, r.op.Next, nil
	c := circuit.New(r.Variant(&plan), circuit.Job{}, r.Thresholds, circuit.Peeking)
	for _, n := range plan.Nodes {
		if op, ok := n.Op.(*ir.Parameter); ok {
			like := r.Node
			if op.Input > 0 {
				like = r.Node.Inputs[op.Input]
			}
			c.SetRule(n, parameter{circuit.At{Circuit: c, Node: n}, given(op.Input), r.Estimate(like)})
		}
	}
	return c
}

// Lookups lists those that the step makes in the sides.
func (r recursion) Lookups() (all []circuit.Lookup) {
	c := r.stepCircuit(func(int) argument { return argument{} })
	for _, n := range r.op.Step {
		for _, l := range c.LookupsOf(n) {
			if side, ok := l.Node.Op.(*ir.Parameter); ok && side.Input > 0 {
				l.Node = r.Node.Inputs[side.Input]
				all = append(all, l)
			}
		}
	}
	return all
}

// stepChange is how the step's rows change with its arguments.
func (r recursion) stepChange(given func(input int) argument) rel.Set {
	c := r.stepCircuit(given)
	return renamed(r.Workspace, c.ChangeOf(c.Plan.Root()), r.op.Next, r.op.Cols)
}

// stepOf is T(rows) as one query, given all the rows of each side.
func (r recursion) stepOf(rows rel.Set, sides []rel.Set) rel.Set {
	inputs := append([]rel.Set{rows}, sides...)
	c := r.stepCircuit(func(input int) argument {
		return argument{rows: func(rel.Probe) rel.Set { return inputs[input] }}
	})
	return renamed(r.Workspace, c.All(c.Plan.Root()), r.op.Next, r.op.Cols)
}

// atOnce has the kernel recurse from some rows, given all the rows of each side. If that
// never ends, it runs until memory is full or it is cancelled, as the query does.
func (r recursion) atOnce(start rel.Set, sides []rel.Set) rel.Set {
	if r.IsFrugal() {
		return r.byLevels(start, sides)
	}
	weighted := func(z rel.Set) bool { return !z.Unit }
	unit, union := start.Unit && !slices.ContainsFunc(sides, weighted), sq.SQL("UNION ALL")
	if r.op.Count != 0 {
		unit, union = true, "UNION"
	}
	rows := rel.Set{Query: "(FROM recursion)", Cols: r.op.Cols, Size: rel.UnknownSize, Unit: unit}
	term := func(z rel.Set) sq.SQL { return rel.Select(sq.Select{From: z.Query}, r.op.Cols, rows.Weight()).Query }
	next := r.stepOf(rows, sides)
	rows.Query = sq.F("(WITH RECURSIVE recursion AS (%s %s %s) FROM recursion)", term(r.Keep(start)), union, term(next))
	return rows
}

// byLevels is atOnce with a statement for each level. The kernel spills a join, except inside a recursion.
func (r recursion) byLevels(start rel.Set, sides []rel.Set) rel.Set {
	all := r.Empty(r.op.Cols)
	newAmong := func(derived rel.Set) rel.Set {
		if r.op.Count != 0 {
			return setRecursion{r}.except(derived, all)
		}
		return r.Own(r.Only(derived, r.op.Cols))
	}
	level := newAmong(start)
	for all = r.Own(level); !level.IsEmpty(); all = r.Grow(all, level) {
		last := level
		level = newAmong(r.stepOf(last, sides))
		r.Drop(last)
	}
	return all
}

// sideRows has exactly the rows of one input that a probe asks for, in some version.
type sideRows func(input int, p rel.Probe) rel.Set

func (r recursion) newRows(input int, p rel.Probe) rel.Set {
	return r.Only(r.Current(r.Node.Inputs[input], p), r.op.Branches[input])
}

func (r recursion) wholeSides(side sideRows) (sides []rel.Set) {
	for input := 1; input < len(r.Node.Inputs); input++ {
		sides = append(sides, r.Keep(side(input, rel.Everything)))
	}
	return sides
}

// budget returns a test to make before each level: whether it would be cheaper to read
// the sides whole, and let the kernel finish. It is once many levels have gone by, or
// once their lookups have examined as many rows as that would.
func (r recursion) budget() (spent func() bool) {
	levels, examined := r.Thresholds.RecursionLevels, r.Examined()
	for _, side := range r.Node.Inputs[1:] {
		examined += int64(r.Estimate(side).Base)
	}
	return func() bool {
		levels--
		return levels < 0 || r.Examined() >= examined
	}
}

// pass is the deletes or the inserts of a refresh.
type pass struct {
	recursion
	// changes has those of each input, whose weights are all of one sign. side has the rows after them.
	changes []rel.Set
	side    sideRows
}

func (r recursion) passes() (deletes, inserts pass) {
	deletes, inserts = pass{recursion: r}, pass{recursion: r, side: r.newRows}
	for i, input := range r.Node.Inputs {
		// An update of columns that only other operators read is no change here.
		change := r.Cancel(r.Only(r.Settled(input), ir.AddNew(nil, r.op.Branches[i]...)))
		deleted := r.Empty(change.Cols)
		if !change.Unit {
			deleted, change = r.Keep(r.Only(change, change.Cols, "w < 0")), r.Keep(r.Only(change, change.Cols, "w > 0"))
		}
		deletes.changes, inserts.changes = append(deletes.changes, deleted), append(inserts.changes, change)
	}
	deletes.side = func(input int, p rel.Probe) rel.Set {
		if inserts.changes[input].IsEmpty() {
			return r.newRows(input, p)
		}
		return r.Contents(r.Minus(r.newRows(input, p), r.Inside(inserts.changes[input], p)))
	}
	return deletes, inserts
}

// seeds has the rows that the pass takes or adds directly, given those of the CTE before
// it. Their weights are positive.
func (p pass) seeds(rows func(rel.Probe) rel.Set) rel.Set {
	z := p.Cancel(p.Plus(p.base(p.changes[0]), p.stepChange(func(input int) argument {
		if input == 0 {
			return argument{p.Empty(p.op.Cols), rows}
		}
		return argument{p.changes[input], func(q rel.Probe) rel.Set { return p.side(input, q) }}
	})))
	if z.Unit {
		return z
	}
	return p.Keep(rel.Select(sq.Select{From: z.Query}, z.Cols, "abs(w) AS w"))
}

// step is T(rows), by lookups in the sides as they are after the pass.
func (p pass) step(rows rel.Set) rel.Set {
	return p.Cancel(p.stepChange(func(input int) argument {
		if input == 0 {
			return argument{change: rows}
		}
		return argument{p.Empty(p.op.Branches[input]), func(q rel.Probe) rel.Set { return p.side(input, q) }}
	}))
}
