package kernel

// #include <stddef.h>
// int duckdb_je_mallctl(const char *name, void *old, size_t *old_size, void *replacement, size_t size);
// void *duckdb_je_malloc(size_t size);
import "C"

import "github.com/refresher/refresher/internal/paging"

// CanPage reports whether kernels get paged memory for what they hold beyond their share.
func CanPage() bool { return paging.Serve(C.duckdb_je_mallctl, C.duckdb_je_malloc) }
