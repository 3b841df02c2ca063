#include "formats/json/compact.h"

#include <stdio.h>

#include "formats/json/number.h"

enum {
    MAX_REAL_SIZE = 32,
};

size_t fdl_json_compact_room(const fdl_json_value *value)
{
    size_t room = (size_t)value->size + sizeof "\"\"" + FDL_JSON_BLOCK;
    for (const fdl_json_value *inner = value; inner < fdl_json_after(value); inner++)
        room += inner->kind == FDL_JSON_REAL ? MAX_REAL_SIZE : 0;
    return room;
}

/* Writes a point or an exponent, so that the number stays a real. An exponent has no plus sign and
 * no leading zero. */
static char *write_real(double number, char *to)
{
    char text[MAX_REAL_SIZE * 2];
    snprintf(text, sizeof text, "%.17g", number);
    const char *digits = "-0123456789", *at = text + strspn(text, digits);
    to = mempcpy(to, text, (size_t)(at - text));
    if (!*at)
        return mempcpy(to, ".0", 2);
    if (*at != 'e') { /* the locale's decimal mark */
        at = strpbrk(at, digits);
        *to++ = '.';
        while (*at && *at != 'e')
            *to++ = *at++;
    }
    if (!*at)
        return to;
    to = stpcpy(to, at[1] == '-' ? "e-" : "e");
    return stpcpy(to, at + 2 + (at[2] == '0'));
}

/* Most keys and numbers are short, and a copy of fixed size needs no call. */
static inline char *copy_text(const fdl_json_value *value, char *to)
{
    if (value->size > sizeof(fdl_bytes))
        return mempcpy(to, value->text, value->size);
    memcpy(to, value->text, sizeof(fdl_bytes));
    return to + value->size;
}

static inline char *write_string(const fdl_json_kernels *kernels, const fdl_json_value *value,
                                 char *to)
{
    *to++ = '"';
    if (value->kind == FDL_JSON_KEY && value->escapes) {
        for (uint32_t i = 0; i < value->size; i++)
            to = fdl_json_write_escaped(value->text[i], to);
    } else if (value->escapes == FDL_ESCAPES_ANY) {
        to = kernels->minimise_escapes(fdl_json_text(value), to);
    } else {
        to = copy_text(value, to);
    }
    *to = '"';
    return to + 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth */
static char *write_members(const fdl_json_kernels *kernels, const fdl_json_value *parent, char *to)
{
    const bool object = parent->kind == FDL_JSON_OBJECT;
    const fdl_json_value *member = parent + 1;
    *to++ = object ? '{' : '[';
    for (uint32_t i = 0; i < parent->count; i++, member = fdl_json_after(member)) {
        if (i > 0)
            *to++ = ',';
        if (object) {
            to = write_string(kernels, member++, to);
            *to++ = ':';
        }
        to = fdl_json_write_compact(kernels, member, to);
    }
    *to = object ? '}' : ']';
    return to + 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth */
char *fdl_json_write_compact(const fdl_json_kernels *kernels, const fdl_json_value *value, char *to)
{
    switch (value->kind) {
    case FDL_JSON_STRING:
        return write_string(kernels, value, to);
    case FDL_JSON_LIST:
    case FDL_JSON_OBJECT:
        return write_members(kernels, value, to);
    case FDL_JSON_INTEGER_LIST:
        for (const char *at = value->text, *end = at + value->size; at < end; at++) {
            *to = *at;
            to += *at != ' ';
        }
        return to;
    case FDL_JSON_REAL:
        return write_real(fdl_json_real(value), to);
    default:
        return memcmp(value->text, "-0", 2) == 0 && value->size == 2 ? stpcpy(to, "0")
                                                                     : copy_text(value, to);
    }
}
