/* How the default sizes of budgets and caches are fitted into the memory that a rank has.
 *
 * Each use may take a fixed fraction of that memory. Together they take at most half of it, which
 * leaves the rest to the trainer and to a second pipeline. A size that the user gives is
 * not cut. */
#ifndef FDL_CORE_MEMORY_H
#define FDL_CORE_MEMORY_H

#include "core/operator.h"

/* The divisors of a rank's memory. */
typedef enum fdl_memory_use {
    FDL_MEMORY_FOR_CACHES = 4,
    FDL_MEMORY_FOR_BUDGET = 8,
    FDL_MEMORY_FOR_RECORDS = 16, /* for `shards`, and again for other sources */
} fdl_memory_use;

/* How much of its records a source usually keeps in memory. */
#define FDL_USUAL_KEPT_SIZE ((size_t)256 << 20)

/* The host's memory or the cgroups' limit, whichever is less, divided among the host's ranks. */
size_t fdl_memory_share(int ranks);

/* The default memory budget of a rank that has `share` bytes. */
size_t fdl_memory_default_budget(size_t share);

/* `usual`, or less if the operators of this kind in the pipeline would together take more than
 * their fraction. */
size_t fdl_memory_default_size(const fdl_operator *op, fdl_memory_use use, size_t usual);

/* Parses the parameter `name`, a size that may be 0. Leaves `*size` as it is if `text` is NULL. */
fdl_status fdl_memory_parse_size(const char *name, const char *text, size_t *size,
                                 fdl_error *error);

#endif
