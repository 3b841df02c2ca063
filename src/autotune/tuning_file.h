/* The file in which the tuner saves each pipeline's settings for the next run. docs/autotune.md
 * describes it. Any error with the file is logged, and the run continues. */
#ifndef FDL_AUTOTUNE_TUNING_FILE_H
#define FDL_AUTOTUNE_TUNING_FILE_H

#include <feedline/request.h>
#include <stdint.h>

#include "core/log.h"

typedef struct fdl_tuning_file {
    const char *path;
    fdl_log_level log;
    /* An entry is named by its pipeline's hash, its count of stages, and its machine. */
    uint64_t hash;
    const char *machine;
    int stage_count;
} fdl_tuning_file;

/* Reads this pipeline's entry for this machine. If there is none, it reads the entry that has
 * `other_count` stages. Returns the count of stages that it read, which is 0 if neither
 * is there. */
int fdl_tuning_file_load(const fdl_tuning_file *self, int other_count, fdl_stage_settings *stages);

/* Replaces this pipeline's entry for this machine, and keeps the other entries. */
void fdl_tuning_file_save(const fdl_tuning_file *self, const fdl_stage_settings *stages);

#endif
