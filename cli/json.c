#include <stdio.h>
#include <string.h>

#include "cli.h"

json_t *json_text(const char *text, size_t size)
{
    json_t *string = json_stringn(text, size);
    if (string)
        return string;
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)size);
    return json_string(valid);
}

json_t *json_name(const char *text)
{
    return json_text(text, strlen(text));
}

json_t *length_json(int64_t length)
{
    return length == FDL_VARIES    ? json_null()
           : length == FDL_ENDLESS ? json_string("endless")
                                   : json_integer(length);
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
}
