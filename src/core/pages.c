#include "core/pages.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base.h"

/* Allocations of at least this size use mmap() directly. The memory then returns to the system when
 * it is freed, which malloc() does not promise. It can also use huge pages, which make the first
 * access and every TLB miss cheaper. */
enum {
    MIN_MAPPED_SIZE = 4 << 20,
    HUGE_PAGE_SIZE = 2 << 20,
};

static void *allocate(size_t size, int advice)
{
    if (size < MIN_MAPPED_SIZE)
        return aligned_alloc(FDL_ALIGNMENT, FDL_ROUND_UP(size, FDL_ALIGNMENT));
    if (size > SIZE_MAX / 2)
        return NULL;
    /* A huge page starts at a multiple of its size, so the mapping is trimmed to start there. */
    size = FDL_ROUND_UP(size, (size_t)getpagesize());
    char *wider = mmap(NULL, size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wider == MAP_FAILED)
        return NULL;
    const size_t before = -(uintptr_t)wider % HUGE_PAGE_SIZE;
    char *memory = wider + before;
    if (before > 0)
        munmap(wider, before);
    munmap(memory + size, HUGE_PAGE_SIZE - before);
    madvise(memory, size, advice);
    return memory;
}

void *fdl_pages_alloc(size_t size)
{
    return allocate(size, MADV_HUGEPAGE);
}

void *fdl_pages_alloc_sparse(size_t size)
{
    return allocate(size, MADV_NOHUGEPAGE);
}

void fdl_pages_free(void *memory, size_t size)
{
    if (size < MIN_MAPPED_SIZE) {
        free(memory);
        return;
    }
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    munmap(memory, size);
}
