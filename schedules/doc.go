// Package schedules decides in which order dynamic tables are refreshed.
//
// A Graph holds which table reads which. It is acyclic by construction and
// never changes, and every list that it returns has upstream tables first.
//
// The package is pure: it reads no clock and no storage, so a crash cannot
// leave anything of it behind.
package schedules
