package filter

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/delta/zset"
	"github.com/refresher/refresher/internal/budget"
)

// mostRounded is enough values of a column to tell which files and row groups the keys lie in.
const mostRounded = 32 << 10

// sketch stands for any number of keys, in the budget's share for keys. The more there are, the more it passes.
type sketch struct {
	// columns test statistics and rows, and bloom tests rows by the hashes of their keys.
	columns []*roundedColumn
	bloom   []uint64
}

// newSketch reads all keys. It returns nil if it cannot, or if none of their columns can be tested.
func newSketch(keys *zset.KeyStream, schema *arrow.Schema) *sketch {
	room := budget.Current().Keys
	s := &sketch{bloom: make([]uint64, max(room/2/8, 1))}
	// A column has up to twice its most values between two roundings.
	most := int(min(max(room/2/(2*longestBound)/int64(keys.Schema.NumFields()), 2), mostRounded))
	for i, field := range keys.Schema.Fields() {
		if t := testableType(schema, field.Name, field.Type); t != nil {
			c := &roundedColumn{name: field.Name, typ: t, at: i, most: most, length: longestBound}
			s.columns = append(s.columns, c)
		}
	}
	if len(s.columns) == 0 || keys.Each(s.add) != nil {
		return nil
	}
	for _, c := range s.columns {
		c.shrink()
	}
	return s
}

func (s *sketch) add(keys []arrow.Array) {
	hashes := make([]uint64, keys[0].Len())
	for _, c := range s.columns {
		values := vectorOf(keys[c.at], c.typ)
		c.add(values, keys[c.at])
		mixInto(hashes, values, nullTest(keys[c.at]))
	}
	for _, h := range hashes {
		word, mask := s.place(h)
		*word |= mask
	}
}

// place gives a hash four bits of one word, so that a test touches memory once.
func (s *sketch) place(h uint64) (word *uint64, mask uint64) {
	at, _ := bits.Mul64(h, uint64(len(s.bloom)))
	return &s.bloom[at], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63)
}

func (s *sketch) mayMatch(stats func(column string) Stats) bool {
	return !slices.ContainsFunc(s.columns, func(c *roundedColumn) bool { return !c.mayMatch(stats(c.name)) })
}

// keep passes no row that mayMatch could rule out. The Bloom filter alone would, and so pass a row whose delete
// lies in a file that is pruned.
func (s *sketch) keep(rows []int32, column func(name string) arrow.Array) []int32 {
	hashes := make([]uint64, column(s.columns[0].name).Len())
	arrays, values := make([]arrow.Array, len(s.columns)), make([]vector, len(s.columns))
	for i, c := range s.columns {
		arrays[i] = column(c.name)
		values[i] = vectorOf(arrays[i], c.typ)
		mixInto(hashes, values[i], nullTest(arrays[i]))
	}
	rows = slices.DeleteFunc(rows, func(row int32) bool {
		word, mask := s.place(hashes[row])
		return *word&mask != mask
	})
	for i, c := range s.columns {
		rows = slices.DeleteFunc(rows, func(row int32) bool { return !c.has(values[i], arrays[i], int(row)) })
	}
	return rows
}

// roundedColumn has the values of one column of the keys, rounded down as far as it takes to leave few.
type roundedColumn struct {
	name string
	typ  arrow.DataType
	// at is its place in the keys, and most how many values it keeps.
	at, most int
	// Rounding clears the last shift bits of an integer, and cuts a string to length bytes.
	shift, length int

	values  vector // sorted and distinct, after shrink
	hasNull bool
}

func (c *roundedColumn) roundInt(v int64) int64    { return v >> c.shift << c.shift }
func (c *roundedColumn) roundText(v string) string { return v[:min(len(v), c.length)] }

func (c *roundedColumn) add(values vector, keys arrow.Array) {
	for row := range values.len() {
		switch {
		case keys.IsNull(row):
			c.hasNull = true
		case values.ints != nil:
			c.values.ints = append(c.values.ints, c.roundInt(values.ints[row]))
		default:
			c.values.text = append(c.values.text, strings.Clone(c.roundText(values.text[row])))
		}
		if c.values.len() >= 2*c.most {
			c.shrink()
		}
	}
}

func (c *roundedColumn) shrink() {
	v := &c.values
	slices.Sort(v.ints)
	slices.Sort(v.text)
	for {
		// Rounding keeps the order.
		if v.ints, v.text = slices.Compact(v.ints), slices.Compact(v.text); v.len() <= c.most {
			return
		}
		c.shift, c.length = c.shift+1, c.length-1
		for i := range v.ints {
			v.ints[i] = c.roundInt(v.ints[i])
		}
		for i := range v.text {
			v.text[i] = c.roundText(v.text[i])
		}
	}
}

// has reports whether a row rounds to the same as some key.
func (c *roundedColumn) has(values vector, a arrow.Array, row int) (found bool) {
	switch {
	case a.IsNull(row):
		found = c.hasNull
	case values.ints != nil:
		_, found = slices.BinarySearch(c.values.ints, c.roundInt(values.ints[row]))
	default:
		_, found = slices.BinarySearch(c.values.text, c.roundText(values.text[row]))
	}
	return found
}

// mayMatch rounds the least value too. The greatest needs none, since no key is less than it is rounded.
func (c *roundedColumn) mayMatch(s Stats) bool {
	if c.hasNull && !s.NoNulls {
		return true
	}
	if s.Min != nil && c.values.ints != nil {
		s.Min = &Value{Int: c.roundInt(s.Min.Int)}
	} else if s.Min != nil {
		s.Min = &Value{Bytes: s.Min.Bytes[:min(len(s.Min.Bytes), c.length)]}
	}
	from, to := within(s, c.values.len(), c.values.at)
	return from < to
}
