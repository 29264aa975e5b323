// Package budget divides memory_limit among all that holds rows or metadata.
//
// Memory belongs to the process, and so does the budget: a command calls [Set] once, and
// everything else asks [Current] for its share. The shares decide what work costs and
// how large its files are, never its rows.
//
// Three rules keep each part within its share. The kernels spill. A [Cache] evicts.
// Reading ahead and writing behind go through an [Account], which waits. Keys that pass
// their share are spilled, or reduced to a sketch.
//
// An Account waits only for bytes that it holds itself, never for another's. So a
// stream that nobody reads cannot stall anything but itself, and waits cannot form a cycle.
package budget
