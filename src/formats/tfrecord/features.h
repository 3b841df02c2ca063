/* Finds which features the Examples in TFRecord files have, as far as that is cheap.
 *
 * A file's scan parses every small record, because it has read those anyway. It also parses some
 * large records from all over the file. The result is stored in the index's metadata. */
#ifndef FDL_FORMATS_TFRECORD_FEATURES_H
#define FDL_FORMATS_TFRECORD_FEATURES_H

#include <feedline/tensor.h>

#include "core/arena.h"
#include "formats/records/format.h"

#define FDL_MAX_FEATURES 1024

/* What the parsed records show about one feature. */
typedef struct fdl_feature_stats {
    fdl_string name; /* followed by a zero byte */
    fdl_dtype dtype;
    bool typed;      /* some record had an element, so `dtype` is known */
    int64_t length;  /* or FDL_VARIES */
    int64_t records; /* how many records have the feature */
} fdl_feature_stats;

typedef struct fdl_features {
    fdl_arena *arena; /* holds the other fields' data; the only field that the caller sets */
    fdl_feature_stats *kinds;
    int count;
    int64_t records;                        /* how many records were parsed successfully */
    uint16_t by_name[4 * FDL_MAX_FEATURES]; /* a hash table of places in `kinds`, from 1 on */
} fdl_features;

/* Returns the TFRecord format, with a scan that also collects the features. */
fdl_format fdl_features_format(void);

/* Merges in the features of one file. */
fdl_status fdl_features_add(fdl_features *features, const fdl_index *index, fdl_error *error);

/* Puts the features in the order of their names. */
void fdl_features_sort(fdl_features *features);

/* Returns NULL if no feature has that name. */
fdl_feature_stats *fdl_features_find(const fdl_features *features, fdl_string name);

#endif
