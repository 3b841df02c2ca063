/* What `zip` shares with the planner pass that checks its inputs. */
#ifndef FDL_OPS_COMBINE_ZIP_H
#define FDL_OPS_COMBINE_ZIP_H

#include "core/operator.h"

/* Ends every message that refuses to pair two inputs. */
#define FDL_OR_BY_POSITION "; or, to pair whatever meets, give `by_position: true`"

/* Ends a message that has named two files with different numbers of records. */
#define FDL_FILES_DIFFER                                                           \
    "so later records would not meet their partners; check that the files belong " \
    "together" FDL_OR_BY_POSITION

/* The number of the first record in one of a source's files. */
int64_t fdl_source_first_record(const fdl_operator *source, int64_t file);

#endif
