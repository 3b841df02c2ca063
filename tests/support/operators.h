/* Operators that only tests have. */
#ifndef FDL_TESTS_OPERATORS_H
#define FDL_TESTS_OPERATORS_H

#include "support/run.h"

/* As pipeline_of(), but the text may also name the sources of sources.h, and these:
 *
 *   draw              writes a random number to the column `draw`
 *   stall             sleeps now and then, at random, and is fused
 *   thin: {every}     drops each record whose index is a multiple
 *   reject: {every}   fails on each record whose index is a multiple
 */
fdl_pipeline *test_pipeline(const char *format, ...) FDL_PRINTF(1, 2);

#endif
