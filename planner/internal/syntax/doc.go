// Package syntax reads and prints SQL as the kernel's syntax tree.
//
// The kernel does the parsing. [Parse] is for a user's query: it refuses whatever
// is not known to be a plain read of tables, and whatever is too large to plan.
// [ParseTree] checks neither, and is for SQL that has passed, or that the planner
// or the kernel wrote. A fault in the user's SQL is an [Error].
//
// Nothing here knows of operators. Only the limits that depend on a table's columns are given those.
package syntax
