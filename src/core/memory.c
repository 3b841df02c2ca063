#include "core/memory.h"

#include <feedline/iterator.h>
#include <string.h>
#include <unistd.h>

#include "core/base.h"
#include "core/cgroup.h"
#include "core/error.h"

enum {
    MAX_DEFAULT_BUDGET = 1 << 30,
    MIN_DEFAULT_BUDGET = 1 << 20,
};

size_t fdl_memory_share(int ranks)
{
    const int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                  limit = fdl_cgroup_of_process(FDL_CGROUP_MEMORY).memory;
    return (size_t)((physical > 0 ? FDL_MIN(physical, limit) : limit) / ranks);
}

/* It is a power of two, since a tuning file is tied to the budget, and the memory that the kernel
 * reports differs a little between hosts of one type. */
size_t fdl_memory_default_budget(size_t share)
{
    size_t budget = MAX_DEFAULT_BUDGET;
    while (budget > share / FDL_MEMORY_FOR_BUDGET && budget > MIN_DEFAULT_BUDGET)
        budget /= 2;
    return budget;
}

size_t fdl_memory_default_size(const fdl_operator *op, fdl_memory_use use, size_t usual)
{
    const size_t fraction = op->run->memory_share / use / op->node.same_kind_count;
    return FDL_MIN(usual, fraction);
}

fdl_status fdl_memory_parse_size(const char *name, const char *text, size_t *size, fdl_error *error)
{
    if (!text)
        return FDL_OK;
    *size = 0;
    if (strcmp(text, "0") == 0 || fdl_parse_size(text, size, error) == FDL_OK)
        return FDL_OK;
    return fdl_fail_within(error, FDL_ERROR_USAGE, "%s: ", name);
}
