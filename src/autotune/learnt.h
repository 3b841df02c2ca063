/* The file in which the tuner keeps each pipeline's settings for the next run. docs/autotune.md
 * describes it. Whatever goes wrong with it is logged, and the run goes on. */
#ifndef FDL_AUTOTUNE_LEARNT_H
#define FDL_AUTOTUNE_LEARNT_H

#include <feedline/request.h>

#include "core/log.h"

typedef struct fdl_learnt {
    const char *path;
    fdl_log_level log;
    const char *pipeline, *machine; /* which together name an entry */
    int stage_count;
} fdl_learnt;

/* False if the file has nothing for this pipeline on this machine. */
bool fdl_learnt_load(const fdl_learnt *learnt, fdl_stage_settings *stages);

/* Keeps the entries of other pipelines and machines. */
void fdl_learnt_save(const fdl_learnt *learnt, const fdl_stage_settings *stages);

#endif
