#include "io/gather.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/base.h"
#include "core/clock.h"
#include "core/memory.h"

enum {
    MIN_PARTS = 4,           /* fewer are read as quickly one by one */
    MAX_CALL_PARTS = 512,    /* the kernel takes at most 1,024 */
    PREFETCHED_BYTES = 2048, /* of a part; the hardware has then seen the pattern */
    MAX_MAPPINGS = 16384,    /* in the process; the kernel's usual limit is four times this */

    /* For each part. In a slower call, reading the parts one by one would have been quicker. */
    SLOW_NANOSECONDS = 2000,
    MAX_FAULT_NANOSECONDS = 15000, /* for a page that is in the page cache */
    PAUSE_FOR_DISK = 50,           /* times as long as the call that waited */
};

typedef struct mapping {
    char *_Atomic start; /* NULL until the file is mapped */
    int64_t size;        /* set before `start` */
} mapping;

struct fdl_gather {
    fdl_open_files *files;
    int64_t count, size;
    fdl_file_acquirer acquire;
    const void *context;

    atomic_bool is_refused; /* for good */
    atomic_int_fast64_t paused_until;
    /* The parts in one call. It starts small, because a call waits for one page after another. */
    atomic_int call_parts;

    pthread_mutex_t lock; /* held while a file is mapped */
    bool is_counted;      /* in `mapped`; under the lock */
    mapping mappings[];
};

/* The files of all sets that use mappings. Page tables take a 500th of their size. */
static struct {
    atomic_int_fast64_t count, size;
} mapped;

fdl_gather *fdl_gather_new(fdl_open_files *files, int64_t count, int64_t size,
                           fdl_file_acquirer acquire, const void *context)
{
    fdl_gather *self = calloc(1, sizeof *self + (size_t)count * sizeof self->mappings[0]);
    if (self)
        *self = (fdl_gather){files,
                             count,
                             size,
                             acquire,
                             context,
                             .call_parts = MIN_PARTS,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    return self;
}

static void uncount(fdl_gather *self)
{
    if (!self->is_counted)
        return;
    self->is_counted = false;
    mapped.count -= self->count;
    mapped.size -= self->size;
}

void fdl_gather_free(fdl_gather *gather)
{
    if (!gather)
        return;
    for (mapping *file = gather->mappings; file < gather->mappings + gather->count; file++) {
        if (file->start)
            munmap(file->start, (size_t)file->size);
    }
    uncount(gather);
    pthread_mutex_destroy(&gather->lock);
    free(gather);
}

/* The first call counts all files of the set. Under a limit on the address space nothing is mapped,
 * since mappings could make allocations fail. */
static bool may_map_locked(fdl_gather *self)
{
    if (self->is_counted || self->is_refused)
        return !self->is_refused;
    self->is_counted = true;
    mapped.count += self->count;
    mapped.size += self->size;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_AS, &limit);
    if (limit.rlim_cur == RLIM_INFINITY && mapped.count <= MAX_MAPPINGS &&
        (size_t)mapped.size <= fdl_memory_share(1))
        return true;
    self->is_refused = true;
    uncount(self);
    return false;
}

static void map_locked(fdl_gather *self, mapping *file, int descriptor)
{
    struct stat info;
    if (file->start || !may_map_locked(self) || fstat(descriptor, &info) != 0 || info.st_size == 0)
        return;
    char *start = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) {
        self->is_refused = true;
        return;
    }
    madvise(start, (size_t)info.st_size, MADV_RANDOM); /* a miss then reads only its own page */
    file->size = info.st_size;
    file->start = start;
}

static char *map_file(fdl_gather *self, int64_t number)
{
    int descriptor = -1;
    if (self->acquire(self->context, number, &descriptor, NULL) != FDL_OK)
        return NULL;
    pthread_mutex_lock(&self->lock);
    map_locked(self, &self->mappings[number], descriptor);
    pthread_mutex_unlock(&self->lock);
    fdl_open_files_release(self->files, number, descriptor);
    return self->mappings[number].start;
}

/* Finds and prefetches each part, and returns false if one is in no mapping. The kernel copies one
 * part after another, so the prefetches let their cache misses overlap. A prefetch never faults. */
static bool find_parts(fdl_gather *self, const fdl_file_part *parts, int count, struct iovec *found)
{
    for (int i = 0; i < count; i++) {
        const fdl_file_part part = parts[i];
        const mapping *file = &self->mappings[part.file];
        char *start = file->start;
        if ((!start && !(start = map_file(self, part.file))) ||
            part.offset + part.size > file->size)
            return false;
        found[i] = (struct iovec){start + part.offset, (size_t)part.size};
        for (int64_t at = 0; at < FDL_MIN(part.size, PREFETCHED_BYTES); at += FDL_ALIGNMENT)
            __builtin_prefetch(start + part.offset + at, 0, 2);
        __builtin_prefetch(start + part.offset + part.size - 1, 0, 2);
    }
    return true;
}

typedef struct page_faults {
    long major, minor;
} page_faults;

/* The faults of this thread since it last asked. */
static page_faults count_new_faults(void)
{
    static _Thread_local page_faults seen;
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    const page_faults before = seen;
    seen = (page_faults){usage.ru_majflt, usage.ru_minflt};
    return (page_faults){seen.major - before.major, seen.minor - before.minor};
}

/* The kernel looks up and pins the pages of the side that it calls remote, which costs as much as a
 * read. So the scattered parts are the local side, and the process writes to itself. */
static bool copy_parts(fdl_gather *self, const struct iovec *from, int count, struct iovec to)
{
    const ssize_t copied = process_vm_writev(gettid(), from, (size_t)count, &to, 1, 0);
    if (copied < 0 && errno != EFAULT && errno != ENOMEM)
        self->is_refused = true; /* a sandbox forbids the call */
    return copied == (ssize_t)to.iov_len;
}

/* Pauses gathering for a time that depends on why a call was slow. Returns true in the first case.
 * - The call waited for the disk. The pause is long, since plain reads can be prefetched.
 * - The call filled page tables. The pause is as long as that took, so the tables fill little by
 *   little, and a short run over a large file loses little.
 * - The thread was preempted. There is no pause. */
static bool pause_after_slow_call(fdl_gather *self, int64_t start, int64_t end, int parts)
{
    const page_faults faults = count_new_faults();
    if (faults.major > 0) {
        self->paused_until = end + (end - start) * PAUSE_FOR_DISK;
        self->call_parts = MIN_PARTS;
        return true;
    }
    const int64_t in_faults =
        FDL_MIN(end - start, FDL_MIN(faults.minor, parts) * MAX_FAULT_NANOSECONDS);
    const int64_t earlier = self->paused_until;
    self->paused_until = FDL_MAX(earlier, end) + in_faults;
    return false;
}

int64_t fdl_gather_read(fdl_gather *gather, const fdl_file_part *parts, int64_t count, char *to)
{
    if (count < MIN_PARTS || gather->is_refused)
        return 0;
    int64_t done = 0, start = fdl_now();
    for (bool paused = start < gather->paused_until; !paused && done < count;) {
        const int limit = gather->call_parts, taken = (int)FDL_MIN(count - done, limit);
        struct iovec from[MAX_CALL_PARTS];
        int64_t size = 0;
        for (int i = 0; i < taken; i++)
            size += parts[done + i].size;
        if (size > (int64_t)taken * FDL_MAX_GATHERED_SIZE ||
            !find_parts(gather, parts + done, taken, from) ||
            !copy_parts(gather, from, taken, (struct iovec){to, (size_t)size}))
            break;
        done += taken;
        to += size;

        const int64_t end = fdl_now();
        paused = end - start > (int64_t)taken * SLOW_NANOSECONDS + size / 4 &&
                 pause_after_slow_call(gather, start, end, taken);
        if (!paused && taken == limit && limit < MAX_CALL_PARTS)
            gather->call_parts = 2 * limit;
        start = end;
    }
    return done;
}
