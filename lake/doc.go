// Package lake reads the changes of Iceberg and Delta tables, and commits changes to Iceberg tables.
//
// A Catalog finds tables by name. A Table is one immutable version of a table's metadata: whatever
// is read through it is read as of that version, and a commit based on it succeeds only if no other
// came first. A commit that lost is never replayed on the winner.
//
// # Invariants
//
//   - Opening a catalog, loading a table and reading it write nothing.
//   - Files are written under names that no other attempt uses, and become part of a table in one
//     atomic step. A new table appears together with its first snapshot.
//   - After ErrUnknownOutcome a commit may have been applied, so its files must be kept. After any
//     other error it was not.
//
// # Crashes
//
// A crash leaves each table at its old version or its new one. There is nothing to recover: files
// that never became part of a table are orphans, which upkeep removes.
package lake
