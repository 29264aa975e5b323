// Package paging gives out memory that is backed by a file in the temporary folder.
//
// Some things cannot spill, however large they are: 2,048 rows that DuckDB handles as one, the strings that an
// aggregate collects, a page of a Parquet file. They can lie in a mapped file instead. The system then writes them
// out and reads them back as it does any file's pages, and a thread unmaps them whenever the process comes
// near memory_limit. Unmapping loses nothing: the next touch finds the page in the file.
//
// The kernels' allocator gets such memory once it holds more than its share, or while some work has asked for that
// with [Prefer]. Go code gets it from [Buffers].
//
// It works on Linux. Elsewhere all memory is ordinary. The file has no name, so a crash leaves nothing behind.
package paging
