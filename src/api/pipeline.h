/* A pipeline as the user wrote it: names and text, and the place in the file that each came from.
 * Nothing is checked against the descriptors until the pipeline is bound. */
#ifndef FDL_API_PIPELINE_H
#define FDL_API_PIPELINE_H

#include <feedline/pipeline.h>

#include "core/arena.h"
#include "ops/registry.h"

/* One name or value, as text. */
typedef struct fdl_scalar {
    const char *text;
    const char *place;   /* "file:line:column: ", or empty */
    bool variable;       /* the text is a variable's name */
    const char *subpath; /* what follows that name, as "/train" does in $data/train; or NULL */
} fdl_scalar;

/* The value that the user gave for one parameter. */
typedef struct fdl_argument {
    struct fdl_argument *next;
    fdl_scalar name;
    const fdl_scalar *scalars; /* NULL for a pointer */
    const fdl_scalar *keys;    /* the key of each scalar, if the value was a mapping */
    int scalar_count;
    bool list; /* the value was written as a list, so it is not split at commas */
    void *pointer;
} fdl_argument;

/* Where an operator stands in its YAML list. An operator that was added by a call has
 * FDL_ANYWHERE. */
typedef enum fdl_list_position {
    FDL_ANYWHERE,
    FDL_FIRST_OF_INPUT,
    FDL_AFTER_ANOTHER,
} fdl_list_position;

/* One operator, with its arguments. */
typedef struct fdl_entry {
    fdl_scalar name;
    fdl_list_position place;
    fdl_argument *arguments;
} fdl_entry;

typedef struct fdl_variable {
    const struct fdl_variable *older;
    const char *name, *value;
    bool is_default; /* the value is from the YAML, and is used only if the caller gives none */
} fdl_variable;

struct fdl_pipeline {
    fdl_arena arena;
    fdl_entry *entries;
    int entry_count, entry_capacity;
    const fdl_variable *variables;
    const fdl_registered *registered;

    fdl_status status; /* the status of the first call that failed, or FDL_OK */
    fdl_error error;
};

/* Whether the pipeline exists and no call that builds it has failed. */
static inline bool fdl_pipeline_is_ok(const fdl_pipeline *pipeline)
{
    return pipeline && pipeline->status == FDL_OK;
}

/* The scalars passed to these functions must already be in the pipeline's arena. */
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
