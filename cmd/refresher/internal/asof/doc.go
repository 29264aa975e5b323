// Package asof chooses the snapshots that a one-off read sees: those of a past time, or the newest that are
// consistent with each other.
//
// Each refresh names, in its snapshot's summary, the snapshots that it read. Some snapshots are consistent if every
// way from them up to a table ends at the same rows of that table:
//
//	orders   o1   o2   o3      detail has d3, but total has not got that far.
//	detail   d1   d2   d3      So the three are read at o2, d2 and t2.
//	total    t1   t2
//
// The ways end at roots: sources, and independent tables. A dynamic table that the configuration does not define is
// followed too, unless a defined table has it as a source.
//
// # Invariants
//
//   - Nothing is written, and no data file is read.
//   - Each table is pinned once, and a snapshot never changes. So runs that commit meanwhile cannot make a choice
//     inconsistent.
//   - Two snapshots count as having the same rows only if metadata shows that they do.
//   - State is asked only for what a table's own metadata lacks: the sources of a snapshot of the first release, and
//     the files of a snapshot that a catalog has stopped listing.
package asof
