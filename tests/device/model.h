/* A table at its plainest: an array with an entry for each key that a test may use. */
#ifndef FDL_TESTS_MODEL_H
#define FDL_TESTS_MODEL_H

#include "tables.h"

enum {
    MAX_VALUE = 320,
    FILL = 3, /* every element of a key that is given no value */
};

typedef struct entry {
    int64_t key;
    bool present;
    bool stored;  /* an export may hold it, so its erasure counts */
    bool changed; /* since the export that was last confirmed */
    bool sent;    /* and not since the latest export */
    _Alignas(8) char value[MAX_VALUE];
} entry;

typedef struct model {
    fdl_dtype dtype;
    size_t length, value_size;
    entry *entries; /* in ascending order */
    int count;
} model;

/* Its keys include the extremes, and many that have one home in `table` whatever its size. The
 * caller frees the entries. */
model make_model(const fdl_table *table, int count);

/* Any bits for integers; for floats, numbers of such different sizes that their order matters. */
void random_values(const model *self, char *values, int count);

/* With no value, it is the fill. */
void model_write(const model *self, entry *item, const char *value);
void model_accumulate(const model *self, entry *item, const char *terms);
void model_erase(entry *item);
void model_export(model *self);
void model_confirm(model *self);
fdl_entry_status model_status(const entry *item);

#endif
