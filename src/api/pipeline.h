/* A pipeline as it was written: names and text, with where each came from. Nothing is checked
 * against the descriptors until it is bound. */
#ifndef FDL_API_PIPELINE_H
#define FDL_API_PIPELINE_H

#include <feedline/pipeline.h>

#include "core/arena.h"
#include "ops/registry.h"

typedef struct fdl_scalar {
    const char *text;
    const char *place;   /* "file:line:column: ", or empty */
    bool variable;       /* the text is a variable's name */
    const char *subpath; /* what follows that name, as "/train" does in $data/train; or NULL */
} fdl_scalar;

typedef struct fdl_argument {
    struct fdl_argument *next;
    fdl_scalar name;
    const fdl_scalar *scalars; /* NULL for a pointer */
    const fdl_scalar *keys;    /* of each scalar, if it was written as a mapping */
    int scalar_count;
    bool list; /* written as one, so it is not split at commas */
    void *pointer;
} fdl_argument;

/* Where YAML put an operator in its list. Calls say no such thing. */
typedef enum fdl_list_position {
    FDL_ANYWHERE,
    FDL_FIRST_OF_INPUT,
    FDL_AFTER_ANOTHER,
} fdl_list_position;

typedef struct fdl_entry {
    fdl_scalar name;
    fdl_list_position place;
    fdl_argument *arguments;
} fdl_entry;

typedef struct fdl_variable {
    const struct fdl_variable *older;
    const char *name, *value;
    bool is_default; /* it is from the YAML, and counts only if the caller gives no value */
} fdl_variable;

struct fdl_pipeline {
    fdl_arena arena;
    fdl_entry *entries;
    int entry_count, entry_capacity;
    const fdl_variable *variables;
    const fdl_registered *registered;

    fdl_status status; /* of the first call that failed */
    fdl_error error;
};

/* Whether building can go on. */
static inline bool fdl_pipeline_is_ok(const fdl_pipeline *pipeline)
{
    return pipeline && pipeline->status == FDL_OK;
}

/* These take scalars that already lie in the pipeline's arena. */
fdl_status fdl_pipeline_append(fdl_pipeline *pipeline, fdl_scalar name, fdl_error *error);
fdl_status fdl_pipeline_add_argument(fdl_pipeline *pipeline, fdl_argument argument,
                                     fdl_error *error);

/* The size in bytes of a field, or of a list element, of this type. */
static inline size_t fdl_param_size(fdl_param_type type)
{
    return type == FDL_PARAM_BOOL                                 ? sizeof(bool)
           : type == FDL_PARAM_CHOICE || type == FDL_PARAM_COLUMN ? sizeof(int)
                                                                  : sizeof(int64_t);
}

#endif
