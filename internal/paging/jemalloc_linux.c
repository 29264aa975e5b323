// On Linux, DuckDB has its own jemalloc, which lets a program say where its memory comes from. It takes large
// extents of addresses, commits each part before it uses it, and decommits what has been free for a while.
// Its hooks return true for a failure.
#include "paging.h"

#include <stdio.h>
#include <sys/mman.h>

// Only the blocks of jemalloc's own records are aligned to this much.
#define RECORDS_ALIGNMENT (2 << 20)

// hooks is jemalloc's extent_hooks_t.
typedef struct hooks hooks;
typedef bool range_hook(hooks *, void *extent, size_t size, size_t offset, size_t length, unsigned arena);
struct hooks {
	void *(*alloc)(hooks *, void *at, size_t size, size_t alignment, bool *zero, bool *commit, unsigned arena);
	void *dalloc, *destroy;
	range_hook *commit, *decommit, *purge_lazy, *purge_forced;
	void *split, *merge;
};

static int (*mallctl)(const char *name, void *old, size_t *old_size, void *new, size_t new_size);
// usual serves the extents that are outside the region.
static hooks *usual, ours;

static void *alloc(hooks *self, void *at, size_t size, size_t alignment, bool *zero, bool *commit, unsigned arena) {
	if (at != NULL) return NULL;
	if ((at = paging_reserve(size, alignment)) == NULL) return NULL;
	*zero = true;
	// There is an arena for every two cores of the host, however few the process may use. Each takes such a block and
	// touches little of it, so those must neither count nor come as huge pages.
	if (*commit && alignment >= RECORDS_ALIGNMENT) {
		madvise(at, size, MADV_NOHUGEPAGE);
		return at;
	}
	return *commit && paging_commit(at, size) != 0 ? NULL : at;
}

static bool commit(hooks *self, void *extent, size_t size, size_t offset, size_t length, unsigned arena) {
	if (paging_owns(extent)) return paging_commit((char *)extent + offset, length) != 0;
	return usual->commit == NULL || usual->commit(usual, extent, size, offset, length, arena);
}

static bool decommit(hooks *self, void *extent, size_t size, size_t offset, size_t length, unsigned arena) {
	if (paging_owns(extent)) return paging_release((char *)extent + offset, length) != 0;
	return usual->decommit == NULL || usual->decommit(usual, extent, size, offset, length, arena);
}

// A forced purge promises zeros, which the usual one does not leave in a file.
static bool purge_forced(hooks *self, void *extent, size_t size, size_t offset, size_t length, unsigned arena) {
	return paging_owns(extent) || usual->purge_forced == NULL ||
		usual->purge_forced(usual, extent, size, offset, length, arena);
}

// To merge extents takes nothing. The usual hook may allocate, and then wait for a lock that its caller holds.
static bool merge(hooks *self, void *a, size_t size_a, void *b, size_t size_b, bool committed, unsigned arena) {
	return false;
}

// paging_serve gives every arena the hooks, and reports whether it could.
bool paging_serve(void *control, void *allocate) {
	mallctl = control;
	unsigned arenas;
	size_t count_size = sizeof arenas, pointer_size = sizeof usual;
	// The arena for oversized blocks exists from its first. That one is never touched, and is kept so that its
	// addresses, which are outside the region, are not used again.
	size_t oversized, size_size = sizeof oversized;
	if (mallctl("opt.oversize_threshold", &oversized, &size_size, NULL, 0) != 0) return false;
	if (oversized > 0) ((void *(*)(size_t))allocate)(oversized);
	if (mallctl("arenas.narenas", &arenas, &count_size, NULL, 0) != 0) return false;
	if (mallctl("arena.0.extent_hooks", &usual, &pointer_size, NULL, 0) != 0) return false;
	ours = (hooks){alloc, NULL, NULL, commit, decommit, usual->purge_lazy, purge_forced, usual->split, merge};
	for (unsigned arena = 0; arena < arenas; arena++) {
		char name[64];
		hooks *replacement = &ours;
		snprintf(name, sizeof name, "arena.%u.extent_hooks", arena);
		if (mallctl(name, NULL, NULL, &replacement, sizeof replacement) != 0) return false;
	}
	return true;
}

// paging_purge decommits all that is free. The number stands for all arenas.
void paging_purge(void) { mallctl("arena.4096.purge", NULL, NULL, NULL, 0); }
