package filter

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/refresher/refresher/internal/budget"
)

// mostBits bounds a bitSet to 32 MiB.
const mostBits = 1 << 28

// bitSet holds integer keys that lie close together, as ids do. Testing it takes
// no hash, and ascending values walk through it in order.
type bitSet struct {
	least int64
	words []uint64
}

func (f *Filter) firstKeyBits() *bitSet {
	c := f.keys[0]
	if c.values.ints == nil || c.null != nil {
		return nil
	}
	sorted := c.sorted().ints
	spread := uint64(sorted[len(sorted)-1] - sorted[0]) // right even if it wraps
	if spread >= min(mostBits, 8*uint64(budget.Current().Keys), uint64(len(sorted))<<20) {
		return nil
	}
	s := &bitSet{least: sorted[0], words: make([]uint64, spread/64+1)}
	for _, key := range sorted {
		s.words[(key-s.least)/64] |= 1 << ((key - s.least) % 64)
	}
	return s
}

// Bits describes the values that one column must have, if they suit a bit set:
// one bit for each integer from least upwards. Otherwise set is nil.
func (f *Filter) Bits() (column string, least int64, set []uint64) {
	if f == nil || len(f.keys) == 0 || f.bits() == nil {
		return "", 0, nil
	}
	switch c := f.keys[0]; c.typ.ID() {
	case arrow.INT64, arrow.TIMESTAMP, arrow.INT32, arrow.DATE32:
		return c.name, f.bits().least, f.bits().words
	default:
		return "", 0, nil
	}
}

// keep drops the rows whose value is not in the set, and tells whether it could look.
func (s *bitSet) keep(rows []int32, a arrow.Array) (kept []int32, exact bool) {
	switch a.DataType().ID() {
	case arrow.INT64, arrow.TIMESTAMP:
		return keepSet(s, rows, a, arrow.GetValues[int64](a.Data(), 1)), true
	case arrow.INT32, arrow.DATE32:
		return keepSet(s, rows, a, arrow.GetValues[int32](a.Data(), 1)), true
	default:
		return rows, false
	}
}

func keepSet[T int32 | int64](s *bitSet, rows []int32, a arrow.Array, values []T) []int32 {
	kept, least, words := rows[:0], s.least, s.words
	for _, row := range rows {
		bit := uint64(int64(values[row]) - least) // what is less wraps around, out of range
		if bit/64 < uint64(len(words)) && words[bit/64]>>(bit%64)&1 != 0 && a.IsValid(int(row)) {
			kept = append(kept, row)
		}
	}
	return kept
}
