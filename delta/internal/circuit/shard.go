package circuit

import (
	"math"
	"slices"

	"github.com/refresher/refresher/delta/internal/rel"
	"github.com/refresher/refresher/delta/internal/target"
	"github.com/refresher/refresher/internal/ir"
	"github.com/refresher/refresher/internal/sq"
)

// A shard runs the whole plan on the rows of some keys. With σ the condition that a key is the shard's:
//
//	Q(I) = Q(σ₁I) + … + Q(σₙI)
//
// So σ is applied wherever rows of a divided node enter: at the cuts, from arrangements, and from the table.

// Shard is one of the parts into which a split divides a plan's rows.
type Shard struct {
	Split ir.Split
	// Number counts from 0 to Count-1.
	Number, Count int
	// Bounds has, as text, the least key of each shard but the first, which has the NULLs too. Without them
	// the keys go by hash.
	Bounds []string
	// Exchanged has the nodes whose rows come from the job's Exchange.
	Exchanged []int
}

// slice is some of a shard's keys: an exact condition, and the terms that let storage skip other rows.
type slice struct {
	condition sq.SQL
	terms     []ir.Cond
	values    []sq.SQL
}

func (s *slice) bound(key ir.ID, op ir.Tag, value sq.SQL) {
	s.terms, s.values = append(s.terms, ir.Cond{Left: key, Op: op}), append(s.values, value)
}

func (s slice) narrow(p rel.Probe) rel.Probe {
	for i, term := range s.terms {
		p = p.WithConstant(term.Left, term.Op, ir.Literal(s.values[i]))
	}
	return p
}

// slices share no key. NULL is one of its own, since it is in no range.
func (s *Shard) slices(key ir.ID, of sq.Type) []slice {
	if len(s.Bounds) == 0 {
		return []slice{{condition: s.NumberOf(key, of) + " = " + sq.Int(s.Number)}}
	}
	var within, nulls slice
	var conditions []sq.SQL
	if s.Number > 0 {
		least := sq.Cast(sq.String(s.Bounds[s.Number-1]), of)
		within.bound(key, ir.GreaterEqual, least)
		conditions = append(conditions, key.SQL()+" >= "+least)
	}
	if s.Number < len(s.Bounds) {
		next := sq.Cast(sq.String(s.Bounds[s.Number]), of)
		within.bound(key, ir.LessEqual, below(next, of))
		conditions = append(conditions, key.SQL()+" < "+next)
	}
	if within.condition = sq.And(conditions...); s.Number > 0 {
		return []slice{within}
	}
	nulls.condition = key.SQL() + " IS NULL"
	nulls.bound(key, ir.Same, sq.Cast("NULL", of))
	return []slice{within, nulls}
}

// NumberOf is the number of the shard that has a key.
func (s *Shard) NumberOf(key ir.ID, of sq.Type) sq.SQL {
	if len(s.Bounds) == 0 {
		return sq.F("hash(%s) %% %s", key.SQL(), sq.Int(s.Count))
	}
	var search func(first, last int) sq.SQL
	search = func(first, last int) sq.SQL {
		if first == last {
			return sq.Int(first)
		}
		middle := (first + last) / 2
		return sq.F("CASE WHEN %s >= %s THEN %s ELSE %s END",
			key.SQL(), sq.Cast(sq.String(s.Bounds[middle]), of), search(middle+1, last), search(first, middle))
	}
	return search(0, len(s.Bounds))
}

// Range asks for the rows in the shard's range of keys.
func (s *Shard) Range(key ir.ID, of sq.Type) rel.Probe {
	return s.slices(key, of)[0].narrow(rel.Everything)
}

// condition is true of the keys that are the shard's.
func (s *Shard) condition(key ir.ID, of sq.Type) sq.SQL {
	return sq.Or(sq.Each(s.slices(key, of), func(part slice) sq.SQL { return part.condition })...)
}

// keepToShard puts the job's shard, if it has one, into the rules.
func (c *Circuit) keepToShard() {
	s := c.Job.Shard
	if s == nil {
		return
	}
	for _, index := range s.Split.Cuts {
		c.rules[index] = cutRule{c.rules[index], c, c.Plan.Nodes[index], s.Split.Keys[index]}
	}
	for _, index := range s.Exchanged {
		c.rules[index] = exchangeRule{c.rules[index], c, c.Plan.Nodes[index]}
	}
	c.Job.MostChanged /= int64(s.Count)
}

// cutRule is a rule that passes on only the shard's rows.
type cutRule struct {
	Rule
	c    *Circuit
	node *ir.Node
	key  ir.ID
}

func (r cutRule) Change() rel.Set { return r.c.Keep(r.c.ownRows(r.node, r.Rule.Change())) }

func (r cutRule) Rows(p rel.Probe) rel.Set {
	parts := r.c.Job.Shard.slices(r.key, r.c.Plan.Type(r.key))
	// A lookup is not worth repeating for the NULLs, and a computed NULL prunes nothing.
	if slices.Contains(p.Equalities().Columns(), r.key) || len(parts) > 1 && (p.HasKeys() || !ir.Is[*ir.Scan](r.node)) {
		return r.c.ownRows(r.node, r.Rule.Rows(p))
	}
	var found []rel.Set
	for _, part := range parts {
		found = append(found, r.c.Only(r.Rule.Rows(part.narrow(p)), r.node.Out, part.condition))
	}
	return r.c.Plus(found...)
}

// ownRows leaves other shards' rows out of some rows of a node, or of one of its arrangements.
func (c *Circuit) ownRows(n *ir.Node, z rel.Set) rel.Set {
	if !c.divided(n) {
		return z
	}
	key := c.Job.Shard.Split.Keys[n.Index]
	return c.Only(z, z.Cols, c.Job.Shard.condition(key, c.Plan.Type(key)))
}

func (c *Circuit) divided(n *ir.Node) bool {
	if c.Job.Shard == nil {
		return false
	}
	_, divided := c.Job.Shard.Split.Keys[n.Index]
	return divided
}

// stores reports whether an arrangement's new run is this refresh's to write. The first shard writes those that
// all have made alike.
func (c *Circuit) stores(a Arrangement) bool {
	return c.Job.Shard == nil || c.Job.Shard.Number == 0 || c.divided(a.node)
}

// replace makes the table hold some rows. In a shard, it leaves the stored rows of the others alone.
func (c *Circuit) replace(rows rel.Set) *target.Change {
	s := c.Job.Shard
	if s == nil || c.Job.Target == nil {
		return c.table.Replace(rows, c.replaceable)
	}
	key := s.Split.Keys[c.Plan.Root().Index]
	var found []sq.SQL
	for _, part := range s.slices(key, c.Plan.Type(key)) {
		if table, size := c.table.Locate(part.narrow(rel.Everything), c.Plan.Output); size > 0 {
			found = append(found, sq.F("(FROM %s WHERE %s)", table, part.condition))
		}
	}
	var located sq.SQL
	if len(found) > 0 {
		located = sq.UnionAllByName(found...)
		rows = c.Minus(rows, c.RowsOf(located, c.Plan.Output, rel.UnknownSize))
	}
	return c.table.ApplyWithin(c.Consolidate(c.replaceable(rows)), located)
}

// WithoutNewIndexes is for a shard of an incremental refresh, which sees too few rows to build one.
func (t Thresholds) WithoutNewIndexes() Thresholds {
	t.IndexBuildCost, t.IndexRows = math.MaxInt64, math.MaxInt64
	return t
}
