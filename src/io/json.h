/* Reading JSON that a program wrote, and that an editor may have saved since. */
#ifndef FDL_IO_JSON_H
#define FDL_IO_JSON_H

#include <feedline/status.h>
#include <jansson.h>

/* The caller drops `*value`. Messages leave out the path. */
fdl_status fdl_json_parse(const char *text, size_t size, json_t **value, fdl_error *error);
fdl_status fdl_json_load(const char *path, size_t largest, json_t **value, fdl_error *error);

#endif
