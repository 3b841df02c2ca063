/* A tf.train.Example: named lists of strings, floats or integers.
 *
 * Parsing checks the whole Example and counts the elements. A list is converted only when it is
 * read. Everything points into the record's bytes, and has no zero byte after it. */
#ifndef FDL_FORMATS_TFRECORD_EXAMPLE_H
#define FDL_FORMATS_TFRECORD_EXAMPLE_H

#include <feedline/tensor.h>

#include "core/arena.h"

typedef struct fdl_feature {
    fdl_string name;
    fdl_dtype dtype; /* FDL_BYTES, FDL_FLOAT32 or FDL_INT64; meaningless if `count` is 0 */
    int64_t count;
    fdl_string list; /* as stored */
} fdl_feature;

/* Zero it before the first parse, and whenever the arena is reset. */
typedef struct fdl_example {
    fdl_feature *features; /* several may have the same name; the last one counts */
    int64_t count, capacity;
} fdl_example;

/* Replaces the example's features, and takes more room for them from `arena` if it needs to. */
fdl_status fdl_example_parse(fdl_string bytes, fdl_arena *arena, fdl_example *example,
                             fdl_error *error);

/* Writes the feature's `count` elements. */
void fdl_feature_read(const fdl_feature *feature, void *to);

#endif
