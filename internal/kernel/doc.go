// Package kernel is the only code that touches DuckDB or cgo.
//
// A Kernel is an in-memory database that can reach no file, network or
// extension, and that spills to a folder of its own. Arrow batches go in
// through Load and come out through Stream. Nothing in it outlives the process,
// so a crash loses nothing but work.
//
// It adds exact summation to the dialect; see exact.c.
package kernel
