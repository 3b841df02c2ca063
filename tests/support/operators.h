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
 *   fan: {every}      gives outputs_of() outputs. Output k has 10 * id + k as its `id`, and k + 1
 *                     `words`. After the first, it fails on each id that is a multiple
 *   twice             gives each sample twice, and promises that
 */
fdl_pipeline *test_pipeline(const char *format, ...) FDL_PRINTF(1, 2);

static inline int64_t outputs_of(int64_t id)
{
    return (id * 7 + 3) % 5;
}

#endif
