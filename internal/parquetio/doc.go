// Package parquetio reads and writes the Parquet files of tables and of state.
//
// Reading fetches as little as it can. A [Reader] keeps footers for the run. A
// [Scan] drops row groups by position, statistics and bloom filters, fetches the
// filter's columns, and fetches the others only where a row passed. Nearby
// ranges share a request. A [Stream] overlaps requests and decodes on every
// core, within the budget's buffers. Chunks of flat columns are read by
// package flat, and kept for the other scans of the same Reader.
//
// Batches, row groups and files are sized in bytes. A row group that does not fit in
// memory is read in bands of columns, by way of the temporary folder. So is a page that does not fit.
//
// Files never change once written, which is what makes the cache safe. A footer's
// counts are checked when it is read, and a chunk's counts and checksums before it
// is decoded, cached or staged. A file that fails, or cannot be decoded, gives
// [ErrCorrupt], never a panic or fewer rows, and nothing of it stays cached.
//
// Arrays live on the Go heap and are left to the garbage collector: releasing
// a batch is harmless, and never required.
package parquetio
