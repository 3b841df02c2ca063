/* An Arrow schema, copied into a form that says how to read its arrays. */
#ifndef FDL_FORMATS_ARROW_SCHEMA_H
#define FDL_FORMATS_ARROW_SCHEMA_H

#include <feedline/arrow.h>
#include <jansson.h>

#include "core/arena.h"

typedef enum fdl_arrow_layout {
    FDL_ARROW_UNREADABLE,
    FDL_ARROW_NULLS,
    FDL_ARROW_NUMBERS,
    FDL_ARROW_BITS,
    FDL_ARROW_STRINGS,
    FDL_ARROW_STRING_VIEWS,
    FDL_ARROW_FIXED_STRINGS,
    FDL_ARROW_DICTIONARY, /* its one child is the type of its values */
    FDL_ARROW_LIST,
    FDL_ARROW_FIXED_LIST,
    FDL_ARROW_STRUCT,
} fdl_arrow_layout;

typedef struct fdl_arrow_type {
    const char *name, *format;
    const char *extension, *parameters; /* an extension type's name and JSON; else empty */
    fdl_arrow_layout layout;
    fdl_dtype dtype; /* of its elements, or of a dictionary's indices */
    bool large;      /* its offsets have 64 bits */
    int64_t width;   /* the bytes of a fixed string, or the items of a fixed list */
    const struct fdl_arrow_type *parent;
    struct fdl_arrow_type *children;
    int64_t child_count;
    int64_t place; /* of its array among the children of its parent's array */
} fdl_arrow_type;

/* A schema must not be moved once it has been read. A zeroed schema may be freed. */
typedef struct fdl_arrow_schema {
    fdl_arrow_type root; /* a struct */
    json_t *features;    /* Hugging Face's description of the columns, or NULL */
    fdl_arena arena;
} fdl_arrow_schema;

/* A type that cannot be read is no error here, since its column may not be wanted. */
fdl_status fdl_arrow_schema_read(fdl_arrow_schema *schema, const struct ArrowSchema *given,
                                 fdl_error *error);

void fdl_arrow_schema_free(fdl_arrow_schema *schema);

/* Some of a table's top-level fields. With a count of 0, it stands for all of them. */
typedef struct fdl_arrow_fields {
    const char **names;
    int count;
} fdl_arrow_fields;

/* Lets the types of these fields in `first` read the record batches of a stream with the schema
 * `later`. Fails unless the fields are the same in both. The message names the difference. */
fdl_status fdl_arrow_schema_follow(fdl_arrow_schema *first, const fdl_arrow_schema *later,
                                   fdl_arrow_fields fields, fdl_error *error);

/* Checks that a record batch has the buffers and children of the schema, but does not check their
 * contents. */
fdl_status fdl_arrow_schema_check(const fdl_arrow_schema *schema, const struct ArrowArray *batch,
                                  fdl_error *error);

/* Such as "decimal", for messages. */
const char *fdl_arrow_type_name(const fdl_arrow_type *type);

#endif
