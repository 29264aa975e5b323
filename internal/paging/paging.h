#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
	// ordinary is how much the allocator may hold before it gets paged memory, and paged how much of that there may be.
	int64_t ordinary, paged;
	// resident is the size of the process from which paged memory is unmapped.
	int64_t resident;
} paging_limits;

// Defined in region_linux.c. Those that return an int give 0 or an errno.
bool paging_start(void);
void paging_configure(paging_limits limits, const char *folder);
void paging_prefer(int by);
void *paging_reserve(size_t size, size_t alignment);
bool paging_owns(void *at);
int paging_map(void *at, size_t size);
int paging_commit(void *at, size_t size);
int paging_release(void *at, size_t size);
int64_t paging_bytes(void);
int paging_take_failure(void);

// Defined in jemalloc_linux.c.
bool paging_serve(void *mallctl, void *malloc);
void paging_purge(void);
