/* Whether the files of two sources correspond, so that records with equal numbers
 * belong together. */
#ifndef FDL_ENGINE_PLAN_PASSES_PAIRING_FILES_H
#define FDL_ENGINE_PLAN_PASSES_PAIRING_FILES_H

#include "core/operator.h"

/* Two operators that correspond to each other, one in each of two inputs. */
typedef struct fdl_pairing {
    const fdl_operator *ops[2];
    int inputs[2]; /* the inputs' numbers, for messages */
} fdl_pairing;

/* Refuses two sources whose files have different numbers of records, or whose names match but come
 * in different orders. */
fdl_status fdl_pairing_check_files(const fdl_pairing *sources, fdl_error *error);

/* How many files of records a source reads. It is 0 if the user did not choose how the records are
 * divided, as with shards, or if the source has no files. */
int64_t fdl_source_file_count(const fdl_operator *source);

#endif
