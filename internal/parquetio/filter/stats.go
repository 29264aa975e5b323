package filter

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	// shortestCut is the least length to which writers cut long bounds.
	shortestCut = 16
	// longestBound is the length to which Measure cuts them.
	longestBound = 128
)

// Stats is what is known about one column in a set of rows. The zero Stats
// knows nothing.
type Stats struct {
	// Min and Max bound the values that are not NULL; nil leaves a side open.
	// A Max of 16 bytes or more may have been cut short without being rounded
	// up, so it also admits every value that starts with it.
	Min *Value `json:"min,omitempty"`
	Max *Value `json:"max,omitempty"`

	NoNulls   bool `json:"no_nulls,omitempty"`
	OnlyNulls bool `json:"only_nulls,omitempty"`
}

// Measure returns the statistics of an array.
func Measure(a arrow.Array) Stats {
	s := Stats{NoNulls: a.NullN() == 0, OnlyNulls: a.NullN() == a.Len()}
	if _, ok := domainOf(a.DataType()); !ok || s.OnlyNulls {
		return s
	}
	values := vectorOf(a, a.DataType())
	low, high := extremes(values.ints, a)
	if values.ints == nil {
		low, high = extremes(values.text, a)
	}
	s.Min, s.Max = values.at(low).cut(), values.at(high).cut()
	return s
}

// extremes returns the places of the least and the greatest value that a does not have as NULL.
func extremes[T int64 | string](values []T, a arrow.Array) (low, high int) {
	low, nullable := -1, a.NullN() > 0
	for i, v := range values {
		switch {
		case nullable && a.IsNull(i):
		case low < 0:
			low, high = i, i
		case v < values[low]:
			low = i
		case v > values[high]:
			high = i
		}
	}
	return low, high
}

func (v Value) cut() *Value {
	return &Value{Int: v.Int, Bytes: bytes.Clone(v.Bytes[:min(len(v.Bytes), longestBound)])}
}

// Union returns the statistics of the rows of s and o together.
func (s Stats) Union(o Stats) Stats {
	u := Stats{NoNulls: s.NoNulls && o.NoNulls, OnlyNulls: s.OnlyNulls && o.OnlyNulls}
	if s.OnlyNulls {
		s = o
	} else if o.OnlyNulls {
		o = s
	}
	if s.Min != nil && o.Min != nil {
		if u.Min = s.Min; o.Min.Compare(*s.Min) < 0 {
			u.Min = o.Min
		}
	}
	if s.Max != nil && o.Max != nil {
		if u.Max = s.Max; s.below(*o.Max) || isCutFrom(o.Max.Bytes, s.Max.Bytes) {
			u.Max = o.Max
		}
	}
	return u
}

// Overlaps reports whether the two sets of rows may share a value, or NULL.
func (s Stats) Overlaps(o Stats) bool {
	if !s.NoNulls && !o.NoNulls {
		return true
	}
	return !s.OnlyNulls && !o.OnlyNulls && (o.Min == nil || !s.below(*o.Min)) && (s.Min == nil || !o.below(*s.Min))
}

// below reports whether every value is less than v.
func (s Stats) below(v Value) bool {
	return s.Max != nil && s.Max.Compare(v) < 0 && !isCutFrom(s.Max.Bytes, v.Bytes)
}

// above reports whether every value is greater than v.
func (s Stats) above(v Value) bool { return s.Min != nil && s.Min.Compare(v) > 0 }

func isCutFrom(bound, value []byte) bool {
	return len(bound) >= shortestCut && bytes.HasPrefix(value, bound)
}
