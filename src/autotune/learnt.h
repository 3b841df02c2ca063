/* The file in which the tuner keeps each pipeline's settings for the next run. docs/autotune.md
 * describes it. Whatever goes wrong with it is logged, and the run goes on. */
#ifndef FDL_AUTOTUNE_LEARNT_H
#define FDL_AUTOTUNE_LEARNT_H

#include <feedline/request.h>
#include <stdint.h>

#include "core/log.h"

typedef struct fdl_learnt {
    const char *path;
    fdl_log_level log;
    /* An entry is named by its pipeline's hash, its count of stages, and its machine. */
    uint64_t hash;
    const char *machine;
    int stage_count;
} fdl_learnt;

/* Reads this pipeline's entry for this machine. If there is none, it reads the entry that has
 * `other_count` stages. Returns the count of stages that it read, which is 0 if neither is there.
 */
int fdl_learnt_load(const fdl_learnt *learnt, int other_count, fdl_stage_settings *stages);

/* Keeps the entries of other pipelines and machines. */
void fdl_learnt_save(const fdl_learnt *learnt, const fdl_stage_settings *stages);

#endif
