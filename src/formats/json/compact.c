#include "formats/json/compact.h"

#include <stdio.h>

#include "core/number.h"
#include "formats/json/escapes.h"

enum {
    MAX_REAL_SIZE = 32,
};

size_t fdl_json_compact_room(const fdl_json_value *value)
{
    size_t room = (size_t)value->size + sizeof "\"\"" + FDL_BLOCK_SIZE;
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
    if (value->size > sizeof(fdl_vector))
        return mempcpy(to, value->text, value->size);
    memcpy(to, value->text, sizeof(fdl_vector));
    return to + value->size;
}

static inline char *write_string(const fdl_json_value *value, bool is_key, char *to)
{
    *to++ = '"';
    if (is_key && value->escapes)
        to = fdl_json_escape(fdl_json_text(value), to);
    else if (value->escapes == FDL_ESCAPES_ANY)
        to = fdl_json_minimise_escapes(fdl_json_text(value), to);
    else
        to = copy_text(value, to);
    *to = '"';
    return to + 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth */
static char *write_members(const fdl_json_value *parent, char *to)
{
    const bool object = parent->kind == FDL_JSON_OBJECT;
    const fdl_json_value *member = parent + 1;
    *to++ = object ? '{' : '[';
    for (uint32_t i = 0; i < parent->count; i++, member = fdl_json_after(member)) {
        if (i > 0)
            *to++ = ',';
        if (object) {
            to = write_string(member++, true, to);
            *to++ = ':';
        }
        to = fdl_json_write_compact(member, to);
    }
    *to = object ? '}' : ']';
    return to + 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth */
char *fdl_json_write_compact(const fdl_json_value *value, char *to)
{
    switch (value->kind) {
    case FDL_JSON_STRING:
        return write_string(value, false, to);
    case FDL_JSON_LIST:
    case FDL_JSON_OBJECT:
        return write_members(value, to);
    case FDL_JSON_INTEGER_LIST:
        for (const char *at = value->text, *end = at + value->size; at < end; at++) {
            *to = *at;
            to += *at != ' ';
        }
        return to;
    case FDL_JSON_REAL:
        return write_real(fdl_strtod(value->text, NULL), to);
    default:
        return memcmp(value->text, "-0", 2) == 0 && value->size == 2 ? stpcpy(to, "0")
                                                                     : copy_text(value, to);
    }
}
