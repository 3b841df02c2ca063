/* Random pipelines over `records`, as texts for test_pipeline(). Some are rightly refused. */
#ifndef FDL_TESTS_GENERATE_H
#define FDL_TESTS_GENERATE_H

#include <feedline/status.h>

#include "core/text.h"

/* `records` in a random layout of shards. */
fdl_text random_source(long first_id, const char *more_params);

/* A tree of joins, streams, buffers, bad samples and batches, without its outer brackets. */
fdl_text random_tree(void);

#endif
