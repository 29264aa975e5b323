// Package write makes the snapshots of a table.
//
// A [Draft] is one attempt at one snapshot. It starts from a loaded table, may
// change that table's [Layout], gathers new and removed files, and is committed
// by compare-and-swap. Refreshes and upkeep use the same Draft.
//
// # Invariants
//
//   - A draft's files have names that no other draft uses, and that carry the
//     table's identity and the draft's sequence number. Once the table has reached
//     that number, such a file is either in a snapshot or never will be.
//   - A draft is committed on the head it started from, or not at all.
//   - Each data file has at most one delete file or deletion vector of ours. New
//     deletes replace it with one that holds the old positions too.
//   - Files are deleted only when it is certain that they were not committed.
//
// # Crashes
//
// A draft that dies leaves files that no snapshot refers to. Upkeep removes them.
package write
