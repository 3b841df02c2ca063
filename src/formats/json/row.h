/* Checks one row of JSON, and lists its values without converting them.
 *
 * The values lie in one array, in the order of the text. A list is followed by its elements, and an
 * object by its keys and values in turn. Each value points into the text, and is converted only if
 * it is asked for.
 *
 * Beyond the standard, a row may have what Python writes: NaN, Infinity and integers of any size.
 * A row is refused if an object has a key twice, if a key has a zero byte, if a string has half of
 * a surrogate pair, or if a number with a fraction or an exponent is too large for a double. */
#ifndef FDL_FORMATS_JSON_ROW_H
#define FDL_FORMATS_JSON_ROW_H

#include "formats/json/kernels.h"

typedef enum fdl_json_kind {
    FDL_JSON_NULL,
    FDL_JSON_BOOL,
    FDL_JSON_INTEGER, /* fits in int64 */
    FDL_JSON_HUGE,    /* any other integer */
    FDL_JSON_REAL,
    FDL_JSON_NOT_FINITE,
    FDL_JSON_STRING,
    FDL_JSON_LIST,
    FDL_JSON_INTEGER_LIST, /* as kernels.h describes it; its elements are not in the array */
    FDL_JSON_OBJECT,
    FDL_JSON_KEY,
} fdl_json_kind;

typedef struct fdl_json_value {
    union {
        /* As written, but a string without its quotes, and a key also without its escapes. */
        const char *text;
        const uint32_t *key_table; /* of an object that has many keys */
    };
    uint32_t size;   /* of the text */
    uint32_t count;  /* of elements or keys; for a key, its distance from its object */
    uint32_t span;   /* the places in the array that the value takes, with all that it contains */
    uint8_t kind;    /* an fdl_json_kind */
    uint8_t escapes; /* an fdl_escapes: what a string or a key was written with */
} fdl_json_value;

/* Zero it, and set the first two members. Do so again whenever `scratch` is reset. */
typedef struct fdl_json_parser {
    const fdl_json_kernels *kernels;
    fdl_arena *scratch;
    fdl_json_value *values; /* room for the next row */
    size_t capacity;
} fdl_json_parser;

/* `text` must be one JSON object in UTF-8, and padded. `*row` lies in the parser's `scratch`, and
 * is NULL on failure. */
fdl_status fdl_json_parse_row(fdl_json_parser *parser, fdl_string text, const fdl_json_value **row,
                              fdl_error *error);

/* Returns the value of a key, or NULL if there is no such key or `object` is not an object. `*hint`
 * remembers where the key was found, and is tried first in the next call. It may start as 0. */
const fdl_json_value *fdl_json_find(const fdl_json_value *object, fdl_string key, uint32_t *hint);

static inline fdl_string fdl_json_text(const fdl_json_value *value)
{
    return (fdl_string){value->text, value->size};
}

static inline const fdl_json_value *fdl_json_after(const fdl_json_value *value)
{
    return value + value->span;
}

/* The first key is at `object + 1`, and each key's value is at `key + 1`. */
static inline const fdl_json_value *fdl_json_next_key(const fdl_json_value *key)
{
    return fdl_json_after(key + 1);
}

static inline bool fdl_json_is_list(const fdl_json_value *value)
{
    return value->kind == FDL_JSON_LIST || value->kind == FDL_JSON_INTEGER_LIST;
}

#endif
