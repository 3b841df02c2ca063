/* What the manual's pieces of C take for granted. cli/test_manual.py makes each one a use(). */
#ifndef FDL_TESTS_SURROUNDINGS_H
#define FDL_TESTS_SURROUNDINGS_H

#include <feedline/feedline.h>
#include <stdio.h>

#include "device/opencl.h"

extern fdl_pipeline *pipeline;
extern fdl_iterator *iterator;
extern fdl_batch *batch;
extern fdl_table *table;
extern cl_command_queue queue; /* with the next two, only if USES_QUEUE is set */
extern cl_mem ids, buffer;
extern int64_t n, count, lengths[], labels[];
extern int32_t *tokens[];
extern int argc, operator_id;
extern char **argv;
extern FILE *file;

bool my_export(void *context, struct ArrowArrayStream *stream);
fdl_status write_slice(void *user, fdl_table_slice slice, fdl_error *error);

fdl_status use(fdl_error *error);

#endif
