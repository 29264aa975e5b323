// Package filter compiles a [zset.Filter] into a test of statistics and a test
// of rows.
//
// Both err on one side only: they may pass what holds no wanted row, and never
// fail what holds one. So a condition that cannot be evaluated, such as keys
// whose type does not compare with their column's, is left out, and rows are
// matched by a 64-bit hash of their key. Keys that do not fit in memory are
// reduced to a sketch, which passes some more.
//
// The two agree: statistics that cover a row that passes, pass too. So a reader
// that returns a row also finds what deletes it.
//
// Every value is reduced to an integer or a byte string that sorts as the value
// does. Floating-point columns are never tested, so NaN needs no care.
package filter
