/* Sources of made-up data, which test_pipeline() knows:
 *
 *   records: {shards, first, stream}    `shards` lists their counts. Columns: `id`, which counts
 *                                       from `first`, and those below, which follow from it
 *   pictures: {count, varied, stream}   RGB images, a `label` and a text `name`
 */
#ifndef FDL_TESTS_SOURCES_H
#define FDL_TESTS_SOURCES_H

#include <feedline/feedline.h>

enum {
    CLASS_COUNT = 4,
    PATIENT_SIZE = 3, /* neighbouring ids that share the text in `patient` */
};

/* The classes differ in size. */
static inline int64_t label_of(int64_t id)
{
    return id % 7 % CLASS_COUNT;
}

static inline double weight_of(int64_t id)
{
    return (double)(id % 3);
}

/* The length of the int32 column `words`, each of which is the id plus 1. */
static inline int64_t word_count_of(int64_t id)
{
    return id * 7 % 13 + 1;
}

extern const fdl_descriptor records_op, pictures_op;

#endif
