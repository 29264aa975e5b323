package filter

import (
	"iter"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/delta/zset"
)

// Filter is a compiled [zset.Filter]. A nil Filter passes everything. It is safe
// for concurrent use.
type Filter struct {
	nothing bool // there are no keys, so no row passes
	keys    []*keyColumn
	hashes  func() hashSet
	// bits gives nil unless the keys suit a bitSet.
	bits func() *bitSet
	// sketch, if set, takes the place of keys.
	sketch *sketch
	ranges []columnRange
}

type columnRange struct {
	name      string
	typ       arrow.DataType
	low, high *Value
}

// Compile prepares where for rows of the given schema. The result keeps no
// reference to the arrays of where.
func Compile(where zset.Filter, schema *arrow.Schema) *Filter {
	f := &Filter{}
	if where.Keys != nil {
		if where.Keys.NumRows() == 0 {
			return &Filter{nothing: true}
		}
		for i, keys := range where.Keys.Columns() {
			name := where.Keys.ColumnName(i)
			if t := testableType(schema, name, keys.DataType()); t != nil {
				f.keys = append(f.keys, newKeyColumn(name, t, keys))
			}
		}
	}
	if where.ManyKeys != nil {
		f.sketch = newSketch(where.ManyKeys, schema)
	}
	for _, r := range where.Ranges {
		if r.Bounds == nil || r.Bounds.Len() != 2 {
			continue
		}
		if t := testableType(schema, r.Column, r.Bounds.DataType()); t != nil {
			f.ranges = append(f.ranges, columnRange{r.Column, t, bound(r.Bounds, t, 0), bound(r.Bounds, t, 1)})
		}
	}
	if len(f.keys)+len(f.ranges) == 0 && f.sketch == nil {
		return nil
	}
	f.hashes, f.bits = sync.OnceValue(f.hashKeys), sync.OnceValue(f.firstKeyBits)
	return f
}

func testableType(schema *arrow.Schema, name string, values arrow.DataType) arrow.DataType {
	fields, _ := schema.FieldsByName(name)
	if len(fields) != 1 || !Comparable(values, fields[0].Type) {
		return nil
	}
	return fields[0].Type
}

func bound(bounds arrow.Array, t arrow.DataType, i int) *Value {
	if bounds.IsNull(i) {
		return nil
	}
	v := vectorOf(bounds, t).clone().at(i)
	return &v
}

func (f *Filter) hashKeys() hashSet {
	hashes := make([]uint64, f.keys[0].values.len())
	for _, c := range f.keys {
		mixInto(hashes, c.values, c.isNull)
	}
	return newHashSet(hashes)
}

// Columns names the columns that the filter tests, once each.
func (f *Filter) Columns() []string {
	if f == nil {
		return nil
	}
	var names []string
	for _, c := range f.keys {
		names = append(names, c.name)
	}
	for _, r := range f.ranges {
		names = append(names, r.name)
	}
	if f.sketch != nil {
		for _, c := range f.sketch.columns {
			names = append(names, c.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// MayMatch reports whether rows with the given statistics may pass.
func (f *Filter) MayMatch(stats func(column string) Stats) bool {
	if f == nil || f.nothing {
		return f == nil
	}
	for _, r := range f.ranges {
		s := stats(r.name)
		if s.OnlyNulls || (r.low != nil && s.below(*r.low)) || (r.high != nil && s.above(*r.high)) {
			return false
		}
	}
	if f.sketch != nil {
		return f.sketch.mayMatch(stats)
	}
	all := make([]Stats, len(f.keys))
	for i, c := range f.keys {
		if all[i] = stats(c.name); !c.mayMatch(all[i]) {
			return false
		}
	}
	return anyKeyFits(f.keys, all)
}

// Keys yields the distinct key values of a column that lie within s, and counts
// them. It yields nil if rows may pass that have none of them: when the column
// is not a key, or a NULL may match.
func (f *Filter) Keys(column string, s Stats) (iter.Seq[Value], int) {
	if f == nil {
		return nil, 0
	}
	i := slices.IndexFunc(f.keys, func(c *keyColumn) bool { return c.name == column })
	if i < 0 || f.keys[i].nullMatches(s) {
		return nil, 0
	}
	sorted := f.keys[i].sorted()
	from, to := within(s, sorted.len(), sorted.at)
	return func(yield func(Value) bool) {
		for k := from; k < to; k++ {
			if !yield(sorted.at(k)) {
				return
			}
		}
	}, to - from
}

// Select drops from rows, in place, those that do not pass. They are indices
// into the arrays that column returns, which have the types given to Compile.
func (f *Filter) Select(rows []int32, column func(name string) arrow.Array) []int32 {
	if f == nil {
		return rows
	}
	if f.nothing {
		return rows[:0]
	}
	for _, r := range f.ranges {
		rows = r.keep(rows, column(r.name))
	}
	if f.sketch != nil {
		return f.sketch.keep(rows, column)
	}
	if len(f.keys) == 0 || len(rows) == 0 {
		return rows
	}
	if bits := f.bits(); bits != nil {
		var exact bool
		if rows, exact = bits.keep(rows, column(f.keys[0].name)); len(rows) == 0 || exact && len(f.keys) == 1 {
			return rows
		}
	}
	hashes := make([]uint64, column(f.keys[0].name).Len())
	for _, c := range f.keys {
		a := column(c.name)
		mixInto(hashes, vectorOf(a, c.typ), nullTest(a))
	}
	set, kept := f.hashes(), rows[:0]
	for _, row := range rows {
		if set.has(hashes[row]) {
			kept = append(kept, row)
		}
	}
	return kept
}

func (r columnRange) keep(rows []int32, a arrow.Array) []int32 {
	values := vectorOf(a, r.typ)
	return slices.DeleteFunc(rows, func(row int32) bool {
		v := values.at(int(row))
		return a.IsNull(int(row)) || (r.low != nil && v.Compare(*r.low) < 0) ||
			(r.high != nil && v.Compare(*r.high) > 0)
	})
}
