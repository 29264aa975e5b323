package kernel

import "regexp"

// advice has what DuckDB tells a user to do who can set its options, and what a user of ours can do instead. Each is
// matched at the end of a message, since the user's own text may stand before it.
var advice = []struct {
	theirs *regexp.Regexp
	ours   string
}{
	{regexp.MustCompile(`\s*Use "SET scalar_subquery_error_on_multiple_rows=.*$`),
		"\nMake the subquery an aggregate, or give it ORDER BY and LIMIT 1."},
	{regexp.MustCompile(`\s*Use "SET max_expression_depth TO.*$`),
		"\nAliases, CTEs and views add to the depth. Split the query into several dynamic tables."},
	{regexp.MustCompile(`\s*Use SET pivot_limit=.*$`), "\nPivot on fewer values."},
	{regexp.MustCompile(`\s*\* SET order_by_non_integer_literal=.*$`),
		"\nRemove it, or write a column's name in double quotes."},
	{regexp.MustCompile(`\s*\* SET arrow_large_buffer_size=.*$`), "\nSelect fewer or shorter values."},
	{regexp.MustCompile(`(?s)\s*Please try installing and loading the \w+ extension.*$`),
		"\nExtensions cannot be loaded, so write the query without it."},
	{regexp.MustCompile(`(?s)\s*Install it first using "INSTALL .*$`),
		"\nExtensions cannot be loaded, so write the query without it."},
	// Whatever else names a setting, in a last sentence or in the items of a list.
	{regexp.MustCompile(`\s*Use "?SET [a-z_]+ ?(=|TO ).*$`), ""},
	{regexp.MustCompile(`(\s*Possible solutions:)?(\n+\* .*\b(SET|PRAGMA) [a-z_]+.*)+$`), ""},
}

// withOurAdvice replaces the advice that no user can follow.
func withOurAdvice(message string) string {
	for _, a := range advice {
		message = a.theirs.ReplaceAllLiteralString(message, a.ours)
	}
	return message
}
