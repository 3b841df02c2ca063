/* The loops that run over most bytes of a JSON row: those for strings and for lists of integers.
 *
 * string_loops.h and integer_loops.h hold the loops. They are compiled once for each instruction
 * set, and all versions give the same results. Every text that is passed here must be padded (see
 * bytes.h), and every output needs FDL_JSON_BLOCK bytes of spare room. */
#ifndef FDL_FORMATS_JSON_KERNELS_H
#define FDL_FORMATS_JSON_KERNELS_H

#include "core/cpu.h"
#include "formats/text/bytes.h"

/* The loops look at this many bytes at once. In a *mask*, bit i stands for byte i of a block. */
#define FDL_JSON_BLOCK 64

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

typedef struct fdl_json_kernels {
    /* Checks the string whose first byte, after the opening quote, is at `at`. */
    fdl_string_check (*check_string)(const char *at, const char *end, fdl_escapes *escapes);

    /* These take a valid string without its quotes, and return the end of their output, which is
     * no longer than the input. The first writes the string's characters. The second writes them as
     * JSON again, with only the escapes that are needed. */
    char *(*unescape)(fdl_string written, char *to);
    char *(*minimise_escapes)(fdl_string written, char *to);

    /* Recognises a list of integers as programs write it: it is not empty, its numbers have at most
     * 15 digits, none is -0, and its only whitespace is one space before a number. `at` is the byte
     * after the opening bracket. Returns the closing bracket, or NULL for any other form. */
    const char *(*check_integer_list)(const char *at, const char *end, uint32_t *count);

    /* Converts all numbers of such a list, which is given with its brackets. */
    void (*read_integer_list)(fdl_string list, int64_t *to);
} fdl_json_kernels;

extern const fdl_json_kernels fdl_json_kernels_c, fdl_json_kernels_avx2, fdl_json_kernels_avx512;

const fdl_json_kernels *fdl_json_kernels_for(fdl_isa isa);

/* Writes one byte of a string as JSON, with an escape only if it needs one. Returns the end. */
char *fdl_json_write_escaped(char c, char *to);

/* The mask of the bytes of the block at `at` that lie at or after `end`. */
static inline uint64_t fdl_json_past_end(const char *at, const char *end)
{
    return end - at >= FDL_JSON_BLOCK ? 0 : ~fdl_low_bits((size_t)(end - at));
}

#endif
