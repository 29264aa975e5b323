// Package sq builds SQL text for the kernel.
//
// A Go string does not convert to SQL by itself, so users' text gets into a
// statement only through Ident or String, which quote it. Constants in the
// source code convert freely.
package sq

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// SQL is a fragment of a statement, quoted wherever it needs to be.
type SQL string //nolint:revive // it only shares letters with the package

// F fills the %s verbs of a constant format with fragments.
func F(format SQL, args ...SQL) SQL {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = string(arg)
	}
	return SQL(fmt.Sprintf(string(format), values...))
}

// Ident quotes the parts of a name and joins them with dots.
func Ident(parts ...string) SQL {
	return Join(Each(parts, func(part string) SQL {
		return SQL(`"` + strings.ReplaceAll(part, `"`, `""`) + `"`)
	}), ".")
}

// String quotes a string constant.
func String(s string) SQL {
	return SQL("'" + strings.ReplaceAll(s, "'", "''") + "'")
}

// Int is an integer constant.
func Int[T ~int | ~int64](n T) SQL { return SQL(strconv.FormatInt(int64(n), 10)) }

// Time is a TIMESTAMPTZ constant.
func Time(t time.Time) SQL {
	return F("CAST(%s AS TIMESTAMPTZ)", String(t.UTC().Format("2006-01-02 15:04:05.000000+00")))
}

// Join puts a separator between fragments.
func Join(parts []SQL, separator SQL) SQL {
	var b strings.Builder
	for i, part := range parts {
		if i > 0 {
			b.WriteString(string(separator))
		}
		b.WriteString(string(part))
	}
	return SQL(b.String())
}

// List separates fragments with commas.
func List(parts ...SQL) SQL { return Join(parts, ", ") }

// Each makes one fragment per item.
func Each[T any](items []T, fragment func(T) SQL) []SQL {
	out := make([]SQL, len(items))
	for i, item := range items {
		out[i] = fragment(item)
	}
	return out
}

// And is the conjunction of conditions; of none, TRUE.
func And(conditions ...SQL) SQL {
	if len(conditions) == 0 {
		return "TRUE"
	}
	return "(" + Join(conditions, ") AND (") + ")"
}

// Or is the disjunction of conditions; of none, FALSE.
func Or(conditions ...SQL) SQL {
	if len(conditions) == 0 {
		return "FALSE"
	}
	return "((" + Join(conditions, ") OR (") + "))"
}

// As names an expression or a relation.
func As(value, name SQL) SQL { return value + " AS " + name }

// Cast converts a value.
func Cast(value SQL, to Type) SQL { return F("CAST(%s AS %s)", value, SQL(to)) }

// Same compares two values with NULL equal to NULL.
func Same(a, b SQL) SQL { return F("%s IS NOT DISTINCT FROM %s", a, b) }

// Select is one SELECT. Empty clauses are left out.
type Select struct {
	Distinct bool
	List     []SQL
	From     SQL
	Where    []SQL
	GroupBy  []SQL
	Having   SQL
	Qualify  SQL
	OrderBy  []SQL
	Limit    SQL
}

// SQL is the query in parentheses, fit for a FROM clause or to be run as it is.
func (s Select) SQL() SQL {
	text := SQL("(SELECT ")
	if s.Distinct {
		text += "DISTINCT "
	}
	text += List(s.List...)
	clause := func(keyword, body SQL) {
		if body != "" {
			text += " " + keyword + " " + body
		}
	}
	clause("FROM", s.From)
	if len(s.Where) > 0 {
		clause("WHERE", And(s.Where...))
	}
	clause("GROUP BY", List(s.GroupBy...))
	clause("HAVING", s.Having)
	clause("QUALIFY", s.Qualify)
	clause("ORDER BY", List(s.OrderBy...))
	clause("LIMIT", s.Limit)
	return text + ")"
}

// UnionAllByName concatenates queries that are each in parentheses. A column that
// one of them lacks is NULL there.
func UnionAllByName(queries ...SQL) SQL { return "(" + Join(queries, " UNION ALL BY NAME ") + ")" }
