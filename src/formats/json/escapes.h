/* Checks JSON strings, and rewrites their escapes.
 *
 * FDL_BLOCK_SIZE bytes after any text that is passed here must be readable, and as many after any
 * output must be writable. No output is longer than the JSON that it was made from. */
#ifndef FDL_FORMATS_JSON_ESCAPES_H
#define FDL_FORMATS_JSON_ESCAPES_H

#include <feedline/tensor.h>

#include "formats/json/block.h"

/* The escapes that a string has. */
typedef enum fdl_escapes {
    FDL_ESCAPES_NONE,
    FDL_ESCAPES_SHORT, /* only those that compact JSON has too, such as \n and \" */
    FDL_ESCAPES_ANY,
} fdl_escapes;

typedef struct fdl_string_check {
    const char *at;      /* the closing quote, or where the problem is */
    const char *problem; /* NULL if the string is valid */
} fdl_string_check;

/* Checks the string whose first byte, after the opening quote, is at `at`. */
fdl_string_check fdl_json_check_string(const char *at, const char *end, fdl_escapes *escapes);

/* The functions below return the end of their output, and neither read nor write the quotes. */

/* Writes the characters that a valid string stands for. */
char *fdl_json_unescape(fdl_string written, char *to);

/* Writes a valid string again, with escapes for only the characters that need one. */
char *fdl_json_minimise_escapes(fdl_string written, char *to);

/* Writes any text as JSON, with escapes for only the characters that need one. */
char *fdl_json_escape(fdl_string text, char *to);

#endif
