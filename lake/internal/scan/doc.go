// Package scan reads Iceberg and Delta tables: the rows of one snapshot, and the
// change between two.
//
// A snapshot is a set of live data files, each with the deletes that apply to
// it. The change between two snapshots is the difference of those sets: the
// live rows of an added file count +1, those of a removed file -1, and a file
// in both gives the rows on which its old and new deletes disagree. That one
// rule covers appends, rewrites, every kind of delete, and rollback. A replace
// snapshot changes no rows, so history is cut at each and nothing is read for it.
//
// A Delta table differs only in where its files are listed and how its columns
// are found in them. Package deltalog reads its log.
//
// Columns are found by field id and come out in the types of the schema given,
// whichever schema a file was written with. What cannot be read is an error
// that names it; nothing is skipped. Each file is held against the counts that the
// level above records for it, and one that fails gives a damage.Err and is not cached.
//
// The package writes nothing to storage but the cache of [Bounds], when it is told to.
// Equality deletes may spill to the temporary folder. Everything that [Files] caches is immutable.
package scan
