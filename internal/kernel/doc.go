// Package kernel is the only code that touches DuckDB.
//
// A Kernel is an in-memory database that can reach no file, network or
// extension, and that spills to a folder of its own. Arrow batches go in
// through Load and come out through Stream. Nothing in it outlives the process,
// so a crash loses nothing but work.
//
// Every call ends within about a second of its context. One that DuckDB cannot interrupt is abandoned,
// and the Kernel stays usable; see call.go. Such a call can reach nothing but the kernel's own tables.
//
// What DuckDB cannot spill is kept within the budget by package paging.
//
// It adds exact summation to the dialect; see exact.c.
package kernel
