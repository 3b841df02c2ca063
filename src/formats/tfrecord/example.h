/* A tf.train.Example: named lists of strings, floats or integers. */
#ifndef FDL_FORMATS_TFRECORD_EXAMPLE_H
#define FDL_FORMATS_TFRECORD_EXAMPLE_H

#include <feedline/tensor.h>

#include "core/arena.h"

typedef struct fdl_feature {
    const char *name;
    fdl_dtype dtype; /* FDL_BYTES, FDL_FLOAT32 or FDL_INT64; meaningless if `count` is 0 */
    int64_t count;
    void *elements;
} fdl_feature;

typedef struct fdl_example {
    fdl_feature *features;
    int64_t count;
} fdl_example;

/* The result is allocated in `arena`. */
fdl_status fdl_example_parse(fdl_string bytes, fdl_arena *arena, fdl_example *example,
                             fdl_error *error);

/* Returns NULL if no feature has that name. If several have it, returns the last. */
const fdl_feature *fdl_example_find(const fdl_example *example, const char *name);

#endif
