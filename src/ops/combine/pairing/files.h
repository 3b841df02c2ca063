/* Whether the files of two sources correspond, so that records with one number belong together. */
#ifndef FDL_OPS_COMBINE_PAIRING_FILES_H
#define FDL_OPS_COMBINE_PAIRING_FILES_H

#include "ops/combine/pairing/steps.h"

/* Follows the two files in a message. */
#define FDL_FILES_DIFFER                                                           \
    "so later records would not meet their partners; check that the files belong " \
    "together" FDL_OR_BY_POSITION

/* Refuses two sources whose files have different numbers of records, or whose names match but come
 * in different orders. */
fdl_status fdl_pairing_check_files(const fdl_pairing *sources, fdl_error *error);

/* How many files of records a source reads. It is 0 if the user did not choose how the records are
 * divided, as with shards, or if the source has no files. */
int64_t fdl_source_file_count(const fdl_operator *source);

/* A record's number within its file, for a source that has files. */
int64_t fdl_source_number_in_file(const fdl_operator *source, int64_t record);

#endif
