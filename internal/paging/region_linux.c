// One range of addresses holds all of the memory. Each part of it is unused, or ordinary, or mapped to the
// same offset of a sparse file. An unused part reads as zeros.
#define _GNU_SOURCE
#include "paging.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REGION ((size_t)1 << 40)
// UNIT is what one bit of is_paged stands for. Every page size is a multiple.
#define UNIT 4096
// Less than LEAST_PAGED at once is for small objects, which are few and are touched all the time.
#define LEAST_PAGED (32 << 10)
// Less than LEAST_UNMAPPED is not worth unmapping.
#define LEAST_UNMAPPED (32 << 20)
// SPARE_DISK stays free, since a write to a mapped page that finds the disk full ends the process.
#define SPARE_DISK (64 << 20)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static char *region;
static int statm;
static _Atomic int64_t ordinary_bytes, paged_bytes, most_ordinary, most_paged, most_resident;
static _Atomic int preferred, failure;

// lock guards what follows. Unmapping ordinary memory would erase it, so a part changes its kind only under the lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t grown = PTHREAD_COND_INITIALIZER;
static uint64_t *is_paged;
static size_t reserved;
static char folder[PATH_MAX];
static int file = -1;

bool paging_start(void) {
	statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	is_paged = mmap(NULL, REGION / UNIT / 8, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
	char *at = mmap(NULL, REGION, PROT_NONE, ANONYMOUS, -1, 0);
	if (statm < 0 || is_paged == MAP_FAILED || at == MAP_FAILED) return false;
	region = at;
	reserved = 2 << 20; // no part borders on memory outside the region
	return true;
}

void paging_configure(paging_limits limits, const char *in) {
	most_ordinary = limits.ordinary, most_paged = limits.paged, most_resident = limits.resident;
	pthread_mutex_lock(&lock);
	snprintf(folder, sizeof folder, "%s", in);
	pthread_mutex_unlock(&lock);
}

void paging_prefer(int by) { preferred += by; }
int64_t paging_bytes(void) { return paged_bytes; }
int paging_take_failure(void) { return atomic_exchange(&failure, 0); }
bool paging_owns(void *at) { return (uintptr_t)at - (uintptr_t)region < REGION; }

// paging_reserve returns an unused part, which is the caller's for ever, or NULL.
void *paging_reserve(size_t size, size_t alignment) {
	pthread_mutex_lock(&lock);
	char *at = (char *)(((uintptr_t)region + reserved + alignment - 1) / alignment * alignment);
	bool fits = size < REGION && at - region + size < REGION && mprotect(at, size, PROT_READ | PROT_WRITE) == 0;
	if (fits) reserved = at - region + size;
	pthread_mutex_unlock(&lock);
	return fits ? at : NULL;
}

static bool paged_at(size_t unit) { return is_paged[unit / 64] >> unit % 64 & 1; }

static void mark(size_t offset, size_t size, bool paged) {
	for (size_t unit = offset / UNIT; unit < (offset + size) / UNIT; unit++) {
		if (paged_at(unit) != paged) is_paged[unit / 64] ^= (uint64_t)1 << unit % 64;
	}
}

// run_end is the first unit from one on that is not of the given kind, or else end.
static size_t run_end(size_t unit, size_t end, bool paged) {
	uint64_t whole = paged ? UINT64_MAX : 0;
	while (unit < end && paged_at(unit) == paged) unit += unit % 64 == 0 && is_paged[unit / 64] == whole ? 64 : 1;
	return unit < end ? unit : end;
}

static void unmap_pages(void) {
	size_t end = reserved / UNIT;
	for (size_t from = 0, to; (from = run_end(from, end, false)) < end; from = to) {
		to = run_end(from, end, true);
		madvise(region + from * UNIT, (to - from) * UNIT, MADV_DONTNEED);
	}
}

// measure gives the size of the process, and the part of that which files back.
static void measure(int64_t *resident, int64_t *mapped) {
	char text[128] = {0};
	long long pages = 0, of_files = 0;
	if (pread(statm, text, sizeof text - 1, 0) > 0) sscanf(text, "%*s %lld %lld", &pages, &of_files);
	*resident = pages * getpagesize(), *mapped = of_files * getpagesize();
}

// watch is a thread of C's, since Go's collector can hold a goroutine up while hundreds of megabytes come in.
static void *watch(void *unused) {
	for (int64_t resident, mapped, least = 0;; usleep(1000)) {
		measure(&resident, &mapped);
		if (mapped < least) least = mapped;
		bool due = resident > most_resident && mapped - least > LEAST_UNMAPPED;
		if (!due && paged_bytes >= LEAST_UNMAPPED) continue;
		pthread_mutex_lock(&lock);
		if (due) {
			unmap_pages();
			// What is still mapped is the program's own, or has come in again meanwhile. Only the first grows slowly.
			measure(&resident, &mapped);
			least = mapped < least + LEAST_UNMAPPED / 4 ? mapped : least + LEAST_UNMAPPED / 4;
		}
		while (paged_bytes < LEAST_UNMAPPED) pthread_cond_wait(&grown, &lock);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

static int open_file(void) {
	if (file >= 0) return 0;
	char path[PATH_MAX + 32];
	snprintf(path, sizeof path, "%s/refresher-paged-XXXXXX", folder);
	int made = mkostemp(path, O_CLOEXEC);
	if (made < 0) return errno;
	unlink(path);
	// The thread inherits the mask, and so leaves all signals to Go.
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_t watcher;
	int failed = pthread_create(&watcher, NULL, watch, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (failed) close(made);
	else file = made;
	return failed;
}

// empty_file gives room back. Where the file system cannot, the part is written over when it is used again.
static void empty_file(size_t offset, size_t size) {
	fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

// write_zeros claims room on the disk. It also leaves the pages cached in large runs, which are mapped three
// times as fast as those of a hole.
static int write_zeros(size_t offset, size_t size) {
	static char zeros[1 << 20];
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(file, zeros, size - done < sizeof zeros ? size - done : sizeof zeros, offset + done);
		if (written < 0 && errno != EINTR) return errno;
		if (written > 0) done += written;
	}
	return 0;
}

static int make_room(size_t offset, size_t size) {
	pthread_mutex_lock(&lock);
	int failed = open_file();
	pthread_mutex_unlock(&lock);
	if (failed) return failed;
	struct statvfs disk;
	bool known = fstatvfs(file, &disk) == 0 && disk.f_blocks > 0;
	if (known && disk.f_bavail * disk.f_frsize < size + SPARE_DISK) return ENOSPC;
	if ((failed = write_zeros(offset, size))) empty_file(offset, size);
	return failed;
}

// paging_map makes an unused part paged.
int paging_map(void *at, size_t size) {
	size_t offset = (char *)at - region;
	if (paged_bytes + (int64_t)size > most_paged) return ENOMEM;
	int failed = make_room(offset, size);
	if (failed) return failed;
	pthread_mutex_lock(&lock);
	if (mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset) == MAP_FAILED) {
		failed = ENOMEM;
	} else {
		mark(offset, size, true);
		paged_bytes += size;
		pthread_cond_signal(&grown);
	}
	pthread_mutex_unlock(&lock);
	if (failed) empty_file(offset, size);
	return failed;
}

// paging_commit makes an unused part ordinary or paged, as the limits say.
int paging_commit(void *at, size_t size) {
	if (size >= LEAST_PAGED && (preferred > 0 || ordinary_bytes + (int64_t)size > most_ordinary)) {
		// The allocator cannot pass on why it got nothing, so a lack of room is kept for the error that follows.
		int failed = paging_map(at, size);
		if (failed && failed != ENOMEM) failure = failed;
		return failed;
	}
	ordinary_bytes += size;
	return 0;
}

// paging_release makes a part unused. It may have been of both kinds.
int paging_release(void *at, size_t size) {
	size_t offset = (char *)at - region, paged = 0;
	int failed = 0;
	if (paged_bytes > 0) {
		pthread_mutex_lock(&lock);
		for (size_t unit = offset / UNIT; unit < (offset + size) / UNIT; unit++) paged += paged_at(unit) * UNIT;
		if (paged > 0 && mmap(at, size, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) failed = errno;
		else mark(offset, size, false);
		pthread_mutex_unlock(&lock);
	}
	if (failed) return failed;
	if (paged > 0) empty_file(offset, size);
	else if (madvise(at, size, MADV_DONTNEED) != 0) return errno;
	paged_bytes -= paged;
	ordinary_bytes -= size - paged;
	return 0;
}
