#include "core/pages.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/base.h"

/* From this size on, memory is mapped directly: it then goes back to the system when freed, which
 * malloc does not promise, and can use huge pages, which make the first touch and every TLB miss
 * cheaper. */
enum {
    MAPPED_SIZE = 4 << 20,
};

void *fdl_pages_alloc(size_t size)
{
    if (size < MAPPED_SIZE)
        return aligned_alloc(FDL_ALIGNMENT, FDL_ROUND_UP(size, FDL_ALIGNMENT));
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

void fdl_pages_free(void *memory, size_t size)
{
    if (size < MAPPED_SIZE) {
        free(memory);
        return;
    }
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    munmap(memory, size);
}
