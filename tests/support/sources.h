/* Data and operators that tests build pipelines from. */
#ifndef FDL_TESTS_SOURCES_H
#define FDL_TESTS_SOURCES_H

#include "support/run.h"

/* A pipeline that may name the operators of records.h, and these:
 *
 *   pictures: {count, varied, stream}   made-up RGB images, a `label` and a text `name`
 *   stall                               sleeps now and then, at random, and is fused
 *   reject: {every}                     fails on each record whose index is a multiple
 */
fdl_pipeline *test_pipeline(const char *format, ...) FDL_PRINTF(1, 2);

#endif
