/* The columns that leave an operator.
 *
 * A column keeps its id from the operator that adds it to the end of the pipeline, so dropping or
 * reordering columns costs nothing for each sample. All branches of a tree share one sample. Each
 * input of a `zip` has its own ids. The inputs of a `mix` use the same ids, since a sample comes
 * from just one input. */
#ifndef FDL_CORE_SCHEMA_H
#define FDL_CORE_SCHEMA_H

#include "core/arena.h"
#include "core/name_index.h"
#include "core/tensor.h"

/* Which of a column's varying axes are lengths. See ops/batch/axes.h. */
typedef struct fdl_length_axes {
    enum {
        FDL_LENGTHS_UNKNOWN,
        FDL_LENGTHS_OBSERVED, /* the first samples agreed on all other axes */
        FDL_LENGTHS_KNOWN,
    } basis;
    unsigned axes; /* a bit for each */
} fdl_length_axes;

/* For an image or a mask, whose height and width are both lengths. */
#define FDL_EVERY_VARYING_AXIS ((fdl_length_axes){FDL_LENGTHS_KNOWN, ~0U})

/* A column, and what the library knows about it besides. */
typedef struct fdl_field {
    fdl_column column; /* its name is NULL once it has been dropped */
    int writer;        /* the id of the last operator that declared it */
    bool planar;       /* an image in CHW layout */
    bool fixed;        /* numeric, and no length varies */
    size_t size;       /* the bytes of one value, if fixed */
    fdl_length_axes lengths;
    bool is_copy; /* its writer made it from the column `original`, without any change */
    int original;

    /* The planner pass place_device sets these two. With `rendering`, a device makes the column a
     * batch at a time, and each sample's value is a pooled buffer that only the device's code
     * reads. */
    struct fdl_rendering *rendering;
    bool on_device; /* the column holds such batches, and they stay on the device */
} fdl_field;

#define FDL_NOT_ON_HOST                                                                           \
    "column '%s' is on the device, where this cannot work; put it before to_device or cache, or " \
    "give that `device: host`"

static inline bool fdl_field_is_on_device(const fdl_field *field)
{
    return field->rendering || field->on_device;
}

typedef struct fdl_schema {
    fdl_field *fields; /* by id */
    int id_count;
    int *ids; /* of the columns that remain, in order */
    int count;
    int capacity;         /* of both arrays */
    fdl_name_index names; /* the ids of the columns that remain */
} fdl_schema;

static inline const fdl_field *fdl_schema_at(const fdl_schema *schema, int position)
{
    return &schema->fields[schema->ids[position]];
}

static inline bool fdl_schema_has(const fdl_schema *schema, int id)
{
    return id >= 0 && id < schema->id_count && schema->fields[id].column.name;
}

/* Gives `schema` arrays of its own, and counts the ids below `id_count` as taken. False when out of
 * memory. */
bool fdl_schema_detach(fdl_schema *schema, int id_count, fdl_arena *arena);

/* Keeps only the columns with these ids, in this order. An id that is listed twice is an error. */
fdl_status fdl_schema_keep(fdl_schema *schema, fdl_arena *arena, const int *ids, int count,
                           fdl_error *error);

/* Gives a column a name that no other column has. The schema borrows the name. */
void fdl_schema_rename(fdl_schema *schema, int id, const char *name);

/* The position of the column with this id, which must be in the schema. */
int fdl_schema_position(const fdl_schema *schema, int id);

/* The id of the column with this name, or -1. It takes constant time. */
int fdl_schema_find(const fdl_schema *schema, const char *name);

/* The same, but a missing column is an error that suggests the nearest name. */
fdl_status fdl_schema_require(const fdl_schema *schema, const char *name, int *id,
                              fdl_error *error);

/* Adds a copy of `column`, or replaces the column of that name. If the old column has as many axes,
 * the new one inherits which of them are lengths. */
fdl_status fdl_schema_put(fdl_schema *schema, fdl_arena *arena, const fdl_column *column, int *id,
                          fdl_error *error);

static inline bool fdl_column_holds_files(const fdl_column *column)
{
    return column->dtype == FDL_BYTES && column->ndim == 0;
}

/* The number of the column's axes whose size varies. */
static inline int fdl_column_varying(const fdl_column *column)
{
    int count = 0;
    for (int i = 0; i < column->ndim; i++)
        count += column->shape[i] == FDL_VARIES;
    return count;
}

/* Checks `from` and copies it with its names. */
fdl_status fdl_column_copy(fdl_column *to, const fdl_column *from, fdl_arena *arena,
                           fdl_error *error);

#endif
