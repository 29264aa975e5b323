package filter

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	// Keys of several columns are tested as whole rows, not only column by
	// column, if there are at most mostOrdered of them and one column narrows
	// them down to mostWalked.
	mostOrdered = 1 << 17
	mostWalked  = 1 << 10
)

// keyColumn is one column of the keys.
type keyColumn struct {
	name   string
	typ    arrow.DataType
	values vector
	null   []bool // nil if no key is NULL
	// Both are built on first use: many lookups never get as far as needing them.
	sorted func() vector // the distinct values that are not NULL
	order  func() []int  // the keys that are not NULL, by value
}

func newKeyColumn(name string, t arrow.DataType, keys arrow.Array) *keyColumn {
	c := &keyColumn{name: name, typ: t, values: vectorOf(keys, t).clone()}
	if keys.NullN() > 0 {
		c.null = collect(keys.Len(), keys.IsNull)
	}
	c.sorted = sync.OnceValue(func() vector {
		return vector{ints: distinct(c.values.ints, c.null), text: distinct(c.values.text, c.null)}
	})
	c.order = sync.OnceValue(func() []int {
		rows := slices.DeleteFunc(collect(c.values.len(), func(i int) int { return i }), c.isNull)
		slices.SortFunc(rows, func(a, b int) int { return c.values.at(a).Compare(c.values.at(b)) })
		return rows
	})
	return c
}

func (v vector) clone() vector {
	out := vector{ints: slices.Clone(v.ints), text: slices.Clone(v.text)}
	rest := strings.Clone(strings.Join(v.text, ""))
	for i, s := range v.text {
		out.text[i], rest = rest[:len(s)], rest[len(s):]
	}
	return out
}

func distinct[T int64 | string](values []T, null []bool) []T {
	if values == nil {
		return nil
	}
	out := make([]T, 0, len(values))
	for i, v := range values {
		if null == nil || !null[i] {
			out = append(out, v)
		}
	}
	slices.Sort(out)
	return slices.Compact(out)
}

func (c *keyColumn) isNull(row int) bool { return c.null != nil && c.null[row] }

func (c *keyColumn) nullMatches(s Stats) bool { return c.null != nil && !s.NoNulls }

// within returns the interval of n ascending values that s admits.
func within(s Stats, n int, at func(int) Value) (from, to int) {
	if s.OnlyNulls {
		return 0, 0
	}
	from = sort.Search(n, func(i int) bool { return !s.above(at(i)) })
	return from, max(from, sort.Search(n, func(i int) bool { return s.below(at(i)) }))
}

func (c *keyColumn) mayMatch(s Stats) bool {
	if c.nullMatches(s) || (s.Min == nil && s.Max == nil && !s.OnlyNulls && c.null == nil) {
		return true
	}
	sorted := c.sorted()
	from, to := within(s, sorted.len(), sorted.at)
	return from < to
}

func (c *keyColumn) admits(s Stats, row int) bool {
	if c.isNull(row) {
		return !s.NoNulls
	}
	v := c.values.at(row)
	return !s.OnlyNulls && !s.above(v) && !s.below(v)
}

// anyKeyFits reports whether one key may lie within the statistics of every column.
func anyKeyFits(columns []*keyColumn, stats []Stats) bool {
	if len(columns) < 2 || columns[0].values.len() > mostOrdered {
		return true
	}
	for i, c := range columns {
		if c.nullMatches(stats[i]) {
			continue
		}
		order := c.order()
		from, to := within(stats[i], len(order), func(k int) Value { return c.values.at(order[k]) })
		if to-from > mostWalked {
			continue
		}
		return slices.ContainsFunc(order[from:to], func(row int) bool {
			for j, other := range columns {
				if !other.admits(stats[j], row) {
					return false
				}
			}
			return true
		})
	}
	return true
}

// hashSet is an open-addressing set of key hashes, in which 0 marks a free slot.
type hashSet []uint64

func newHashSet(hashes []uint64) hashSet {
	// Most probes miss, and a miss is cheapest in a sparse table.
	slots := max(2*len(hashes), min(16*len(hashes), 1<<15), 1)
	set := make(hashSet, 1<<bits.Len(uint(slots)))
	for _, h := range hashes {
		set[set.slot(h)] = h | 1
	}
	return set
}

func (s hashSet) slot(h uint64) uint64 {
	mask := uint64(len(s) - 1)
	i := h >> 1 & mask
	for s[i] != 0 && s[i] != h|1 {
		i = (i + 1) & mask
	}
	return i
}

func (s hashSet) has(h uint64) bool { return s[s.slot(h)] != 0 }

var textSeed = maphash.MakeSeed()

// nullTest is nil for an array without NULLs.
func nullTest(a arrow.Array) func(int) bool {
	if a.NullN() == 0 {
		return nil
	}
	return a.IsNull
}

// mixInto folds one column into the hashes of its rows. isNull may be nil.
func mixInto(hashes []uint64, v vector, isNull func(int) bool) {
	const null = 0x6a09e667f3bcc909
	for i := range hashes {
		x := uint64(null)
		switch {
		case isNull != nil && isNull(i):
		case v.ints != nil:
			x = uint64(v.ints[i])
		default:
			x = maphash.String(textSeed, v.text[i])
		}
		x = (x ^ hashes[i]) * 0x9e3779b97f4a7c15
		x = (x ^ x>>32) * 0xd6e8feb86659fd93
		hashes[i] = x ^ x>>32
	}
}
