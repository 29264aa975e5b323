package deltalog

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/refresher/refresher/internal/parquetio/filter"
)

const (
	// exactDigits survive a writer that holds a decimal as a float.
	exactDigits = 15
	// timeSlack covers bounds that were cut to milliseconds, or written with a
	// zone's offset cut to minutes.
	timeSlack = int64(time.Minute / time.Microsecond)
)

// Rows returns the number of rows in the data file, deleted or not, if it is recorded.
func (f *File) Rows() (rows int64, known bool) {
	// Most writers put the count first, which saves decoding the rest.
	if rest, first := strings.CutPrefix(f.Stats, `{"numRecords":`); first {
		if rows, err := strconv.ParseInt(rest[:max(strings.IndexAny(rest, ",}"), 0)], 10, 64); err == nil && rows >= 0 {
			return rows, true
		}
	}
	if s := f.Statistics(); s.Rows != nil && *s.Rows >= 0 {
		return *s.Rows, true
	}
	return 0, false
}

// Statistics is what a writer recorded about a file's columns.
type Statistics struct {
	Rows  *int64                     `json:"numRecords"`
	Min   map[string]json.RawMessage `json:"minValues"`
	Max   map[string]json.RawMessage `json:"maxValues"`
	Nulls map[string]json.RawMessage `json:"nullCount"`
}

// Statistics decodes the file's statistics. Damaged ones count as none.
func (f *File) Statistics() (s Statistics) {
	if json.Unmarshal([]byte(f.Stats), &s) != nil {
		return Statistics{}
	}
	return s
}

// Of returns bounds that surely hold for a top-level column.
func (s Statistics) Of(column Stored, t arrow.DataType) filter.Stats {
	out := filter.Stats{Min: bound(s.Min[column.Name], t, -1), Max: bound(s.Max[column.Name], t, +1)}
	if nulls, err := strconv.ParseInt(string(s.Nulls[column.Name]), 10, 64); err == nil {
		out.NoNulls, out.OnlyNulls = nulls == 0, nulls > 0 && s.Rows != nil && nulls == *s.Rows
	}
	return out
}

// bound decodes a lower (-1) or an upper (+1) bound, or returns nil.
func bound(raw json.RawMessage, t arrow.DataType, side int64) *filter.Value {
	text := string(raw)
	quoted := strings.HasPrefix(text, `"`) && json.Unmarshal(raw, &text) == nil
	if t.ID() == arrow.STRING {
		if !quoted {
			return nil
		}
		return textBound(text, side)
	}
	value, err := parseValue(text, t)
	if err != nil {
		return nil
	}
	switch v := value.(type) {
	case int64:
		if t.ID() == arrow.TIMESTAMP {
			v += side * timeSlack
		}
		return filter.Number(t, decimal128.FromI64(v))
	case decimal128.Num:
		if v.FitsInPrecision(exactDigits) {
			return filter.Number(t, v)
		}
	}
	return nil
}

// textBound allows for a string that was cut short, at any length and perhaps
// inside a character, and then ended with a character that was meant to be high.
func textBound(text string, side int64) *filter.Value {
	text, _, _ = strings.Cut(text, "\uFFFD")
	if side < 0 {
		return &filter.Value{Bytes: []byte(text)}
	}
	return &filter.Value{Bytes: append([]byte(strings.TrimRight(text, "?\x7F\U0010FFFF")), 0xFF)}
}
