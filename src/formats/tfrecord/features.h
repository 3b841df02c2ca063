/* Which features the Examples in TFRecord files have, as far as it is cheap to find out.
 *
 * A file's scan looks at every small record, since it has read those anyway, and at large ones from
 * all over the file. What it finds is kept in the index. */
#ifndef FDL_FORMATS_TFRECORD_FEATURES_H
#define FDL_FORMATS_TFRECORD_FEATURES_H

#include <feedline/tensor.h>

#include "core/arena.h"
#include "formats/records/format.h"

#define FDL_MAX_FEATURES 1024

/* What the records have of one feature. */
typedef struct fdl_feature_kind {
    const char *name;
    fdl_dtype dtype;
    bool typed;      /* some record had an element */
    int64_t length;  /* or FDL_VARIES */
    int64_t records; /* that have the feature */
} fdl_feature_kind;

typedef struct fdl_features {
    fdl_arena *arena; /* for the rest; the only field that the caller sets */
    fdl_feature_kind *kinds;
    int count;
    int64_t records; /* that were looked at, and were sound */
} fdl_features;

/* TFRecord's format, with a scan that also notes the features. */
fdl_format fdl_features_format(void);

/* Adds those of one file. */
fdl_status fdl_features_add(fdl_features *features, const fdl_index *index, fdl_error *error);

/* NULL if there is none of that name. */
fdl_feature_kind *fdl_features_find(const fdl_features *features, const char *name);

#endif
