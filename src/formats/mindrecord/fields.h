/* The fields of a MindRecord schema, and their values in a row. */
#ifndef FDL_FORMATS_MINDRECORD_FIELDS_H
#define FDL_FORMATS_MINDRECORD_FIELDS_H

#include <feedline/tensor.h>
#include <jansson.h>
#include <stdbool.h>

#include "core/arena.h"

typedef struct fdl_mindrecord_field {
    fdl_column column;
    int blob; /* the field's index among the fields in the blob, or -1 */
} fdl_mindrecord_field;

typedef struct fdl_mindrecord_schema {
    fdl_mindrecord_field *fields;
    int count, blob_count;
} fdl_mindrecord_schema;

/* A row's two records. A record that holds none of the wanted fields may be left empty. */
typedef struct fdl_mindrecord_row {
    fdl_string raw, blob;
    bool packs_integers;
} fdl_mindrecord_row;

/* The results of the next two functions point into `arena` or into the row. */

fdl_status fdl_mindrecord_schema_parse(const char *json, fdl_arena *arena,
                                       fdl_mindrecord_schema *schema, fdl_error *error);

/* Sets the value's data and shape. */
fdl_status fdl_mindrecord_row_take(const fdl_mindrecord_row *row,
                                   const fdl_mindrecord_schema *schema,
                                   const fdl_mindrecord_field *field, fdl_arena *arena,
                                   fdl_tensor *value, fdl_error *error);

/* Returns the index of `name` in one of a header's lists of names, or -1. */
int fdl_mindrecord_find_name(const json_t *names, const char *name);

#endif
